#pragma once

// The answers to a `Cluster`'s questions.

#include "cluster.hpp"
#include "note.hpp"

namespace gpualloc::python {

/// Makes the dict of nodes once, when it is first asked for.
struct CachedReport {
  Report report;
  py::object nodes{};
};

inline py::object nearest_miss_of(const CachedReport& self) {
  const std::optional<NearestMiss>& nearest = self.report.nearest_miss();
  return nearest ? to_python(Json(*nearest)) : py::none();
}

/// The answer as the command line prints it with `-o json`.
template <class Answer>
Json as_data(const Answer& answer) {
  return without_gil([&] { return Json(answer); });
}

template <class Answer>
std::string_view prospect_of(const Answer& answer) {
  return to_string(answer.prospect);
}

inline void bind_reports(py::module_& module) {
  py::class_<NodeReport>(module, "NodeReport")
      .def_readonly("node", &NodeReport::node)
      .def_readonly("fits", &NodeReport::fits)
      .def_property_readonly("prospect", &prospect_of<NodeReport>)
      .def_readonly("score", &NodeReport::score)
      .def_readonly("annotations", &NodeReport::annotations)
      .def_readonly("grants", &NodeReport::grants)
      .def_readonly("reasons", &NodeReport::reasons)
      .def_readonly("devices", &NodeReport::devices)
      .def_readonly("objections", &NodeReport::objections)
      .def_readonly("message", &NodeReport::message)
      .def_readonly("filters", &NodeReport::filters)
      .def_readonly("insufficient", &NodeReport::insufficient)
      .def_readonly("unresolvable", &NodeReport::unresolvable)
      .def("to_dict", &as_data<NodeReport>)
      .def("__repr__",
           [](const NodeReport& self) { return "<NodeReport " + (self.fits ? "fits" : self.message) + '>'; });

  py::class_<CachedReport>(module, "Report")
      .def_property_readonly("prospect", [](const CachedReport& self) { return to_string(self.report.prospect()); })
      .def_property_readonly("message", [](const CachedReport& self) { return self.report.message(); })
      .def_property_readonly("state", [](const CachedReport& self) { return self.report.state(); })
      .def_property_readonly("cause", [](const CachedReport& self) { return self.report.cause(); })
      .def_property_readonly("unchecked", [](const CachedReport& self) { return self.report.unchecked(); })
      .def_property_readonly("notes", [](const CachedReport& self) { return self.report.notes(); })
      .def("to_dict", [](const CachedReport& self) { return as_data(self.report); })
      .def_property_readonly("nearest_miss", &nearest_miss_of)
      .def_property_readonly("best", [](const CachedReport& self) { return self.report.best(); })
      .def_property_readonly("reasons", [](const CachedReport& self) { return self.report.reasons(); })
      .def_property_readonly("summary", [](const CachedReport& self) { return self.report.summary(); })
      .def_property_readonly("unread", [](const CachedReport& self) { return self.report.unread(); })
      .def(
          "node", [](const CachedReport& self, std::string_view name) { return self.report.node(name); }, "name"_a)
      .def_property_readonly("nodes",
                             [](CachedReport& self) {
                               if (self.nodes) return self.nodes;
                               py::dict nodes;
                               for (std::size_t at = 0; at < self.report.size(); ++at)
                                 nodes[to_str(self.report.spec(at).name)] = self.report.node(at);
                               return self.nodes = nodes;
                             })
      .def("__repr__", [](const CachedReport& self) { return "<Report " + self.report.message() + '>'; });

  py::class_<Capacity>(module, "Capacity")
      .def_readonly("count", &Capacity::count)
      .def_readonly("message", &Capacity::message)
      .def_property_readonly("prospect", &prospect_of<Capacity>)
      .def_readonly("unchecked", &Capacity::unchecked)
      .def_readonly("notes", &Capacity::notes)
      .def("to_dict", &as_data<Capacity>)
      .def_property_readonly("reason", [](const Capacity& self) { return name_of(self.reason); })
      .def_property_readonly("nodes",
                             [](const Capacity& self) {
                               py::dict nodes;
                               for (const auto& [node, count, limit] : self.nodes)
                                 nodes[to_str(node)] = py::dict("count"_a = count, "limit"_a = limit);
                               return nodes;
                             })
      .def("__repr__", [](const Capacity& self) { return "<Capacity " + self.message + '>'; });

  py::class_<TemplateReport>(module, "TemplateReport")
      .def_property_readonly("report", [](const TemplateReport& self) { return CachedReport{self.report}; })
      .def_readonly("replicas", &TemplateReport::replicas)
      .def_readonly("room", &TemplateReport::room)
      .def_readonly("together", &TemplateReport::together);

  py::class_<ManifestReport>(module, "ManifestReport")
      .def_property_readonly("prospect", &prospect_of<ManifestReport>)
      .def_readonly("message", &ManifestReport::message)
      .def_readonly("templates", &ManifestReport::templates)
      .def_readonly("unchecked", &ManifestReport::unchecked)
      .def("to_dict", &as_data<ManifestReport>);

  py::class_<Pending>(module, "Pending")
      .def_readonly("message", &Pending::message)
      .def_property_readonly("groups", [](const Pending& self) -> Json { return as_data(self)["groups"]; })
      .def("__len__", [](const Pending& self) { return self.groups.size(); })
      .def("__iter__", [](const Pending& self) { return py::iter(to_python(as_data(self)["groups"])); })
      .def("to_dict", &as_data<Pending>)
      .def("__repr__", [](const Pending& self) { return "<Pending " + self.message + '>'; });
}

}  // namespace gpualloc::python
