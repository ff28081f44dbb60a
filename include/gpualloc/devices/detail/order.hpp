#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <gpualloc/devices/detail/score.hpp>
#include <gpualloc/devices/search.hpp>

namespace gpualloc::detail {

/// Sorts positions [first, last) of `scratch.order` into preference order, stably.
/// `added(device)` is what to count on top of a device's usage in its score.
///
/// Every sort key of a device is packed into one integer, its old place in the list lowest, so that no two are equal.
template <class Added>
void sort_by_preference(Scratch& scratch, Position first, Position last, const Preferences& preferences, Added added) {
  using Load = DevicePolicy::Load;
  using Numa = DevicePolicy::Numa;
  constexpr std::uint64_t rank_mask = most_devices - 1;
  const DevicePolicy& policy = preferences.devices;
  const std::size_t size = std::size_t{last} - first;
  if (size < 2) return;
  const bool numa_last = policy.numa == Numa::high_on_ties;
  const std::uint64_t numa_flip = policy.numa == Numa::low_first ? 0 : rank_mask;
  const std::uint64_t numa_mask = policy.numa == Numa::ignored ? 0 : rank_mask;
  const std::uint64_t index_mask = policy.high_index ? rank_mask : 0;

  Position* const order = scratch.order.data() + first;
  std::uint64_t* const keys = scratch.keys.data();
  std::uint64_t* const positions = keys + size;
  for (std::size_t at = 0; at < size; ++at) {
    const DeviceState& device = scratch.devices[order[at]];
    std::uint64_t load = 0;
    if (policy.load == Load::few_slots) {
      load = static_cast<std::uint32_t>(device.used.slots);
    } else if (policy.load != Load::ignored) {
      // A score is never negative, so its bits sort as it does.
      const auto bits =
          std::bit_cast<std::uint32_t>(load_score(device.used + added(device), device.total, preferences.weights));
      load = policy.load == Load::high_score ? ~bits : bits;
    }
    const std::uint64_t numa = (device.numa_rank ^ numa_flip) & numa_mask;
    const std::uint64_t head = numa_last ? (load << 10U) | numa : (numa << 32U) | load;
    keys[at] = (head << 20U) | ((~std::uint64_t{device.index_rank} & index_mask) << 10U) | at;
    positions[at] = order[at];
  }

  if (size > 16) {
    std::sort(keys, keys + size);
    for (std::size_t at = 0; at < size; ++at) order[at] = static_cast<Position>(positions[keys[at] & rank_mask]);
    return;
  }
  for (std::size_t at = 0; at < size; ++at) {  // Counting the smaller keys has no branch to mispredict.
    std::size_t place = 0;
    for (std::size_t other = 0; other < size; ++other) place += keys[other] < keys[at] ? 1 : 0;
    order[place] = static_cast<Position>(positions[at]);
  }
}

/// The same by a strategy's ranks, highest first, and among equals in register order. The devices that plainly lack
/// the room are not ranked, and come last.
template <class CandidateAt>
void sort_by_rank(Scratch& scratch, Position first, Position last, CandidateAt candidate_at) {
  std::vector<Pick>& candidates = scratch.candidates;
  candidates.clear();
  Position* const order = scratch.order.data() + first;
  std::size_t rest = std::size_t{last} - first;
  for (Position position = first; position < last; ++position) {
    const Pick one = candidate_at(position);
    const Amounts free = scratch.devices[position].free();
    if (free.memory >= one.share.memory && free.cores >= one.share.cores) {
      candidates.push_back(one);
    } else {
      order[--rest] = position;
    }
  }
  std::vector<double>& ranks = scratch.ranks;
  ranks.assign(candidates.size(), 0);
  if (candidates.size() > 1) scratch.ranker.rank(scratch.ranker.context, candidates, ranks);
  for (std::size_t next = 0; next < candidates.size(); ++next) {
    const double rank = ranks[next];
    std::size_t at = next;
    for (; at > 0 && ranks[at - 1] < rank; --at) {
      ranks[at] = ranks[at - 1];
      order[at] = order[at - 1];
    }
    ranks[at] = rank;
    order[at] = candidates[next].position;
  }
}

}  // namespace gpualloc::detail
