#include "planning.hpp"

#include <memory>

namespace gpualloc::python {
namespace {

void bind_snapshot(py::module_& module) {
  const auto cluster = "cluster"_a = "";
  const auto kinds = "kinds"_a = py::none();
  py::class_<SharedSnapshot>(module, "Snapshot")
      .def(py::init([](const py::object& objects, const Snapshot::Kinds& listed) {
             if (objects.is_none() && !listed) return std::make_unique<SharedSnapshot>();
             return std::make_unique<SharedSnapshot>(objects.is_none() ? Json::array() : to_json(objects), listed);
           }),
           "objects"_a = py::none(), kinds)
      .def(
          "sync",
          [](SharedSnapshot& self, Json objects, const Snapshot::Kinds& listed, const std::string& where) {
            without_gil([&] { self->sync(std::move(objects), listed, where); });
          },
          "objects"_a, kinds, py::kw_only(), cluster)
      .def("apply", locked<Snapshot>(&Snapshot::apply), "event"_a, py::kw_only(), cluster)
      .def("mark_unreachable", locked<Snapshot>(&Snapshot::mark_unreachable), "cluster"_a, "why"_a = "unreachable")
      .def("forget", locked<Snapshot>(&Snapshot::forget), "cluster"_a)
      .def("knows", locked<Snapshot>(&Snapshot::knows), "cluster"_a)
      .def("listed", locked<Snapshot>(&Snapshot::listed), "kind"_a, py::kw_only(), cluster)
      .def(
          "find",
          [](const SharedSnapshot& self, std::string_view kind, const ObjectName& name, std::string_view where) {
            return self.with([&](const Snapshot& all) {
              const Json* found = all.find(kind, name, where);
              return found == nullptr ? Json() : *found;
            });
          },
          "kind"_a, "name"_a, py::kw_only(), cluster)
      .def(
          "list",
          [](const SharedSnapshot& self, std::string_view kind, std::string_view where) {
            return self.with([&](const Snapshot& all) {
              Json::array_t objects;
              for (const Json* object : all.list(kind, where)) objects.push_back(*object);
              return objects;
            });
          },
          "kind"_a, py::kw_only(), cluster)
      .def_property_readonly("findings", locked<Snapshot>(&Snapshot::findings));
}

void bind_planner(py::module_& module) {
  py::class_<Planner>(module, "Planner")
      .def_property_readonly("name", &Planner::name)
      .def_property_readonly("kind", &Planner::kind)
      .def_property_readonly("options", &Planner::options)
      .def_property_readonly(
          "watches",
          [](const Planner& self) {
            py::list all;
            for (const Watch& one : self.watches()) {
              all.append(py::dict("api_version"_a = one.api_version, "kind"_a = one.kind, "remote"_a = one.remote));
            }
            return all;
          })
      .def("with_options", &Planner::with_options, "options"_a)
      .def(
          "plan",
          [](const Planner& self, const Json& object, const py::object& observed, const Now& now,
             const std::optional<Plan>& previous) {
            return with_snapshot(observed, [&](const Snapshot& all) {
              return self.plan(object, all, clock(now), previous.value_or(Plan()));
            });
          },
          "object"_a, "observed"_a, "now"_a = py::none(), py::kw_only(), "previous"_a = py::none())
      .def(
          "affected",
          [](const Planner& self, const Json& event, const py::object& observed, const std::string& cluster) {
            return with_snapshot(observed, [&](const Snapshot& all) { return self.affected(event, all, cluster); });
          },
          "event"_a, "observed"_a, py::kw_only(), "cluster"_a = "")
      .def("__repr__", [](const Planner& self) { return "<Planner " + self.name() + '>'; });
}

const Area planning_area("planning", 2, [](py::module_& module) {
  py::class_<Plan>(module, "Plan")
      .def_readonly("actions", &Plan::actions)
      .def_readonly("requeue_after", &Plan::requeue_after)
      .def_readonly("error", &Plan::error)
      .def_readonly("findings", &Plan::findings)
      .def_property_readonly("settled", &Plan::settled)
      .def("__repr__", [](const Plan& self) {
        return detail::concat("<Plan of ", detail::counted(self.actions.size(), "action"),
                              self.error ? ", failed: " + *self.error : "", '>');
      });
  bind_snapshot(module);
  bind_planner(module);
  module.def(
      "_slip",
      [](std::string api_version, std::string kind, const std::vector<Planner>& planners) {
        std::vector<Watch> watches;
        for (const Planner& one : planners) watches.insert(watches.end(), one.watches().begin(), one.watches().end());
        return detail::slip_among({std::move(kind), std::move(api_version)}, watches);
      },
      "api_version"_a, "kind"_a, "planners"_a);
});

}  // namespace

bool load(py::handle source, ObjectName& out) {
  const Json pair = to_json(source);
  if (!pair.is_array() || pair.size() != 2) return false;
  out = {detail::Cursor(pair[0], {{}, "namespace"}).text(), detail::Cursor(pair[1], {{}, "name"}).text()};
  return true;
}

py::object to_python(const ObjectName& name) { return py::make_tuple(to_str(name.ns), to_str(name.name)); }

}  // namespace gpualloc::python
