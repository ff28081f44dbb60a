#include <gpualloc/placement/by_name.hpp>
#include <gpualloc/reports/cluster_trace.hpp>
#include <gpualloc/reports/simulate.hpp>
#include <memory>

#include "cluster.hpp"

namespace gpualloc::python {
namespace {

/// From when the pod was scheduled, or else created, to when it was deleted. Empty unless those are numbers.
std::optional<double> lifetime_of(const detail::Cursor& row) {
  const auto seconds = [&](std::string_view column) -> std::optional<double> {
    const Json& cell = row[column].json();
    if (cell.is_number()) return cell.get<double>();
    const auto whole = detail::to_integer<std::int64_t>(cell.is_string() ? row[column].text() : "");
    return whole ? std::optional(static_cast<double>(*whole)) : std::nullopt;
  };
  const std::optional<double> scheduled = seconds("scheduled_time");
  const std::optional<double> start = scheduled ? scheduled : seconds("creation_time");
  const std::optional<double> end = seconds("deletion_time");
  return start && end ? std::optional(*end - *start) : std::nullopt;
}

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
    trace.pods.back().lifetime = lifetime_of(row);
    const std::string accepted = row["gpu_spec"].text();
    for (const std::string_view model : detail::split(accepted, '|')) {
      if (!detail::trim(model).empty()) trace.pods.back().models.emplace_back(detail::trim(model));
    }
  }
  return trace;
}

/// A Python function as a strategy. It takes the GIL when it needs it.
class Scorer {
 public:
  explicit Scorer(py::handle function) : function_(function.inc_ref().ptr()) {}

  [[nodiscard]] double score(const NodeState& node, const Workload& workload, std::span<const Pick> picks) const {
    const WithGil held;
    const py::object answer =
        py::handle(function_.get())(describe(node, workload), detail::grants_of(node.spec(), picks));
    const double value = PyFloat_AsDouble(answer.ptr());
    if (value == -1 && PyErr_Occurred() != nullptr) {
      PyErr_Clear();
      throw Error({"node " + node.name(), "strategy"},
                  detail::printable(py::repr(answer).cast<std::string>(), 120) + " is not a score: return a number");
    }
    return value;
  }

 private:
  struct Release {
    void operator()(PyObject* function) const noexcept {
      const WithGil held;
      Py_DECREF(function);
    }
  };

  static py::dict describe(const Amounts& amounts) {
    return py::dict("slots"_a = amounts.slots, "memory"_a = amounts.memory, "cores"_a = amounts.cores);
  }
  static py::dict describe(std::int64_t total, std::int64_t free, std::int64_t wanted) {
    return py::dict("total"_a = total, "free"_a = free, "wanted"_a = wanted);
  }
  static py::dict describe(const NodeState& node, const Workload& workload) {
    py::list devices;
    for (const DeviceState& state : node.devices()) {
      devices.append(py::dict("id"_a = to_str(state.device->id), "vendor"_a = to_str(state.device->vendor),
                              "model"_a = to_str(detail::trim(state.device->model, "|")),
                              "ready"_a = state.healthy && !state.cordoned, "total"_a = describe(state.total),
                              "free"_a = describe(state.free())));
    }
    return py::dict("name"_a = to_str(node.name()), "devices"_a = devices,
                    "cpu"_a = describe(node.host().cpu, node.host_free().cpu, workload.host.cpu),
                    "memory"_a = describe(node.host().memory, node.host_free().memory, workload.host.memory));
  }

  std::unique_ptr<PyObject, Release> function_;
};

/// The same, for a function that promises with `local = True` to depend on its arguments alone.
struct LocalScorer : Scorer {
  using Scorer::Scorer;
  static constexpr bool local = true;
};

/// The name of a strategy; empty for a function.
std::optional<std::string> strategy_name(py::handle strategy) {
  if (PyCallable_Check(strategy.ptr()) != 0) return std::nullopt;
  if (py::isinstance<py::str>(strategy) || py::isinstance<py::bytes>(strategy)) {
    py::detail::make_caster<std::string> name;
    if (name.load(strategy, false)) return py::detail::cast_op<std::string>(name);
  }
  throw py::type_error("strategy: " + py::repr(strategy).cast<std::string>() + " is neither a name nor a function");
}

