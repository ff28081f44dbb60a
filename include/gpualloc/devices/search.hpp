#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/devices/grant.hpp>
#include <gpualloc/devices/misfit.hpp>
#include <gpualloc/devices/preferences.hpp>
#include <gpualloc/devices/quota.hpp>
#include <gpualloc/devices/request.hpp>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace gpualloc {

/// A device's place in `NodeState::devices()`.
using Position = std::uint16_t;

/// A share of a device that a search has chosen, or could choose.
struct Pick {
  Share share{};
  Position position = 0;
  std::uint16_t container = 0;
  std::uint16_t ask = 0;  ///< Which of the workload's requests it serves.
  Role role = Role::app;
};

/// The checks that a policy makes of each device, in order. A device is charged to the first that it fails.
template <class... Check>
struct Checks {
  template <class One>
  static constexpr bool has = (std::is_same_v<One, Check> || ...);

  template <class Trial>
  static Checked test(const Trial& trial) {
    Checked failed;
    static_cast<void>(((failed = Check::test(trial)) || ...));
    return failed;
  }
};

namespace detail {

/// A reason against a device, or against the node.
struct Miss {
  static constexpr std::int16_t node = -1;
  static constexpr std::int16_t untallied = -1;
  std::int64_t wanted = 0;
  std::int64_t free = 0;
  std::int16_t position = node;
  std::int16_t count = 1;  // What it adds to HAMi's tally of reasons.
  Misfit misfit{};
};

/// What a search remembers of one request from node to node.
struct AskMemory {
  Headroom headroom{};
  std::uint64_t models_known = 0;  // By DeviceState::model_key.
  std::uint64_t models_admitted = 0;
};

/// Lets a strategy order the devices in place of the pod's device policy.
struct Ranker {
  void (*rank)(const void* context, std::span<const Pick> candidates, std::span<double> ranks) = nullptr;
  const void* context = nullptr;
};

/// The working memory of judging one node. It is kept from node to node, so that judging allocates nothing.
struct Scratch {
  std::span<const DeviceState> before;   // The node without this pod.
  std::span<const DeviceState> devices;  // As the current container sees it.
  std::vector<DeviceState> changed;
  std::vector<Position> order;  // Within each bank, preferred first.
  std::vector<std::uint64_t> keys;
  std::vector<Pick> candidates;
  std::vector<double> ranks;
  std::vector<Pick> picks;
  std::vector<Miss> misses;  // Of the last request.
  std::vector<PodUse> use;   // By position; only under a quota.
  std::vector<AskMemory> asks;
  std::int64_t out_of = 0;  // The denominator of the reasons.
  Ranker ranker;
};

/// One request of a workload, as the matcher is given it.
struct Job {
  const Request* request;
  const Preferences* preferences;
  Position first;  // The vendor's devices are [first, last).
  Position last;
  std::uint16_t container;
  std::uint16_t ask;
  Role role;
};

}  // namespace detail

/// The search for one container's devices among those of one vendor on one node: what a set chooser works with.
class SearchBase {
 public:
  SearchBase(const detail::Job& job, detail::Scratch& scratch) noexcept
      : job_(job), scratch_(&scratch), first_pick_(scratch.picks.size()) {}

  [[nodiscard]] const Request& request() const noexcept { return *job_.request; }
  [[nodiscard]] const DevicePolicy& device_policy() const noexcept { return job_.preferences->devices; }

  /// The vendor's devices in register order, and their positions in preference order.
  [[nodiscard]] std::span<const DeviceState> devices() const noexcept {
    return scratch_->devices.subspan(job_.first, size());
  }
  [[nodiscard]] std::span<const Position> order() const noexcept {
    return {scratch_->order.data() + job_.first, size()};
  }

  /// The device with the pod's earlier containers counted, and without.
  [[nodiscard]] const DeviceState& device(Position position) const noexcept { return scratch_->devices[position]; }
  [[nodiscard]] const DeviceState& before(Position position) const noexcept { return scratch_->before[position]; }

  /// The link quality from one device to another; 0 if it is not known.
  [[nodiscard]] std::int64_t link(Position from, Position to) const noexcept {
    const std::vector<std::int32_t>& links = device(from).device->links;
    const std::size_t at = std::size_t{to} - job_.first;
    return at < links.size() ? links[at] : 0;
  }

  /// This request's picks, and those of the pod's earlier requests.
  [[nodiscard]] std::span<const Pick> picks() const noexcept { return std::span(scratch_->picks).subspan(first_pick_); }
  [[nodiscard]] std::span<const Pick> earlier() const noexcept { return {scratch_->picks.data(), first_pick_}; }
  [[nodiscard]] std::int64_t picked() const noexcept { return static_cast<std::int64_t>(picks().size()); }
  [[nodiscard]] Role role() const noexcept { return job_.role; }
  [[nodiscard]] bool owns(Position position) const noexcept { return position >= job_.first && position < job_.last; }

