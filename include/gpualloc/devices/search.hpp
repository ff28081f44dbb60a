#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/devices/detail/order.hpp>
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

class SearchBase;

namespace choose {
inline void keep_best_linked(SearchBase& search, std::int64_t count);
}  // namespace choose

/// The checks that a policy makes of each device, in order. A device is charged to the first that it fails.
template <class... Check>
struct Checks {
  template <class One>
  static constexpr bool has = (std::is_same_v<One, Check> || ...);

  template <class Trial>
  GPUALLOC_ALWAYS_INLINE static Checked test(const Trial& trial) {
    return first_failed<Check...>(trial);
  }

 private:
  template <class First, class... Rest, class Trial>
  GPUALLOC_ALWAYS_INLINE static Checked first_failed(const Trial& trial) {
    if constexpr (sizeof...(Rest) == 0) {
      return First::test(trial);
    } else {
      if (const Checked failed = First::test(trial)) return failed;
      return first_failed<Rest...>(trial);
    }
  }
};

/// The search for one container's devices among those of one vendor on one node: what a set chooser works with.
class SearchBase {
 public:
  SearchBase(const detail::Job& job, detail::Scratch& scratch) noexcept
      : job_(job),
        scratch_(&scratch),
        first_pick_(scratch.picks.size()),
        under_quota_(scratch.asks[job.ask].headroom.limited()),
        selects_models_(!job.request->models.empty()) {}

  [[nodiscard]] const Request& request() const noexcept { return *job_.request; }
  [[nodiscard]] const DevicePolicy& device_policy() const noexcept { return job_.preferences->devices; }

