#include <gpualloc/reports/plans.hpp>

#include "planning.hpp"

namespace gpualloc::python {
namespace {

py::dict plan_dump(const py::object& observed, const std::vector<Planner>& planners, const Now& now) {
  const reports::Plans report =
      with_snapshot(observed, [&](const Snapshot& all) { return reports::plan_all(all, planners, clock(now)); });
  py::list objects;
  for (const auto& [planner, kind, name, plan] : report.objects) {
    objects.append(py::dict("planner"_a = planner, "kind"_a = kind, "namespace"_a = to_str(name.ns),
                            "name"_a = to_str(name.name), "actions"_a = plan.actions,
                            "requeue_after"_a = plan.requeue_after, "error"_a = plan.error,
                            "findings"_a = plan.findings, "settled"_a = plan.settled()));
  }
  return py::dict("objects"_a = objects, "missing_kinds"_a = report.missing_kinds,
                  "missing_clusters"_a = report.missing_clusters);
}

const Area plans_area("plans", 6, [](py::module_& module) {
  module.def("plan_all", &plan_dump, "observed"_a, "planners"_a, "now"_a = py::none());
});

}  // namespace
}  // namespace gpualloc::python
