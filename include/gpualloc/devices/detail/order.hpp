#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/devices/detail/score.hpp>
#include <gpualloc/devices/detail/scratch.hpp>

namespace gpualloc::detail {

/// Packs every sort key of a device into one integer, preferred lowest. Its place in the list so far is the lowest ten
/// bits, so that no two keys are equal and sorting by them is stable.
class PreferenceKey {
 public:
  static constexpr std::uint64_t place_mask = most_devices - 1;

  explicit PreferenceKey(const Preferences& preferences) noexcept : preferences_(&preferences) {}

  /// `added` is what to count on top of the device's usage in its score.
  std::uint64_t operator()(const DeviceState& device, const Amounts& added, std::size_t place) const noexcept {
    using Load = DevicePolicy::Load;
    using Numa = DevicePolicy::Numa;
    const DevicePolicy& policy = preferences_->devices;
    std::uint64_t load = 0;
    if (policy.load == Load::few_slots) {
      load = static_cast<std::uint32_t>(device.used.slots);
    } else if (policy.load != Load::ignored) {
      const Amounts used = device.used + added;
      const bool unused = (used.slots | used.memory | used.cores) == 0;
      const float score = unused ? 0.0F : load_score(used, device.total, preferences_->weights);
      const auto bits = std::bit_cast<std::uint32_t>(score);  // It is never negative, so its bits sort as it does.
      load = policy.load == Load::high_score ? ~bits : bits;
    }
    const std::uint64_t reversal = policy.numa == Numa::low_first ? 0 : place_mask;
    const std::uint64_t numa = policy.numa == Numa::ignored ? 0 : device.keys.numa_rank ^ reversal;
    const bool load_first = policy.numa == Numa::high_on_ties;
    const std::uint64_t head = load_first ? (load << 10U) | numa : (numa << 32U) | load;
    const std::uint64_t index = policy.high_index ? device.keys.index_rank ^ place_mask : 0;
    return (head << 20U) | (index << 10U) | place;
  }

 private:
  const Preferences* preferences_;
};

GPUALLOC_NOINLINE inline void sort_keys(std::uint64_t* keys, std::size_t size) { std::sort(keys, keys + size); }

/// Sorts positions [first, last) of `scratch.order` into preference order. `added(device)` is as for `PreferenceKey`.
template <class Added>
void sort_by_preference(Scratch& scratch, Position first, Position last, const Preferences& preferences, Added added) {
  const PreferenceKey key_of(preferences);
  const std::size_t size = std::size_t{last} - first;
  Position* const order = scratch.order.data() + first;
  std::uint64_t* const keys = scratch.keys.data();
  std::uint64_t* const positions = keys + size;
  for (std::size_t at = 0; at < size; ++at) {
    const DeviceState& device = scratch.devices[order[at]];
    keys[at] = key_of(device, added(device), at);
    positions[at] = order[at];
  }
  sort_keys(keys, size);
  for (std::size_t at = 0; at < size; ++at)
    order[at] = static_cast<Position>(positions[keys[at] & PreferenceKey::place_mask]);
}

/// Sets `scratch.keys` to the places in `scratch.candidates`, by a strategy's ranks: highest first, and among equals in
/// register order.
inline void sort_candidates_by_rank(Scratch& scratch) {
  const std::size_t size = scratch.candidates.size();
  double* const ranks = scratch.ranks.data();
  std::uint64_t* const places = scratch.keys.data();
  std::fill_n(ranks, size, 0);
  if (size > 1) scratch.ranker.rank(scratch.ranker.context, scratch.candidates, {ranks, size});
  for (std::size_t next = 0; next < size; ++next) {
    std::size_t at = next;
    for (; at > 0 && ranks[places[at - 1]] < ranks[next]; --at) places[at] = places[at - 1];
    places[at] = next;
  }
}

}  // namespace gpualloc::detail
