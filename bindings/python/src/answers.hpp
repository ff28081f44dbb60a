#pragma once

// What `Cluster.explain` and `Cluster.capacity` return.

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
  if (!nearest) return py::none();
  py::list obstacles;
  for (const Obstacle& obstacle : nearest->obstacles) {
    py::list holders;
    for (const Owner& holder : obstacle.holders)
      holders.append(to_str(detail::concat(holder.ns(), '/', holder.name())));
    const py::object entry = to_python(obstacle);
    entry["holders"] = holders;
    obstacles.append(entry);
  }
  return py::dict("node"_a = to_str(nearest->node), "obstacles"_a = obstacles);
}

inline void bind_reports(py::module_& module) {
  py::class_<NodeReport>(module, "NodeReport", "How a pod fares on one node.")
      .def_readonly("node", &NodeReport::node)
      .def_readonly("fits", &NodeReport::fits)
      .def_property_readonly("prospect", [](const NodeReport& self) { return to_string(self.prospect); })
      .def_readonly("score", &NodeReport::score)
      .def_readonly("annotations", &NodeReport::annotations)
      .def_readonly("grants", &NodeReport::grants)
      .def_readonly("reasons", &NodeReport::reasons)
      .def_readonly("devices", &NodeReport::devices)
      .def_readonly("objections", &NodeReport::objections)
      .def_readonly("message", &NodeReport::message)
      .def("__repr__",
           [](const NodeReport& self) { return "<NodeReport " + (self.fits ? "fits" : self.message) + '>'; });

  py::class_<CachedReport>(module, "Report", "How a pod fares on every candidate node.")
      .def_property_readonly("prospect", [](const CachedReport& self) { return to_string(self.report.prospect()); })
      .def_property_readonly("message", [](const CachedReport& self) { return self.report.message(); })
      .def_property_readonly("state", [](const CachedReport& self) { return self.report.state(); })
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

  py::class_<Capacity>(module, "Capacity", "How many more of a pod fit.")
      .def_readonly("count", &Capacity::count)
      .def_readonly("message", &Capacity::message)
      .def_property_readonly("reason", [](const Capacity& self) { return name_of(self.reason); })
      .def_property_readonly("nodes",
                             [](const Capacity& self) {
                               py::dict nodes;
                               for (const auto& [node, count, limit] : self.nodes)
                                 nodes[to_str(node)] = py::dict("count"_a = count, "limit"_a = limit);
                               return nodes;
                             })
      .def("__repr__", [](const Capacity& self) { return "<Capacity " + self.message + '>'; });
}

}  // namespace gpualloc::python