  /// The vendor's devices in register order.
  [[nodiscard]] std::span<const DeviceState> devices() const noexcept {
    return scratch_->devices.subspan(job_.first, size());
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
  [[nodiscard]] std::span<const Pick> picks() const noexcept {
    return std::span<const Pick>(scratch_->picks).subspan(first_pick_);
  }
  [[nodiscard]] std::span<const Pick> earlier() const noexcept { return {scratch_->picks.data(), first_pick_}; }
  [[nodiscard]] std::int64_t picked() const noexcept { return static_cast<std::int64_t>(picks().size()); }
  [[nodiscard]] Role role() const noexcept { return job_.role; }
  [[nodiscard]] bool owns(Position position) const noexcept { return position >= job_.first && position < job_.last; }

  [[nodiscard]] Pick candidate(Position position, const Share& share) const noexcept {
    return {share, position, job_.container, job_.ask, job_.role};
  }
  void pick(const Pick& chosen) { scratch_->picks.push_back(chosen); }
  void discard_picks() { scratch_->picks.shrink_to(first_pick_); }

  /// Records a reason against a device. With `tallied` false it is shown, but left out of the counts.
  void reject(Position position, const Shortfall& why, bool tallied = true) {
    detail::Miss& miss = scratch_->misses.append();
    miss.wanted = why.wanted;
    miss.free = why.free;
    miss.position = static_cast<std::int16_t>(position);
    miss.count = tallied ? std::int16_t{1} : detail::Miss::untallied;
    miss.misfit = why.misfit;
  }

  /// Records a reason against the node, `count` times over. Returns false, for a chooser to pass on.
  bool refuse(const Shortfall& why, std::int64_t count = 1) {
    const auto times = static_cast<std::int16_t>(std::min<std::int64_t>(count, INT16_MAX));
    scratch_->misses.push_back({.wanted = why.wanted, .free = why.free, .count = times, .misfit = why.misfit});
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
    if (!under_quota_) return {};
    const auto [wanted, free] = tightest_quota(position, share.slots, share.memory, share.cores);
    return wanted > free ? Checked({Misfit::quota, wanted, free}) : std::nullopt;
  }

  /// Whether the request's model selector admits the device. The answer for a model is worked out once.
  [[nodiscard]] bool admits_model(const DeviceState& state) const {
    if (!selects_models_) return true;
    const auto& known = scratch_->asks[job_.ask].models;
    const std::uint32_t key = state.keys.model_key;
    const std::uint32_t last = known[key % known.size()];
    const bool remembered = key != 0 && last / 2 == key;
    return remembered ? last % 2 != 0 : match_model(state);
  }

  /// Whether the request's id selector admits the device, by bisection: a `Workload` keeps the ids sorted.
  [[nodiscard]] bool admits_id(const DeviceState& state) const {
    return request().ids.empty() || detail::sorted_ids_admit(request().ids, state.device->id);
  }

 protected:
  [[nodiscard]] const detail::Job& job() const noexcept { return job_; }
  [[nodiscard]] detail::Scratch& scratch() const noexcept { return *scratch_; }
  [[nodiscard]] bool under_quota() const noexcept { return under_quota_; }
  [[nodiscard]] std::size_t size() const noexcept { return std::size_t{job_.last} - job_.first; }

 private:
  friend void choose::keep_best_linked(SearchBase& search, std::int64_t count);  // It uses the scratch's memory.

  /// Wanted and free: of memory if that is over, else of cores. It takes and returns scalars, which stay in registers.
  [[nodiscard]] GPUALLOC_NOINLINE std::pair<std::int64_t, std::int64_t> tightest_quota(
      Position position, std::int32_t slots, std::int64_t memory, std::int64_t cores) const noexcept {
    const detail::Headroom& room = scratch_->asks[job_.ask].headroom;
    const Share share{.memory = memory, .cores = cores, .slots = slots};
    const Amounts wanted = quota_use(candidate(position, share));
    if (wanted.memory > room.memory) return {wanted.memory, room.memory};
    return {wanted.cores, room.cores};
  }

  [[nodiscard]] GPUALLOC_NOINLINE bool match_model(const DeviceState& state) const {
    const bool admitted = request().models.admits_model(state.device->model);
    auto& known = scratch_->asks[job_.ask].models;
    known[state.keys.model_key % known.size()] = (2 * state.keys.model_key) + (admitted ? 1 : 0);
    return admitted;
  }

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

  const detail::Job& job_;
  detail::Scratch* scratch_;
  std::size_t first_pick_;
  bool under_quota_;
  bool selects_models_;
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

  /// The positions of the vendor's devices in preference order. They are sorted when first asked for.
  [[nodiscard]] std::span<const Position> order() {
    if (!std::exchange(sorted_, true)) sort();
    return {scratch().order.data() + job().first, size()};
  }

  [[nodiscard]] Pick candidate(Position position) const {
    return candidate(position, policy_->share(request(), device(position)));
  }
  using SearchBase::candidate;

  /// Runs the checks and records nothing.
  template <class List = typename Policy::Checks>
  [[nodiscard]] GPUALLOC_ALWAYS_INLINE Checked test(const Pick& one) const {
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

  /// Picks the first `count` devices that pass, in preference order.
  template <class List>
  bool pick_first(std::int64_t count) {
    constexpr bool independent = requires { requires Policy::prunable; };
    if (independent && !sorted_ && !under_quota()) return pick_best<List>(count);
    for (const Position position : order()) {
      const Pick one = candidate(position);
      if (!examine<List>(one)) continue;
      pick(one);
      if (picked() == count) return true;
    }
    return fall_short(count, picked());
  }

 private:
  /// HAMi adds the request to a device's score only if the device's model equals the word.
  [[nodiscard]] Amounts added(const DeviceState& state) const {
    if (!state.keys.model_is_word) return {};
    if constexpr (requires { requires Policy::scores_share; }) {
      const Share whole = policy_->share(request(), state);
      return {1, whole.memory, whole.cores};
    } else {
      const Request& asked = request();
      const std::int64_t total = state.total.memory;
      const std::int64_t memory = asked.percent > 0 ? total * asked.percent / 100 : asked.memory_of(total);
      return {1, memory, asked.cores};
    }
  }

  void sort() {
    detail::Scratch& work = scratch();
    if (work.ranker.rank == nullptr) {
      detail::sort_by_preference(work, job().first, job().last, *job().preferences,
                                 [&](const DeviceState& state) { return added(state); });
      return;
    }
    Position* const positions = work.order.data() + job().first;
    std::size_t rest = size();
    work.candidates.clear();
    for (Position position = job().first; position < job().last; ++position) {
      if (const Pick one = candidate(position); device(position).free().memory >= one.share.memory) {
        work.candidates.push_back(one);
      } else {
        positions[--rest] = position;
      }
    }
    detail::sort_candidates_by_rank(work);
    for (std::size_t at = 0; at < rest; ++at) positions[at] = work.candidates[work.keys[at]].position;
  }

  /// The same picks as walking the sorted devices gives, when no check depends on the picks so far: it checks them all,
  /// and orders only those that pass. Most nodes need no order at all.
  template <class List>
  GPUALLOC_FLATTEN bool pick_best(std::int64_t count) {
    detail::Scratch& work = scratch();
    const bool ranked = work.ranker.rank != nullptr;
    const DeviceState* const states = work.devices.data();
    const Position* const listed = work.order.data();
    std::uint64_t* const keys = work.keys.data();
    std::uint64_t* const passed = keys + size();
    const Request& asked = request();
    std::size_t found = 0;
    for (Position at = job().first, last = job().last; at < last; ++at) {
      const Position position = ranked ? at : listed[at];
      const Share share = policy_->share(asked, states[position]);
      const Trial<Policy> trial{*policy_, *this, states[position], share, position};
      if (const Checked failed = List::test(trial)) {
        reject(position, *failed);
      } else {
        passed[found++] = position;
      }
    }
    if (static_cast<std::int64_t>(found) < count) return fall_short(count, static_cast<std::int64_t>(found));
    keys[0] = 0;
    if (found > 1 && ranked) {
      work.candidates.clear();
      for (std::size_t at = 0; at < found; ++at) fill(work.candidates.append(), static_cast<Position>(passed[at]));
      detail::sort_candidates_by_rank(work);
    } else if (found > 1) {
      const detail::PreferenceKey key_of(*job().preferences);
      std::uint64_t least = UINT64_MAX;
      for (std::size_t at = 0; at < found; ++at) {
        const DeviceState& state = states[passed[at]];
        const std::uint64_t key = key_of(state, added(state), at);
        keys[at] = key;
        least = key < least ? key : least;
      }
      if (count == 1) keys[0] = least;
      if (count > 1) detail::sort_keys(keys, found);
    }
    for (std::int64_t at = 0; at < count; ++at) {
      const std::uint64_t place = keys[at] & detail::PreferenceKey::place_mask;
      fill(work.picks.append(), static_cast<Position>(passed[place]));
    }
    return true;
  }

  /// `one = candidate(position)`, in place.
  void fill(Pick& one, Position position) const {
    one.share = policy_->share(request(), device(position));
    one.position = position;
    one.container = job().container;
    one.ask = job().ask;
    one.role = job().role;
  }

  const Policy* policy_;
  bool sorted_ = false;
};

}  // namespace gpualloc
