#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/reports/detail/experiment.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The pods of a trace that run on a fleet, and the moves that make room for one more.
class Residents {
 public:
  struct Pod {
    std::size_t number = 0;  // Of its arrival.
    std::size_t row = 0;     // In the trace. Pods that ask for the same have the same.
  };

  /// `nodes` are the fleet's, by rank. The experiment and the fleet must outlive it.
  Residents(const Experiment& experiment, Fleet& fleet, std::vector<const Trace::Node*> nodes)
      : experiment_(&experiment), fleet_(&fleet), nodes_(std::move(nodes)), on_(nodes_.size()) {}

  static bool accepts(const Trace::Pod& pod, const Trace::Node& node) {
    return pod.gpus == 0 || pod.models.empty() || std::ranges::find(pod.models, node.model) != pod.models.end();
  }

  /// Places the pod where the strategy says. False if it fits nowhere.
  bool place(const Pod& pod) {
    const Result<Allocation> placed = fleet_->place(owner_of(pod), experiment_->workloads()[pod.row]);
    if (placed) on_[rank_of(*placed)].push_back(pod);
    return static_cast<bool>(placed);
  }

  void remove(const Pod& pod) {
    strike(pod, rank_of(allocation_of(pod)));
    fleet_->release(owner_of(pod));
  }

  /// Moves at most `budget` pods off one node, each to where the strategy says, so that `pod` fits there. It tries the
  /// few nodes that need the fewest moves. Returns how many it made: 0, with nothing changed, if it found no way.
  std::size_t make_room(const Pod& pod, std::size_t budget) {
    constexpr std::size_t most_tries = 8;
    has_place_.assign(experiment_->trace().pods.size(), std::nullopt);
    std::vector<Clearance> ways;
    for (std::size_t rank = 0; rank < nodes_.size(); ++rank) {
      std::optional<Clearance> way = clearance(asked(pod), rank);
      if (way && way->movers.size() <= budget) ways.push_back(*std::move(way));
    }
    for (std::size_t tries = 0; tries < most_tries && !ways.empty(); ++tries) {
      const auto best = std::min_element(ways.begin(), ways.end());
      if (carry_out(*best, asked(pod))) return best->movers.size();
      ways.erase(best);
    }
    return 0;
  }

 private:
  /// The pods that must leave a node, and the GPUs that the newcomer then gets.
  struct Clearance {
    std::size_t rank = 0;
    std::vector<Pod> movers{};
    std::vector<std::size_t> gpus{};
    std::int64_t demand = 0;  // Of the movers.

    /// Cheaper.
    bool operator<(const Clearance& other) const noexcept {
      return std::pair(movers.size(), demand) < std::pair(other.movers.size(), other.demand);
    }
  };

  static Owner owner_of(const Pod& pod) { return {"trace", std::to_string(pod.number)}; }
  static std::size_t rank_of(const Allocation& held) { return std::stoul(held.node) - Experiment::first_name; }
  [[nodiscard]] const Trace::Pod& asked(const Pod& pod) const { return experiment_->trace().pods[pod.row]; }
  [[nodiscard]] const Allocation& allocation_of(const Pod& pod) const {
    return *fleet_->allocation(owner_of(pod), Stage::reserved);
  }
  void strike(const Pod& pod, std::size_t rank) {
    std::erase_if(on_[rank], [&](const Pod& other) { return other.number == pod.number; });
  }

  /// Whether a pod like this one would fit anywhere before any move.
  bool has_place(const Pod& pod) {
    std::optional<bool>& known = has_place_[pod.row];
    if (known) return *known;
    const Trace::Pod& wanted = asked(pod);
    const auto serves = [&](const DeviceState& gpu) { return gpu.free().memory >= wanted.gpu_milli; };
    known = false;
    for (std::size_t rank = 0; rank < nodes_.size() && !*known; ++rank) {
      const NodeState& node = *fleet_->nodes()[rank];
      known = node.total().memory - node.used().memory >= wanted.demand() && node.host_free().cpu >= wanted.cpu_milli &&
              node.host_free().memory >= wanted.memory_mib &&
              std::ranges::count_if(node.devices(), serves) >= wanted.gpus && accepts(wanted, *nodes_[rank]);
    }
    return *known;
  }

