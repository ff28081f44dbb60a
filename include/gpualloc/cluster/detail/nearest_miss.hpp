#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/gaps.hpp>
#include <gpualloc/cluster/detail/judgement.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// How much an objection counts, in devices: CPU and memory by the share of the node that is lacking, a counted device
/// as one, and anything else as one too.
inline double size_of(const Objection& objection, const HostAmounts& host, bool of_devices) {
  const std::int64_t lacking = objection.wanted - std::max<std::int64_t>(objection.free, -largest_amount);
  if (objection.cause == Objection::Cause::out_of_service) return DeviceGaps::out_of_service;
  if (objection.reason == Misfit::host_cpu) return DeviceGaps::part(lacking, host.cpu);
  if (objection.reason == Misfit::host_memory) return DeviceGaps::part(lacking, host.memory);
  return of_devices ? static_cast<double>(lacking) : 1;
}

/// The node's pods that rank below the one that is judged.
inline std::vector<Resident> outranked_on(const Judgement& judgement, Rank rank) {
  std::vector<Resident> lower;
  for (const Resident& resident : judgement.scenario().nodes()[rank]->pods()) {
    if (resident.pod->bound && resident.pod->priority < judgement.filters()->subject().pod.priority)
      lower.push_back(resident);
  }
  return lower;
}

/// Whether the pod would fit the node if those pods left it.
inline bool fits_without(Judgement& judgement, Rank rank, const std::vector<Resident>& leaving) {
  const Scenario& scenario = judgement.scenario();
  NodeInfo node = *scenario.nodes()[rank];
  std::vector<Owner> gone = scenario.removed();
  for (const Resident& resident : leaving) {
    node.remove(resident);
    gone.push_back(*resident.owner);
  }
  return judgement.judge(scenario.state().fleet.without(node.known().name, gone), node, rank) && !judgement.barred();
}

/// Of the nodes where the pod does not fit now, the one on which the least would have to be freed. Among the nearest,
/// one where only pods of a lower priority are in the way comes first.
/// `ranks` are those of the nodes of `judged`.
inline std::optional<NearestMiss> nearest_miss(const Explanation& judged, std::span<const Rank> ranks,
                                               Judgement& judgement) {
  using Access = ExplanationAccess;
  const Filters& filters = *judgement.filters();
  const Scenario& scenario = judgement.scenario();
  const Owner self = filters.subject().self();
  const DeviceGaps gaps(scenario.state().fleet, filters.hami().workload(), self, scenario.removed());

  std::vector<std::pair<double, std::size_t>> ranking;
  for (std::size_t at = 0; at < judged.size(); ++at) {
    double distance = gaps.distance(*scenario.devices()[ranks[at]], Access::misses(judged, at));
    for (const Objection& one : Access::objections(judged, at)) {
      if (!one.is_doubt()) distance += size_of(one, judged.spec(at).host, is_extended(filters.resource(one)));
    }
    ranking.emplace_back(distance, at);
  }
  // Weighing a node is slow, so the nearest are tried first.
  std::make_heap(ranking.begin(), ranking.end(), std::greater<>());
  if (scenario.state().lowest_priority < filters.subject().pod.priority) {
    auto rest = ranking;
    for (int trials = 64; trials > 0 && !rest.empty(); rest.pop_back()) {
      std::pop_heap(rest.begin(), rest.end(), std::greater<>());
      const Rank rank = ranks[rest.back().second];
      const std::vector<Resident> lower = outranked_on(judgement, rank);
      if (lower.empty()) continue;
      --trials;
      if (!fits_without(judgement, rank, lower)) continue;
      ranking.emplace_back(-1, rest.back().second);
      std::push_heap(ranking.begin(), ranking.end(), std::greater<>());
      break;
    }
  }
  for (; !ranking.empty(); ranking.pop_back()) {
    std::pop_heap(ranking.begin(), ranking.end(), std::greater<>());
    const std::size_t at = ranking.back().second;
    const std::span<const Objection> objections = Access::objections(judged, at);
    if (filters.weigh(judged.spec(at), Access::served(judged, at), objections).prospect != Prospect::not_now) continue;

    const Rank rank = ranks[at];
    NearestMiss nearest{judged.spec(at).name};
    for (const Objection& one : objections) {
      if (one.is_doubt()) continue;
      nearest.obstacles.insert(std::ranges::upper_bound(nearest.obstacles, one.reason, {}, &Obstacle::reason),
                               {filters.ruling(one, rank), filters.of(one).holders(one, *scenario.nodes()[rank])});
    }
    gaps.add_obstacles(*scenario.devices()[rank], Access::misses(judged, at), nearest.obstacles);
    for (Obstacle& one : nearest.obstacles) filters.hami().find_cause(one, judged.spec(at), filters.node(rank), rank);
    return nearest;
  }
  return std::nullopt;
}

}  // namespace gpualloc::detail
