#pragma once

#include <algorithm>
#include <gpualloc/cluster/capacity.hpp>
#include <gpualloc/cluster/detail/scheduler_checks.hpp>
#include <gpualloc/cluster/detail/subject.hpp>
#include <gpualloc/cluster/detail/unread.hpp>
#include <gpualloc/cluster/prospect.hpp>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Counts how many copies of a pod fit, by filling a copy of each node in turn as `place` would.
/// The state must outlive it.
class Filling {
 public:
  /// Kubernetes is built for 110. This bounds the work on a node that states no limit, or a vast one.
  static constexpr std::int64_t most_copies = 1000;

  /// @throws Error if the pod's request is malformed.
  Filling(const ClusterState& state, Subject subject, bool scheduler_checks)
      : state_(&state), subject_(std::move(subject)), asked_(workload_of(subject_.pod, *state.vendors)) {
    if (subject_.stored) subject_.pod.node_name.clear();
    if (scheduler_checks) checks_.emplace(state, subject_.pod, subject_.root(), nullptr);
    const std::string& ns = subject_.pod.meta.ns;
    for (const Ask& ask : asked_.asks()) {
      const std::string_view word = ask.policy.word();
      quotas_[word] = Headroom::of(state.fleet.quota(ns, word), state.fleet.used(ns, word));
    }
  }
  Filling(const Filling&) = delete;
  Filling& operator=(const Filling&) = delete;
  ~Filling() = default;

  Capacity run(const Question& question) {
    const Fleet& fleet = state_->fleet;
    const auto names = nodes_asked(question, fleet);
    if (subject_.denial) return {.message = *subject_.denial + "; admission would deny it"};
    if (const auto unread = unread_requests(subject_.pod, asked_, *state_->vendors); !unread.empty())
      return {.reason = Misfit::request_not_read, .message = unread.front().message};

    Capacity total;
    std::map<std::pair<Prospect, Misfit>, std::int64_t> stopped;
    const std::vector<const NodeState*> named = names ? fleet.nodes(*names) : std::vector<const NodeState*>();
    for (const NodeState* node : names ? Nodes(named) : fleet.nodes()) {
      const auto [filled, prospect] = fill(*node);
      total.count += filled.count;
      ++stopped[{prospect, *filled.limit.reason}];
      total.nodes.push_back(filled);
    }
    const auto first = std::ranges::min_element(stopped, {}, [](const auto& entry) {
      return std::tuple(entry.first.first, entry.first.second != Misfit::quota, -entry.second);
    });
    if (first != stopped.end()) total.reason = first->first.second;
    total.message = concat(printable(subject_.label), ": ",
                           first == stopped.end() ? "has no node to go to" : answer(total, first->first.first));
    return total;
  }

 private:
  /// The prospect is that of one more copy.
  std::pair<NodeCapacity, Prospect> fill(const NodeState& listed) {
    NodeState node = listed;
    const NodeSpec& spec = node.spec();
    auto room = checks_ ? checks_->room(listed) : SchedulerChecks::Room{};
    const std::vector<Ruling> exclusions = checks_ ? checks_->exclusions(listed) : std::vector<Ruling>();
    for (std::int64_t count = 0;; ++count) {
      const Judge judge(asked_, scratch_, [&](std::string_view word) { return quotas_.at(word); });
      const bool served = assess(FleetAccess::strategy(state_->fleet), judge, node).has_value();
      std::vector<Ruling> bars = checks_ ? checks_->shortages(listed, room) : std::vector<Ruling>();
      bars.insert(bars.begin(), exclusions.begin(), exclusions.end());
      if (count == most_copies) bars.push_back(ruling_of({.wanted = 1, .misfit = Misfit::pod_count}));
      if (!served || !bars.empty()) {
        const Prospect prospect = count > 0 ? Prospect::not_now : prospect_of(spec, asked_, bars, served);
        return {{node.name(), count, served || prospect == Prospect::excluded ? bars.front() : main_miss(spec)},
                prospect};
      }
      const Allocation taken{node.name(), grants_of(spec, scratch_.picks), asked_.host};
      node.add(taken);
      charge_quota(taken);
      if (checks_) checks_->add_copy(room);
    }
  }

  void charge_quota(const Allocation& taken) {
    for (const Charge& charge : charges_of(taken.grants)) {
      Headroom& left = quotas_.at(taken.grants[charge.grant].vendor);
      if (left.memory != Headroom::unlimited) left.memory -= charge.amounts.memory;
      if (left.cores != Headroom::unlimited) left.cores -= charge.amounts.cores;
    }
  }

  /// The commonest reason against the devices that are the right kind and in service, on the one with the most free.
  [[nodiscard]] Ruling main_miss(const NodeSpec& node) const {
    const std::span<const Miss> misses = scratch_.misses;
    if (misses.empty()) return ruling_of({.misfit = Misfit::custom_rule});
    std::map<Misfit, std::int64_t> counts;
    for (const Miss& miss : misses) ++counts[miss.misfit];
    const Miss& main = *std::ranges::max_element(misses, {}, [&](const Miss& miss) {
      const bool by_use = miss.misfit >= Misfit::slots && miss.misfit <= Misfit::topology;
      return std::tuple(by_use, miss.position >= 0, counts[miss.misfit], miss.misfit, miss.free, -miss.position);
    });
    return ruling_of(main, main.misfit == Misfit::quota ? nullptr : device_of(main, node));
  }

  static std::string_view resource(Misfit limit) noexcept {
    switch (limit) {
      case Misfit::quota: return "the namespace's quota";
      case Misfit::memory: return "device memory";
      case Misfit::cores:
      case Misfit::cores_spent: return "device cores";
      case Misfit::slots: return "device slots";
      case Misfit::exclusive: return "idle devices";
      case Misfit::host_cpu: return "CPU";
      case Misfit::host_memory: return "host memory";
      case Misfit::host_port: return "its host port";
      case Misfit::pod_count: return "room for pods";
      default: return "eligible devices";
    }
  }

  static std::string answer(const Capacity& total, Prospect prospect) {
    if (prospect != Prospect::not_now) return std::string(in_words(prospect));
    const auto used = std::ranges::count_if(total.nodes, [](const NodeCapacity& node) { return node.count > 0; });
    if (used == 0) return concat("no more fit now, for lack of ", resource(*total.reason));
    return concat(total.count, total.count == 1 ? " more fits, on " : " more fit, on ", counted(used, "node"),
                  "; the first to run out is ", resource(*total.reason));
  }

  const ClusterState* state_;
  Subject subject_;
  Workload asked_;
  std::optional<SchedulerChecks> checks_;
  std::map<std::string_view, Headroom> quotas_;  // By vendor.
  Scratch scratch_;
};

}  // namespace gpualloc::detail