  /// Frees the GPUs that need the fewest moves, then CPU and memory, each by the pod that gives most of what is short.
  std::optional<Clearance> clearance(const Trace::Pod& wanted, std::size_t rank) {
    const NodeState& node = *fleet_->nodes()[rank];
    if (nodes_[rank]->gpus < wanted.gpus || !accepts(wanted, *nodes_[rank])) return std::nullopt;
    std::vector<Pod> movable;
    for (const Pod& pod : on_[rank]) {
      if (has_place(pod)) movable.push_back(pod);
    }
    if (movable.empty()) return std::nullopt;
    std::vector<std::vector<Pod>> holders(node.devices().size());
    for (const Pod& pod : movable) {
      for (const Grant& grant : allocation_of(pod).grants) holders[std::stoul(grant.device)].push_back(pod);
    }
    std::vector<Clearance> by_gpu;
    for (std::size_t gpu = 0; gpu < holders.size(); ++gpu) {
      Clearance one;
      if (!take(one, holders[gpu], &Trace::Pod::gpu_milli, wanted.gpu_milli - node.devices()[gpu].free().memory))
        continue;
      one.gpus = {gpu};
      by_gpu.push_back(std::move(one));
    }
    if (std::ssize(by_gpu) < wanted.gpus) return std::nullopt;

    Clearance all{.rank = rank};
    while (std::ssize(all.gpus) < wanted.gpus) {
      const auto best = std::min_element(by_gpu.begin(), by_gpu.end());
      all.gpus.push_back(best->gpus.front());
      for (const Pod& pod : best->movers) add(all, pod);
      by_gpu.erase(best);
    }
    if (!take(all, movable, &Trace::Pod::cpu_milli, wanted.cpu_milli - node.host_free().cpu) ||
        !take(all, movable, &Trace::Pod::memory_mib, wanted.memory_mib - node.host_free().memory))
      return std::nullopt;
    return all;
  }

  static bool moves(const Clearance& way, const Pod& pod) {
    return std::ranges::any_of(way.movers, [&](const Pod& other) { return other.number == pod.number; });
  }
  void add(Clearance& way, const Pod& pod) const {
    if (moves(way, pod)) return;
    way.movers.push_back(pod);
    way.demand += asked(pod).demand();
  }

  /// Adds pods of `among` until the movers give `lacking` of `amount`. False if they cannot.
  bool take(Clearance& way, const std::vector<Pod>& among, std::int64_t Trace::Pod::* amount,
            std::int64_t lacking) const {
    for (const Pod& pod : way.movers) lacking -= asked(pod).*amount;
    const auto worth = [&](const Pod& pod) {
      return std::pair(std::min(asked(pod).*amount, lacking), -asked(pod).demand());
    };
    while (lacking > 0) {
      const Pod* best = nullptr;
      for (const Pod& pod : among) {
        if (!moves(way, pod) && (best == nullptr || worth(pod) > worth(*best))) best = &pod;
      }
      if (best == nullptr) return false;
      lacking -= asked(*best).*amount;
      add(way, *best);
    }
    return true;
  }

  /// The room is held meanwhile, so that no mover lands in it. Each fits where it goes while the later ones still run.
  bool carry_out(const Clearance& way, const Trace::Pod& wanted) {
    const Owner keeper("trace", "room");
    const std::string& name = fleet_->nodes()[way.rank]->name();
    Allocation room{.node = name, .host = {wanted.cpu_milli, wanted.memory_mib}};
    for (const std::size_t gpu : way.gpus)
      room.grants.push_back({"gpu", std::to_string(gpu), {wanted.gpu_milli, wanted.gpu_milli}});
    fleet_->restore(keeper, std::move(room));
    std::vector<Allocation> origins;
    for (const Pod& pod : way.movers) {
      Allocation origin = allocation_of(pod);
      if (!fleet_->place(owner_of(pod), experiment_->workloads()[pod.row])) break;
      origins.push_back(std::move(origin));
    }
    const bool done = origins.size() == way.movers.size();
    for (std::size_t at = 0; at < origins.size(); ++at) {
      const Pod& pod = way.movers[at];
      if (!done) amend(*fleet_, owner_of(pod), std::move(origins[at]));
      strike(pod, way.rank);
      on_[rank_of(allocation_of(pod))].push_back(pod);
    }
    fleet_->restore(keeper, {.node = name});  // To release it would count as a departure.
    return done;
  }

  const Experiment* experiment_;
  Fleet* fleet_;
  std::vector<const Trace::Node*> nodes_;
  std::vector<std::vector<Pod>> on_;            // By rank.
  std::vector<std::optional<bool>> has_place_;  // By row.
};

}  // namespace gpualloc::detail
