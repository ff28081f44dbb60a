// Placement and explanation on a large cluster, beside the bare pass.

#include <benchmark/benchmark.h>

#include <chrono>
#include <map>
#include <memory>
#include <tuple>

#include "support/aged_cluster.hpp"
#include "support/bare_pass.hpp"

namespace {

using namespace gpualloc;

constexpr std::size_t requests = 4096;

/// A cluster, some requests, and for each the node that judging every node gives.
struct Scene {
  AgedCluster aged;
  std::vector<kube::Pod> pods{};
  std::vector<Owner> owners{};
  std::vector<std::string> expected{};  // For the first few; empty if it fits nowhere.

  Scene(std::size_t nodes, double fullness, const std::string& policy) : aged(nodes, fullness, policy) {
    for (std::size_t at = 0; at < requests; ++at) {
      owners.push_back(pods.emplace_back(aged.pod()).owner());
      if (at * nodes >= 2'000'000) continue;
      const std::vector<std::string> best = aged.cluster.explain(pods.back()).best();
      expected.push_back(best.empty() ? "" : best.front());
    }
  }
};

/// The arguments are the nodes, the fullness in percent, and 0 for binpack or 1 for spread.
Scene& scene_for(const benchmark::State& state) {
  static std::map<std::tuple<std::int64_t, std::int64_t, std::int64_t>, std::unique_ptr<Scene>> scenes;
  auto& scene = scenes[{state.range(0), state.range(1), state.range(2)}];
  if (!scene) {
    scene = std::make_unique<Scene>(state.range(0), static_cast<double>(state.range(1)) / 100,
                                    state.range(2) == 0 ? "binpack" : "spread");
  }
  return *scene;
}

/// Each pod is released again, so that the cluster stays as full as it was. The time includes reading the clock.
void place(benchmark::State& state) {
  Scene& scene = scene_for(state);
  std::vector<double> times;
  times.reserve(static_cast<std::size_t>(state.max_iterations));
  bool right = true;
  auto last = std::chrono::steady_clock::now();
  for ([[maybe_unused]] auto step : state) {
    const std::size_t at = times.size() % requests;
    if (const Result<Placement> placed = scene.aged.cluster.place(scene.pods[at], AgedCluster::now)) {
      right = right && placed->annotations.size() == 4 &&
              (at >= scene.expected.size() || placed->node == scene.expected[at]);
      scene.aged.cluster.cancel(scene.owners[at]);
    } else {
      right = right && (at >= scene.expected.size() || scene.expected[at].empty());
    }
    const auto now = std::chrono::steady_clock::now();
    times.push_back(std::chrono::duration<double, std::nano>(now - std::exchange(last, now)).count());
  }
  if (!right) state.SkipWithError("a pod did not go to the first of the best nodes");
  const auto p99 = times.begin() + (std::ssize(times) * 99 / 100);
  std::nth_element(times.begin(), p99, times.end());
  state.counters["p99"] = *p99;
  state.counters["fullness"] = scene.aged.fullness();
}

/// The same with every node named, in no order. The last argument is how many different lists come in turn.
void place_among(benchmark::State& state) {
  Scene& scene = scene_for(state);
  std::vector<std::string> names;
  for (const NodeState* node : scene.aged.cluster.fleet().nodes()) names.push_back(node->name());
  std::vector<std::vector<std::string>> lists;
  for (std::mt19937 random(1); std::ssize(lists) < state.range(3); lists.push_back(names))
    std::ranges::shuffle(names, random);
  std::size_t calls = 0;
  for ([[maybe_unused]] auto step : state) {
    const std::size_t at = ++calls % scene.expected.size();
    const Result<Placement> placed =
        scene.aged.cluster.place(scene.pods[at], AgedCluster::now, lists[calls % lists.size()]);
    if ((placed ? placed->node : "") != scene.expected[at])
      state.SkipWithError("a pod did not go to the first of the best nodes");
    scene.aged.cluster.cancel(scene.owners[at]);
  }
}

void explain(benchmark::State& state) {
  Scene& scene = scene_for(state);
  std::size_t at = 0;
  for ([[maybe_unused]] auto step : state) {
    at = (at + 1) % scene.expected.size();
    const Report report = scene.aged.cluster.explain(scene.pods[at]);
    const std::string& best = scene.expected[at];
    const bool right = best.empty() ? !report.reasons().empty() : report.fits(report.find(best).value_or(0));
    if (!right || report.size() != scene.aged.cluster.fleet().nodes().size())
      state.SkipWithError("the explanation changed");
  }
}

BENCHMARK(bare_pass)->MinTime(0.1);
BENCHMARK(place)
    ->ArgsProduct({{5'000}, {50, 95}, {0, 1}})
    ->ArgsProduct({{50'000}, {50, 95}, {0}})
    ->Iterations(8 * requests);
BENCHMARK(place_among)->ArgsProduct({{5'000}, {50, 95}, {0}, {1, 16}})->Iterations(800);
BENCHMARK(explain)->ArgsProduct({{5'000}, {50, 95}, {0}})->Iterations(200);

}  // namespace
