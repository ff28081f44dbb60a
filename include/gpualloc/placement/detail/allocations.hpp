#pragma once

#include <algorithm>
#include <gpualloc/core/owner.hpp>
#include <gpualloc/placement/detail/fleet_node.hpp>

// What a fleet asks of an allocation that it is shown.
namespace gpualloc::detail {

/// Whether both are the same decision, whatever else a stored object has added to it.
inline bool same_grants(const Allocation& a, const Allocation& b) {
  const auto same = [](const Grant& x, const Grant& y) {
    const bool same_place = x.device == y.device && x.vendor == y.vendor && x.container == y.container;
    return same_place && x.share.amounts() == y.share.amounts() && x.share.parts == y.share.parts;
  };
  return a.node == b.node && std::ranges::equal(a.grants, b.grants, same);
}

/// Whether what a stored object shows takes the place of its owner's reservation.
inline bool ends_reservation(const Booking& reserved, const Allocation& shown, bool running) {
  if (same_grants(reserved.allocation, shown)) return true;
  // A running owner that shows no grants yet may still be about to get the reserved ones written.
  const bool awaits_grants = shown.grants.empty() && !reserved.charges.empty();
  return running && !awaits_grants;
}

/// @throws Error, naming the owner, if the allocation is malformed.
inline void require_well_formed(const Owner& owner, const Allocation& allocation) {
  try {
    if (allocation.node.empty()) throw Error({{}, "node"}, "\"\" is not a node name");
    if (allocation.grants.size() > most_grants) throw Error({{}, "grants"}, "there are more than 4096");
    require_amount(allocation.host.cpu, {{}, "cpu"});
    require_amount(allocation.host.memory, {{}, "memory"});
    for (const Grant& grant : allocation.grants) {
      require_amount(grant.share.slots, {{}, "grant slots"});
      require_amount(grant.share.memory, {{}, "grant memory"});
      require_amount(grant.share.cores, {{}, "grant cores"});
    }
  } catch (const Error& error) {
    throw Error({pod_label(owner), error.field()}, error.problem());
  }
}

}  // namespace gpualloc::detail
