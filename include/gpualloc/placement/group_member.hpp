#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/core/owner.hpp>
#include <gpualloc/devices/workload.hpp>
#include <numeric>
#include <span>
#include <vector>

namespace gpualloc {

/// One pod of a group that is placed whole or not at all.
struct GroupMember {
  Owner owner;
  Workload workload;
};

namespace detail {

/// The order in which to place the members: by devices, then memory, then cores, and among equals by owner.
/// @throws Error if an owner is there twice.
inline std::vector<std::size_t> largest_first(std::span<const GroupMember> members) {
  std::vector<std::size_t> order(members.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::sort(order.begin(), order.end(),
            [&](std::size_t a, std::size_t b) { return members[a].owner < members[b].owner; });
  std::vector<std::array<std::int64_t, 4>> keys(members.size());
  for (std::size_t at = 0; at < order.size(); ++at) {
    const GroupMember& member = members[order[at]];
    if (at > 0 && member.owner.is(members[order[at - 1]].owner))
      throw Error({pod_label(member.owner)}, "is in the group twice");
    auto& [devices, memory, cores, by_owner] = keys[order[at]];
    for (const Ask& ask : member.workload.asks()) {
      devices -= ask.request.count;
      memory -= ask.request.memory_of(largest_amount);
      cores -= ask.request.cores;
    }
    by_owner = static_cast<std::int64_t>(at);
  }
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return keys[a] < keys[b]; });
  return order;
}

}  // namespace detail
}  // namespace gpualloc
