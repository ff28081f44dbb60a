#include "answers.hpp"

namespace gpualloc::python {
namespace {

using SharedCluster = Shared<Cluster>;
using Names = std::optional<std::vector<std::string>>;

Candidates among(const Names& names) { return names ? Candidates(*names) : std::nullopt; }

/// A scenario and the cluster whose lock it shares.
struct SharedScenario {
  const SharedCluster* cluster;
  Scenario scenario;

  template <class Work>
  auto run(Work work) {
    return without_gil([&] { return cluster->with([&](const Cluster&) { return work(scenario); }); });
  }
};

/// Binds each key of the answer's data as a property.
template <class Answer>
void bind_answer(py::class_<Answer> type, const std::string& name, std::initializer_list<const char*> keys) {
  for (const char* key : keys)
    type.def_property_readonly(key, [key](const Answer& self) -> Json { return Json(self)[key]; });
  type.def("to_dict", &as_data<Answer>);
  type.def("__repr__", [name](const Answer& self) { return detail::concat('<', name, ' ', self.message, '>'); });
}

Owner owner_named(py::handle pod) {
  if (py::isinstance<Owner>(pod)) return pod.cast<Owner>();
  if (!py::isinstance<py::str>(pod)) return to_pod(pod).owner();
  const auto path = pod.cast<std::string>();
  const std::size_t slash = path.find('/');
  if (slash == std::string::npos) throw Error({"pod"}, detail::quote(path) + " is not namespace/name");
  return {path.substr(0, slash), path.substr(slash + 1)};
}

void bind_plans(py::class_<SharedCluster> type) {
  const auto nodes = "nodes"_a = py::none();
  const auto without = "without"_a = py::tuple();
  const auto admit = "admit"_a = false;
  const auto local_data = "local_data"_a = false;
  const auto system_pods = "system_pods"_a = false;
  const auto moving = [](decltype(&Cluster::plan_moves) plan) {
    return [plan](const SharedCluster& self, const Json& pod, Integer budget, const Names& names,
                  std::vector<std::string> left_out, bool admits, bool local, bool system) {
      const Question question{among(names), std::move(left_out), admits};
      return without_gil([&] {
        return self.with([&](const Cluster& own) { return (own.*plan)(pod, budget, {local, system}, question); });
      });
    };
  };
  type.def(
          "plan_preemption",
          [](const SharedCluster& self, const Json& pod, const Names& names, std::vector<std::string> left_out,
             bool admits) {
            return without_gil([&] { return self->plan_preemption(pod, {among(names), std::move(left_out), admits}); });
          },
          "pod"_a, py::kw_only(), nodes, without, admit)
      .def("plan_moves", moving(&Cluster::plan_moves), "pod"_a, "budget"_a = 8, py::kw_only(), nodes, without, admit,
           local_data, system_pods)
      .def("plan_fix", moving(&Cluster::plan_fix), "pod"_a, "budget"_a = 8, py::kw_only(), nodes, without, admit,
           local_data, system_pods)
      .def(
          "plan_drain",
          [](const SharedCluster& self, const std::vector<std::string>& names, Integer budget, bool local,
             bool system) { return without_gil([&] { return self->plan_drain(names, budget, {local, system}); }); },
          "nodes"_a, "budget"_a = 0, py::kw_only(), local_data, system_pods)
      .def(
          "plan_consolidation",
          [](const SharedCluster& self, Integer budget, const std::string& goal, bool local, bool system) {
            if (goal != "nodes" && goal != "devices")
              throw Error({"plan", "goal"}, detail::quote(goal) + " is not nodes or devices");
            const Goal wanted = goal == "nodes" ? Goal::nodes : Goal::devices;
            return without_gil([&] { return self->plan_consolidation(budget, wanted, {local, system}); });
          },
          "budget"_a = 20, "goal"_a = "nodes", py::kw_only(), local_data, system_pods)
      .def(
          "hold",
          [](SharedCluster& self, const RoomPlan& plan, Duration span, Now at) {
            return self->hold(plan, clock(at), span);
          },
          "plan"_a, "seconds"_a = 600, py::kw_only(), "now"_a = py::none())
      .def(
          "release", [](SharedCluster& self, const RoomPlan& plan) { return self->release(plan); }, "plan"_a)
      .def(
          "size",
          [](const SharedCluster& self, const std::string& like, const std::optional<std::string>& ns) {
            return without_gil([&] { return self->size(like, ns.value_or("")); });
          },
          "like"_a, "namespace"_a = py::none());
}

void bind_scenario(py::module_& module) {
  using Self = SharedScenario;
  const auto nodes = "nodes"_a = py::none();
  py::class_<Self>(module, "Scenario")
      .def(py::init([](const SharedCluster& cluster) {
             return Self{&cluster, cluster.with([](const Cluster& own) { return Scenario(own); })};
           }),
           "cluster"_a, py::keep_alive<1, 2>())
      .def(
          "copy", [](Self& self) { return Self{self.cluster, self.run([](Scenario& own) { return own; })}; },
          py::keep_alive<0, 1>())
      .def(
          "remove",
          [](Self& self, py::handle pod) {
            const Owner owner = owner_named(pod);
            self.run([&](Scenario& own) { own.remove(owner); });
          },
          "pod"_a)
      .def(
          "close", [](Self& self, const std::string& node) { self.run([&](Scenario& own) { own.close(node); }); },
          "node"_a)
      .def(
          "place",
          [](Self& self, const Json& pod, const Names& names) {
            Allocation got = self.run([&](Scenario& own) { return own.place(pod, among(names)); }).value();
            return Placement{std::move(got.node), std::move(got.grants)};
          },
          "pod"_a, nodes)
      .def(
          "explain",
          [](Self& self, const Json& pod, const Names& names) {
            return CachedReport{self.run([&](Scenario& own) { return own.explain(pod, among(names)); })};
          },
          "pod"_a, nodes)
      .def(
          "capacity",
          [](Self& self, const Json& pod, const Names& names) {
            return self.run([&](Scenario& own) { return own.capacity(pod, among(names)); });
          },
          "pod"_a, nodes);
}

const Area room_area("room", 5, [](py::module_& module) {
  bind_answer(py::class_<RoomPlan>(module, "RoomPlan"), "RoomPlan",
              {"complete", "gave_up", "message", "steps", "staying", "awaited", "freed", "to_cordon", "violations",
               "unchecked", "notes"});
  bind_answer(py::class_<Sizing>(module, "Sizing"), "Sizing",
              {"nodes", "binds", "message", "fit_now", "fit_new", "unhelped", "unchecked"});
  bind_plans(py::reinterpret_borrow<py::class_<SharedCluster>>(py::type::of<SharedCluster>()));
  bind_scenario(module);
});

}  // namespace
}  // namespace gpualloc::python
