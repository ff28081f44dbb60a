#include <gpualloc/placement/by_name.hpp>
#include <gpualloc/reports/simulate.hpp>

#include "cluster.hpp"

namespace gpualloc::python {
namespace {

/// Rows are mappings with the columns of Alibaba's trace.
Trace to_trace(const Json& nodes, const Json& pods) {
  Trace trace;
  for (const detail::Cursor& row : detail::Cursor(nodes, {"trace", "nodes"}).items()) {
    trace.nodes.push_back({row["sn"].text(), row["cpu_milli"].required().integer(),
                           row["memory_mib"].required().integer(), row["gpu"].required().integer(),
                           row["model"].text()});
  }
  for (const detail::Cursor& row : detail::Cursor(pods, {"trace", "pods"}).items()) {
    trace.pods.push_back({row["name"].text(), row["cpu_milli"].required().integer(),
                          row["memory_mib"].required().integer(), row["num_gpu"].required().integer(),
                          row["gpu_milli"].required().integer()});
    const std::string accepted = row["gpu_spec"].text();
    for (const std::string_view model : detail::split(accepted, '|')) {
      if (!detail::trim(model).empty()) trace.pods.back().models.emplace_back(detail::trim(model));
    }
  }
  return trace;
}

const Area packing_area("packing", 6, [](py::module_& module) {
  py::class_<Packing>(module, "Packing", "One run of the packing experiment, in percent.")
      .def_readonly("allocated", &Packing::allocated)
      .def_property_readonly("a100", &Packing::a100)
      .def_property_readonly("a130", &Packing::a130)
      .def_readonly("rejected_100", &Packing::rejected_100)
      .def_readonly("rejected_130", &Packing::rejected_130)
      .def_readonly("large_rejected_100", &Packing::large_rejected_100)
      .def_readonly("large_rejected_130", &Packing::large_rejected_130)
      .def_readonly("pods", &Packing::pods);

  py::class_<Simulation>(module, "Simulation",
                         "The packing experiment on a trace, or without one on a synthetic workload.")
      .def(py::init([](const Json& nodes, const Json& pods) {
             return Simulation(nodes.is_null() && pods.is_null() ? Trace::synthetic() : to_trace(nodes, pods));
           }),
           "nodes"_a = py::none(), "pods"_a = py::none())
      .def(
          "run",
          [](const Simulation& self, const std::string& strategy, Integer seed) {
            return without_gil([&] { return self.run(strategy, static_cast<std::uint64_t>(seed.value)); });
          },
          "strategy"_a, "seed"_a = 0);

  module.attr("STRATEGY_NAMES") = py::tuple(py::cast(strategy_names));
});

}  // namespace

void choose_strategy(Cluster& cluster, const std::optional<std::string>& name) {
  set_strategy(cluster, name.value_or("hami"));
}

}  // namespace gpualloc::python