template <class Target>
void set_scorer(Target& target, py::handle function) {
  if (py::bool_(py::getattr(function, "local", py::none()))) {
    target.set_strategy(LocalScorer(function));
  } else {
    target.set_strategy(Scorer(function));
  }
}

/// Calls `run` with the strategy's name, or with a fleet that has the function.
template <class Run>
auto run_under(py::handle strategy, Run run) {
  if (const auto name = strategy_name(strategy)) return without_gil([&] { return run(*name); });
  Fleet fleet;
  set_scorer(fleet, strategy);
  return without_gil([&] { return run(fleet); });
}

const Area packing_area("packing", 6, [](py::module_& module) {
  py::class_<Packing>(module, "Packing")
      .def_readonly("allocated", &Packing::allocated)
      .def_property_readonly("a100", &Packing::a100)
      .def_property_readonly("a130", &Packing::a130)
      .def_readonly("rejected_100", &Packing::rejected_100)
      .def_readonly("rejected_130", &Packing::rejected_130)
      .def_readonly("large_rejected_100", &Packing::large_rejected_100)
      .def_readonly("large_rejected_130", &Packing::large_rejected_130)
      .def_readonly("pods", &Packing::pods);

  py::class_<SteadyState>(module, "SteadyState")
      .def_readonly("allocated", &SteadyState::allocated)
      .def_readonly("offered", &SteadyState::offered)
      .def_readonly("lost", &SteadyState::lost)
      .def_property_readonly("lost_by_size",
                             [](const SteadyState& self) { return py::dict(py::cast(self.lost_by_size)); })
      .def_readonly("moves", &SteadyState::moves)
      .def_readonly("wait", &SteadyState::wait)
      .def_readonly("pods", &SteadyState::pods)
      .def_readonly("nodes", &SteadyState::nodes)
      .def_readonly("left_out", &SteadyState::left_out)
      .def_readonly("undated", &SteadyState::undated);

  py::class_<Simulation>(module, "Simulation")
      .def(py::init([](const Json& nodes, const Json& pods) {
             return Simulation(nodes.is_null() && pods.is_null() ? Trace::synthetic() : to_trace(nodes, pods));
           }),
           "nodes"_a = py::none(), "pods"_a = py::none())
      .def_static(
          "of",
          [](const Shared<Cluster>& cluster) {
            return without_gil([&] { return Simulation(cluster.with(trace_of)); });
          },
          "cluster"_a)
      .def_property_readonly("nodes", [](const Simulation& self) { return self.trace().nodes.size(); })
      .def_property_readonly("pods", [](const Simulation& self) { return self.trace().pods.size(); })
      .def(
          "run",
          [](const Simulation& self, py::handle strategy, Integer seed) {
            return run_under(strategy,
                             [&](auto& under) { return self.run(under, static_cast<std::uint64_t>(seed.value)); });
          },
          "strategy"_a, "seed"_a = 0)
      .def(
          "churn",
          [](const Simulation& self, py::handle strategy, double load, Integer seed, bool queue, double moves,
             Integer most_nodes) {
            const Churn terms{load, queue, moves, most_nodes};
            return run_under(strategy, [&](auto& under) {
              return self.churn(under, terms, static_cast<std::uint64_t>(seed.value));
            });
          },
          "strategy"_a, "load"_a = Churn().load, "seed"_a = 0, py::kw_only(), "queue"_a = false, "moves"_a = 0.0,
          "most_nodes"_a = Churn().most_nodes);

  module.attr("STRATEGY_NAMES") = py::tuple(py::cast(strategy_names));
});

}  // namespace

void choose_strategy(Cluster& cluster, py::handle strategy) {
  if (strategy.is_none()) {
    cluster.reset_strategy();
  } else if (const auto name = strategy_name(strategy)) {
    set_strategy(cluster, *name);
  } else {
    set_scorer(cluster, strategy);
  }
}

}  // namespace gpualloc::python