  [[nodiscard]] Pick candidate(Position position, const Share& share) const noexcept {
    return {share, position, job_.container, job_.ask, job_.role};
  }
  void pick(const Pick& chosen) { scratch_->picks.push_back(chosen); }
  void discard_picks() { scratch_->picks.resize(first_pick_); }

  /// Records a reason against a device. With `tallied` false it is shown, but left out of the counts.
  void reject(Position position, const Shortfall& why, bool tallied = true) {
    scratch_->misses.push_back({why.wanted, why.free, static_cast<std::int16_t>(position),
                                tallied ? std::int16_t{1} : detail::Miss::untallied, why.misfit});
  }

  /// Records a reason against the node, `count` times over. Returns false, for a chooser to pass on.
  bool refuse(const Shortfall& why, std::int64_t count = 1) {
    scratch_->misses.push_back({why.wanted, why.free, detail::Miss::node,
                                static_cast<std::int16_t>(std::min<std::int64_t>(count, INT16_MAX)), why.misfit});
    return false;
  }

  /// Refuses because only `found` devices were eligible.
  bool fall_short(std::int64_t wanted, std::int64_t found) {
    return found > 0 && refuse({Misfit::too_few_eligible, wanted, found}, found);
  }

  /// Sets the denominator of the reasons, which is otherwise the number of devices.
  void count_out_of(std::int64_t total) noexcept { scratch_->out_of = total; }

  /// Whether the namespace's quota would hold the pod's grants so far, the picks, and this share.
  [[nodiscard]] Checked test_quota(Position position, const Share& share) const noexcept {
    const detail::Headroom& room = scratch_->asks[job_.ask].headroom;
    if (!room.limited()) return {};
    const Amounts wanted = quota_use(candidate(position, share));
    if (room.allows(wanted)) return {};
    return wanted.memory > room.memory ? Shortfall{Misfit::quota, wanted.memory, room.memory}
                                       : Shortfall{Misfit::quota, wanted.cores, room.cores};
  }

  /// Whether the request's model selector admits the device. The answer for a model is worked out once.
  [[nodiscard]] bool admits_model(const DeviceState& state) const {
    const Selector& models = request().models;
    if (models.empty()) return true;
    if (state.model_key == 0 || state.model_key >= 64) return models.admits_model(state.device->model);
    detail::AskMemory& memory = scratch_->asks[job_.ask];
    const std::uint64_t bit = std::uint64_t{1} << state.model_key;
    if ((memory.models_known & bit) == 0 && models.admits_model(state.device->model)) memory.models_admitted |= bit;
    memory.models_known |= bit;
    return (memory.models_admitted & bit) != 0;
  }

 private:
  [[nodiscard]] std::size_t size() const noexcept { return std::size_t{job_.last} - job_.first; }

  /// Picks of one device are adjacent, so each run of them is one container's use of it.
  [[nodiscard]] Amounts quota_use(const Pick& next) const noexcept {
    Amounts sum;
    for (Position position = job_.first; position < job_.last; ++position) sum += scratch_->use[position].effective();
    const std::span<const Pick> made = picks();
    const auto nth = [&](std::size_t at) -> const Pick& { return at < made.size() ? made[at] : next; };
    Amounts run;
    for (std::size_t at = 0; at <= made.size(); ++at) {
      run += nth(at).share.amounts();
      if (at < made.size() && nth(at + 1).position == nth(at).position) continue;
      sum += scratch_->use[nth(at).position].rise(job_.role, std::exchange(run, {}));
    }
    return sum;
  }

  detail::Job job_;
  detail::Scratch* scratch_;
  std::size_t first_pick_;
};

/// What a check is given: one device, and the share that the request means on it.
template <class Policy>
struct Trial {
  const Policy& policy;
  const SearchBase& search;
  const DeviceState& device;
  const Share& share;
  Position position;
};

/// A search under one policy.
template <class Policy>
class Search : public SearchBase {
 public:
  Search(const Policy& policy, const detail::Job& job, detail::Scratch& scratch) noexcept
      : SearchBase(job, scratch), policy_(&policy) {}

  [[nodiscard]] Pick candidate(Position position) const {
    return candidate(position, policy_->share(request(), device(position)));
  }
  using SearchBase::candidate;

  /// Runs the checks and records nothing.
  template <class List = typename Policy::Checks>
  [[nodiscard]] Checked test(const Pick& one) const {
    return List::test(Trial<Policy>{*policy_, *this, device(one.position), one.share, one.position});
  }

  /// Runs the checks, and charges the device to the first that it fails.
  template <class List = typename Policy::Checks>
  bool examine(const Pick& one, bool tallied = true) {
    const Checked failed = test<List>(one);
    if (failed) reject(one.position, *failed, tallied);
    return !failed;
  }

  /// Every device that passes, in preference order. None is picked.
  template <class List = typename Policy::Checks>
  std::vector<Pick> eligible(bool tallied = true) {
    std::vector<Pick> all;
    for (const Position position : order()) {
      if (const Pick one = candidate(position); examine<List>(one, tallied)) all.push_back(one);
    }
    return all;
  }

 private:
  const Policy* policy_;
};

}  // namespace gpualloc
