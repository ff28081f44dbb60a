#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/devices/node_state.hpp>
#include <gpualloc/devices/workload.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Judges nodes for one workload, one after another. After `fits`, the picks or the misses are those of that node.
class Judge {
 public:
  /// `headroom_of(word)` is what is left of the namespace's quota. The workload and `scratch` must outlive the judge.
  template <class HeadroomOf>
  Judge(const Workload& workload, Scratch& scratch, HeadroomOf headroom_of) : workload_(&workload), scratch_(&scratch) {
    if (!workload.preferences.weights.valid()) throw Error({"workload", "weights"}, "are negative or all 0");
    require_amount(workload.host.cpu, {"workload", "cpu"});
    require_amount(workload.host.memory, {"workload", "memory"});
    scratch.asks.clear();
    scratch.ranker = {};
    for (const Ask& ask : workload.asks()) {
      scratch.asks.push_back({headroom_of(ask.policy.word())});
      under_quota_ = under_quota_ || scratch.asks.back().headroom.limited();
      adds_to_score_ = adds_to_score_ || matcher_of(ask.policy).adds_to_score();
    }
  }

  [[nodiscard]] const Workload& workload() const noexcept { return *workload_; }
  [[nodiscard]] Scratch& scratch() const noexcept { return *scratch_; }
  [[nodiscard]] bool under_quota() const noexcept { return under_quota_; }
  [[nodiscard]] bool adds_to_score() const noexcept { return adds_to_score_; }

  /// There is no backtracking: the first request that fails makes the node unfit.
  [[nodiscard]] bool fits(const NodeState& node) const {
    Scratch& work = *scratch_;
    work.picks.clear();
    work.misses.clear();
    const std::vector<Ask>& asks = workload_->asks();
    if (workload_->check_host && !host_fits(node)) return false;
    if (asks.empty()) return true;
    if (node.devices().empty()) return refuse({Misfit::unregistered});
    begin(node);
    bool fresh_order = true;
    for (std::size_t first = 0, last = 0; first < asks.size(); first = last) {
      last = end_of_container(asks, first);
      if (fresh_order) reverse_register_order(node);
      fresh_order = asks[first].role != Role::app;
      const std::size_t picked_before = work.picks.size();
      for (std::size_t ask = first; ask < last; ++ask) {
        work.misses.clear();
        Job one = job(node, ask);
        one.followed = last < asks.size() && !fresh_order;
        if (!matcher_of(asks[ask].policy).match(one, work)) return false;
      }
      if (last < asks.size()) carry_on(node, std::span(asks).subspan(first, last - first), picked_before);
    }
    if (work.picks.size() <= most_grants) return true;
    const auto picked = static_cast<std::int64_t>(work.picks.size());
    return refuse({Misfit::too_few_devices, picked, std::int64_t{most_grants}});
  }

  /// HAMi's score of a node that fits: its load before the pod, and the terms of the vendors that it gets devices of.
  [[nodiscard]] float score(const NodeState& node) const {
    const std::vector<Ask>& asks = workload_->asks();
    if (asks.empty()) return 0;
    float sum = node.score();
    if (!adds_to_score_) return sum;
    for (const Bank& bank : NodeAccess::banks(node)) {
      std::vector<Pick> own;
      for (const Pick& pick : scratch_->picks) {
        if (pick.position >= bank.first && pick.position < bank.last) own.push_back(pick);
      }
      if (own.empty()) continue;
      const Outcome outcome{node.devices(), devices_in(node, bank), own, workload_->preferences.spread_nodes};
      sum += matcher_of(asks[own.front().ask].policy).score(outcome);
    }
    return sum;
  }

  /// What request number `ask` needs of a node with these kinds of device.
  [[nodiscard]] Need need(std::size_t ask, std::span<const DeviceState> kinds) const {
    return matcher_of(workload_->asks()[ask].policy).need(job(ask, 0, 0), *scratch_, kinds);
  }

 private:
  /// The requests of one container are adjacent. This is the place after those that begin at `first`.
  static std::size_t end_of_container(const std::vector<Ask>& asks, std::size_t first) noexcept {
    const Ask& head = asks[first];
    std::size_t last = first + 1;
    while (last < asks.size() && asks[last].container == head.container && asks[last].role == head.role) ++last;
    return last;
  }

