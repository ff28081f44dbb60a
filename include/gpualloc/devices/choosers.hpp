#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/devices/detail/linked_set.hpp>
#include <gpualloc/devices/search.hpp>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Sorts `picks` stably by the key that `keys` has for each.
inline void sort_by_keys(std::vector<Pick>& picks, const std::vector<std::pair<std::int64_t, std::size_t>>& keys) {
  std::vector<std::size_t> order(picks.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::sort(order.begin(), order.end(),
            [&](std::size_t a, std::size_t b) { return std::tie(keys[a], a) < std::tie(keys[b], b); });
  const std::vector<Pick> unsorted = picks;
  for (std::size_t at = 0; at < order.size(); ++at) picks[at] = unsorted[order[at]];
}

}  // namespace gpualloc::detail

/// The ways to choose a set of devices. Each returns whether the search now has all the picks that it wanted.
namespace gpualloc::choose {

/// The first `count` devices that pass, in preference order.
template <class List, class Policy>
bool first(Search<Policy>& search, std::int64_t count) {
  return search.template pick_first<List>(count);
}

template <class Policy>
bool first(Search<Policy>& search) {
  return first<typename Policy::Checks>(search, search.request().count);
}

/// The first of `candidates`, which have passed their checks one by one, as far as the quota holds them together.
inline bool in_order(SearchBase& search, std::span<const Pick> candidates, std::int64_t count) {
  for (const Pick& one : candidates) {
    if (const Checked over = search.test_quota(one.position, one.share)) {
      search.reject(one.position, *over);
      continue;
    }
    search.pick(one);
    if (search.picked() == count) return true;
  }
  return search.fall_short(count, search.picked());
}

/// Sorts candidates group by group, keeping preference order within each. `rank(group, size)` orders the groups, lowest
/// first; equal ones go by their best device.
template <class GroupOf, class Rank>
void sort_by_group(std::vector<Pick>& candidates, GroupOf group_of, Rank rank) {
  std::vector<std::pair<std::int64_t, std::size_t>> keys;  // For each: its group's rank and first member.
  std::vector<std::int32_t> groups;
  groups.reserve(candidates.size());
  keys.reserve(candidates.size());
  for (const Pick& one : candidates) groups.push_back(group_of(one));
  for (const std::int32_t group : groups) {
    const auto size = std::count(groups.begin(), groups.end(), group);
    const auto first_member = std::find(groups.begin(), groups.end(), group) - groups.begin();
    keys.emplace_back(rank(group, size), first_member);
  }
  detail::sort_by_keys(candidates, keys);
}

/// Takes devices from the largest groups first, if every device has a group; else in preference order.
template <class Policy>
bool largest_groups(Search<Policy>& search) {
  const std::int64_t count = search.request().count;
  const auto grouped = [](const DeviceState& state) { return state.device->group != Device::no_group; };
  if (count == 1 || !std::ranges::all_of(search.devices(), grouped)) return first(search);
  std::vector<Pick> eligible = search.eligible();
  const auto group_of = [&](const Pick& one) { return search.device(one.position).device->group; };
  const auto by_falling_size = [](std::int32_t, std::int64_t size) { return -size; };
  if (std::ssize(eligible) > count) sort_by_group(eligible, group_of, by_falling_size);
  return in_order(search, eligible, count);
}

/// Picks the candidates with exactly these indexes, in that order, if all are there and the quota holds them.
inline bool shape(SearchBase& search, std::span<const Pick> candidates, std::span<const std::int32_t> indexes) {
  for (const std::int32_t index : indexes) {
    const auto has_index = [&](const Pick& pick) { return search.device(pick.position).device->index == index; };
    const auto one = std::find_if(candidates.begin(), candidates.end(), has_index);
    if (one == candidates.end() || search.test_quota(one->position, one->share)) {
      search.discard_picks();
      return false;
    }
    search.pick(*one);
  }
  return true;
}

/// Narrows the search's picks to `count` by link quality. One device: the worst linked, which spares the others.
/// Several: the set with the highest sum of links over its pairs. That is exact while there are at most 200,000 sets,
/// as for any count of up to 20 devices; past that, it is the best of the sets grown greedily from the 32 best-linked
/// devices.
inline void keep_best_linked(SearchBase& search, std::int64_t count) {
  const std::vector<Pick> all(search.picks().begin(), search.picks().end());
  detail::Links links(all.size());
  for (std::size_t from = 0; from < all.size(); ++from) {
    for (std::size_t to = 0; to < all.size(); ++to) {
      if (from != to) links.at(from, to) = search.link(all[from].position, all[to].position);
    }
  }
  search.discard_picks();
  detail::LinkedSets& sets = search.scratch().linked_sets;
  for (const std::size_t at : sets.best(std::move(links), static_cast<std::size_t>(count))) search.pick(all[at]);
}

}  // namespace gpualloc::choose
