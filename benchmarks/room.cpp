// The plans that make room on a large cluster that is nearly full, beside `explain` on the same cluster.

#include <benchmark/benchmark.h>

#include <random>
#include <string>
#include <vector>

#include "support/aged_cluster.hpp"

namespace {

using namespace gpualloc;
using detail::concat;

constexpr int nodes = 5'000;
constexpr std::size_t questions = 8;

Json pod(const std::string& name, std::int64_t count, const Share& share, std::int64_t priority) {
  static const Json blank = parse_json(R"({"kind": "Pod",
    "metadata": {"namespace": "ml", "ownerReferences": [{"kind": "ReplicaSet", "controller": true}]},
    "spec": {"schedulerName": "hami-scheduler",
             "containers": [{"name": "main", "resources": {"limits": {"cpu": "4", "memory": "16Gi"}}}]}})");
  Json made = blank;
  made["metadata"]["name"] = made["metadata"]["uid"] = made["metadata"]["ownerReferences"][0]["uid"] = name;
  made["spec"]["priority"] = priority;
  Json& resources = made["spec"]["containers"][0]["resources"];
  resources["limits"]["nvidia.com/gpu"] = concat(count);
  resources["limits"]["nvidia.com/gpumem"] = concat(share.memory);
  resources["limits"]["nvidia.com/gpucores"] = concat(share.cores);
  resources["requests"] = Json(resources["limits"]);
  return made;
}

/// The aged cluster, with its reservations as running pods of four priorities. Spreading leaves no node empty.
struct Scene {
  Cluster cluster{hami::config()};
  std::vector<Json> waiting{};  // Each fits nowhere.
  std::vector<std::string> names{};

  Scene() {
    AgedCluster aged(nodes, 0.95, "spread");
    Json objects = aged.nodes;
    for (Json& node : objects) {
      node["status"]["allocatable"] =
          parse_json(R"({"cpu": "128", "memory": "1Ti", "pods": "110", "nvidia.com/gpu": "80"})");
      names.push_back(node["metadata"]["name"].get<std::string>());
    }
    std::mt19937 random(1);
    for (const DeviceHolding& held : aged.cluster.fleet().holdings()) {
      const std::vector<Grant>& grants = held.allocation.grants;
      const auto priority = static_cast<std::int64_t>(100 * (random() % 4));
      Json made = pod(std::string(held.owner.name()), std::ssize(grants), grants.front().share, priority);
      std::string record;
      for (const Grant& one : grants)
        record += concat(one.device, ",NVIDIA,", one.share.memory, ',', one.share.cores, ':');
      Json& annotations = made["metadata"]["annotations"];
      made["spec"]["nodeName"] = annotations["hami.io/vgpu-node"] = held.allocation.node;
      annotations["hami.io/vgpu-devices-allocated"] = record + ';';
      objects.push_back(std::move(made));
    }
    cluster.sync(objects, Time());
    for (const std::int64_t count : {1, 2, 4, 8}) {
      for (const Share& share : {Share{.memory = 60'000, .cores = 100}, Share{.memory = 70'000, .cores = 60}}) {
        Json made = pod("waiting", count, share, 250);
        if (cluster.explain(made).best().empty()) waiting.push_back(std::move(made));
      }
    }
  }
};

const Scene& scene() {
  static const Scene made;
  return made;
}

/// `ask(scene, number)` returns whether the answer is as it should be.
template <class Ask>
void run(benchmark::State& state, Ask ask) {
  const Scene& own = scene();
  if (own.waiting.empty()) return state.SkipWithError("every pod fits");
  std::size_t at = 0;
  for ([[maybe_unused]] auto step : state) {
    if (!ask(own, at++)) state.SkipWithError(concat("answer ", at, " is wrong").c_str());
  }
}

const Json& waiting(const Scene& own, std::size_t at) { return own.waiting[at % own.waiting.size()]; }

const Json& cards_of(const Json& waiting) {
  return waiting["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"];
}

void explain(benchmark::State& state) {
  run(state, [](const Scene& own, std::size_t at) {
    return own.cluster.explain(kube::Pod::read(waiting(own, at))).size() == nodes;
  });
}

void preemption(benchmark::State& state) {
  run(state, [](const Scene& own, std::size_t at) {
    const RoomPlan plan = own.cluster.plan_preemption(waiting(own, at));
    return plan.complete && !plan.gave_up && plan.steps.size() > 1;
  });
}

void moves(benchmark::State& state) {
  run(state, [](const Scene& own, std::size_t at) {
    const RoomPlan plan = own.cluster.plan_moves(waiting(own, at), 16);
    if (plan.complete) return plan.steps.size() > 1;
    return plan.gave_up && cards_of(waiting(own, at)) == "8";  // The costliest answer, and it counts in the mean.
  });
}

void drain(benchmark::State& state) {
  run(state, [](const Scene& own, std::size_t at) {
    const std::string& node = own.names[(at * 617) % nodes];
    const RoomPlan plan = own.cluster.plan_drain(std::span(&node, 1), 4);
    std::size_t pods = 0;
    for (const RoomStep& step : plan.steps) pods += step.source == node ? 1U : 0U;
    for (const Staying& group : plan.staying) pods += group.pods.size();
    return pods == own.cluster.fleet().holdings(node).size();
  });
}

void consolidation(benchmark::State& state, Goal goal) {
  run(state, [&](const Scene& own, std::size_t /*at*/) {
    const RoomPlan plan = own.cluster.plan_consolidation(100, goal);
    state.counters["moves"] = static_cast<double>(plan.steps.size());
    return plan.complete && !plan.freed.empty() && plan.steps.size() <= 100;
  });
}

BENCHMARK(explain)->Iterations(8 * questions);
BENCHMARK(preemption)->Iterations(questions);
BENCHMARK(moves)->Iterations(questions);
BENCHMARK(drain)->Iterations(questions);
BENCHMARK_CAPTURE(consolidation, nodes, Goal::nodes)->Iterations(1);
BENCHMARK_CAPTURE(consolidation, devices, Goal::devices)->Iterations(1);

}  // namespace