  [[nodiscard]] bool refuse(const Shortfall& why) const {
    scratch_->misses.push_back({.wanted = why.wanted, .free = why.free, .misfit = why.misfit});
    scratch_->out_of = 0;
    return false;
  }

  [[nodiscard]] bool host_fits(const NodeState& node) const {
    const HostAmounts& wanted = workload_->host;
    const HostAmounts& free = node.host_free();
    if (wanted.cpu > 0 && wanted.cpu > free.cpu) return refuse({Misfit::host_cpu, wanted.cpu, free.cpu});
    if (wanted.memory == 0 || wanted.memory <= free.memory) return true;
    return refuse({Misfit::host_memory, wanted.memory, free.memory});
  }

  void begin(const NodeState& node) const {
    Scratch& work = *scratch_;
    const std::size_t size = node.devices().size();
    work.before = work.devices = node.devices();
    if (work.order.size() < size) {
      work.order.resize(size);
      work.keys.resize(2 * size);
      work.ranks.resize(size);
    }
    if (under_quota_) work.use.assign(size, {});
  }

  void reverse_register_order(const NodeState& node) const noexcept {
    for (const Bank& bank : NodeAccess::banks(node)) {
      Position* const order = scratch_->order.data();
      for (unsigned at = bank.first, last = bank.last, next = last; at < last; ++at)
        order[at] = static_cast<Position>(--next);
    }
  }

  [[nodiscard]] Job job(std::size_t ask, Position first, Position last) const noexcept {
    const Ask& one = workload_->asks()[ask];
    return {.request = &one.request,
            .preferences = &workload_->preferences,
            .first = first,
            .last = last,
            .container = one.container,
            .ask = static_cast<std::uint16_t>(ask),
            .role = one.role};
  }
  [[nodiscard]] Job job(const NodeState& node, std::size_t ask) const noexcept {
    for (const Bank& bank : NodeAccess::banks(node)) {
      if (bank.vendor == workload_->asks()[ask].policy.word()) return job(ask, bank.first, bank.last);
    }
    return job(ask, 0, 0);
  }

  /// Prepares for the next container, once the picks from `picked_before` on have served `served`.
  void carry_on(const NodeState& node, std::span<const Ask> served, std::size_t picked_before) const {
    Scratch& work = *scratch_;
    const Role role = served.front().role;
    for (const Bank& bank : NodeAccess::banks(node)) {  // HAMi sorts every vendor's devices for every container.
      const auto asks_for_it = [&](const Ask& ask) { return ask.policy.word() == bank.vendor; };
      if (std::any_of(served.begin(), served.end(), asks_for_it)) continue;
      const auto nothing_added = [](const DeviceState&) { return Amounts{}; };
      sort_by_preference(work, bank.first, bank.last, workload_->preferences, nothing_added);
    }
    const bool keeps_running = role != Role::init;
    if (keeps_running && work.devices.data() == work.before.data()) {
      work.changed.assign(work.before.begin(), work.before.end());
      work.devices = work.changed;
    }
    Amounts run;
    for (std::size_t at = picked_before; at < work.picks.size(); ++at) {
      const Pick& pick = work.picks[at];
      const Share& share = pick.share;
      if (keeps_running) occupy(work.changed[pick.position], share.amounts(), share.parts, share.marks);
      if (!under_quota_) continue;
      run += share.amounts();
      const bool ends_run = at + 1 == work.picks.size() || work.picks[at + 1].position != pick.position;
      if (ends_run) work.use[pick.position].add(role, std::exchange(run, {}));
    }
  }

  const Workload* workload_;
  Scratch* scratch_;
  bool under_quota_ = false;
  bool adds_to_score_ = false;
};

/// Picks as grants, by container. Once its pod is placed, a grant takes one slot.
inline std::vector<Grant> grants_of(const NodeSpec& node, std::span<const Pick> picks) {
  std::vector<Grant> grants;
  grants.reserve(picks.size());
  for (const Pick& pick : picks) {
    const Device& device = node.devices[pick.position];
    const auto comes_before = [&](const Grant& made) { return made.container <= pick.container; };
    const auto place = std::find_if(grants.rbegin(), grants.rend(), comes_before).base();
    const auto grant = grants.insert(place, {device.vendor, device.id, pick.share, pick.container, pick.role});
    grant->share.slots = 1;
  }
  return grants;
}

}  // namespace gpualloc::detail
