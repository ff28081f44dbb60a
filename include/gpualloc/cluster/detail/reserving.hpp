#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/binding.hpp>
#include <gpualloc/cluster/detail/reporter.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Reservations that are made together. Unless it is committed, it puts everything back as it was.
class Reserving {
 public:
  Reserving(ClusterState& state, Time now) : state_(&state), attempt_(state.fleet), now_(now) {}

  /// Stops counting what the pod holds, so that it can be placed again. Returns why it cannot be, if so.
  std::optional<Refusal> set_aside(const kube::Pod& pod, const Owner& owner, bool stored) {
    if (auto refusal = settled(pod, stored, *state_))
      return Refusal{refusal->reason, concat(pod_label(owner), ": ", refusal->message)};
    return attempt_.set_aside(owner);
  }

  /// Without kube-scheduler's checks only HAMi's rules can bar a node, so no other filter is prepared.
  /// `asked` is what the pod asks of its vendors.
  Result<Placement> reserve(const kube::Pod& pod, const Owner& owner, Workload asked, Candidates among) {
    if (asked.asks().empty()) {
      if (auto why = why_unserved(pod, asked, state_->vendors())) return Refusal{Reason::no_fit, *std::move(why)};
    }
    const Resources requests = total_requests(pod);
    asked.host = host_amounts(requests);
    std::shared_ptr<const PodInfo> info = new_pod_info(pod, requests, state_->pods.ids());
    const PodInfo& own = *info;
    const auto headroom = [&](std::string_view word) {
      return state_->hami.headroom(own.ns, own.scopes, word, state_->fleet, {});
    };
    return placed(pod, state_->fleet.reserve(attempt_, owner, asked, info, headroom, deadline(), among, nullptr));
  }

  /// With them. The pod must have been set aside.
  Result<Placement> reserve(Subject subject, Candidates among) {
    const Owner owner = subject.pod.owner();
    Scenario scenario(*state_);
    if (auto denial = denial_of(subject))
      return Refusal{Reason::no_fit, concat(pod_label(owner), ": admission would deny it: ", *denial)};
    Judgement judgement(scenario, std::move(subject));
    Filters& filters = *judgement.filters();
    for (DeviceFilter* backend : filters.backends()) {
      if (auto why = backend->objection_to_placing())
        return Refusal{Reason::no_fit, concat(pod_label(owner), ": ", *why)};
    }

    const HamiMatching& hami = filters.hami();
    const Workload* asked = &hami.workload();
    if (!hami.is_same_everywhere()) {  // The index holds for one workload, so every node is judged.
      const std::optional<Rank> best = best_node(judgement, scenario.open(among));
      among = best ? std::span(&filters.node(*best).name, 1) : std::span<const std::string>();
      if (best) asked = &hami.workload_on(*best);
    }
    const NodeTest passes = [&](Rank rank) { return judgement.passes_filters(rank); };
    const auto headroom = [&](std::string_view word) { return hami.headroom(word); };
    return placed(filters.subject().pod,
                  state_->fleet.reserve(attempt_, owner, *asked, filters.info(state_->pods.ids()), headroom, deadline(),
                                        among, &passes));
  }

  void commit() { attempt_.commit(); }

 private:
  [[nodiscard]] Time deadline() const noexcept { return after(now_, state_->hami.config().reservation); }

  /// The quota is tested again, since the earlier members of a group count against it.
  [[nodiscard]] std::optional<std::string> denial_of(const Subject& subject) const {
    if (subject.denial || !subject.is_new) return subject.denial;
    QuotaRoom room = QuotaRoom::of(subject.pod, *state_, {});
    return room.copies > 0 ? std::nullopt : std::optional(std::move(room.message));
  }

  [[nodiscard]] Result<Placement> placed(const kube::Pod& pod, Result<Allocation> reserved) const {
    if (!reserved) return reserved.refusal();
    return placement_of(pod, *std::move(reserved), state_->vendors(), state_->fleet, now_);
  }

  ClusterState* state_;
  ClusterFleet::Attempt attempt_;
  Time now_;
};

}  // namespace gpualloc::detail
