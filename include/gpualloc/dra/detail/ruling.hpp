#pragma once

#include <cstdint>
#include <gpualloc/dra/detail/objects.hpp>
#include <gpualloc/dra/verdict.hpp>
#include <memory>
#include <string>
#include <string_view>

namespace gpualloc::dra::detail {

/// Why claims are not allocated on a node.
enum class Cause : std::uint8_t {
  none,
  no_device,  // A request selects nothing here,
  too_few,    // or fewer devices than it wants,
  taint,      // or enough only with those that are tainted.
  in_use,
  capacity,
  counter,
  constraint,
  together,  // Each request could be served, but not all of them.
  incomplete_pool,
  invalid_pool,
  selector,
  missing_class,
  all_with_broken_pool,
  too_many_devices,
  unsupported,
  unreadable,  // The claims would fit, unless an object that could not be read is in the way.
  budget,
  elsewhere,  // A claim already has devices that the node does not reach.
  unusable,   // A claim is being deleted, or has all the consumers that it may.
};

constexpr std::string_view to_string(Cause cause) noexcept {
  switch (cause) {
    case Cause::none: return "";
    case Cause::no_device: return "no-device";
    case Cause::too_few: return "too-few";
    case Cause::taint: return "taint";
    case Cause::in_use: return "in-use";
    case Cause::capacity: return "capacity";
    case Cause::counter: return "counter";
    case Cause::constraint: return "constraint";
    case Cause::together: return "together";
    case Cause::incomplete_pool: return "incomplete-pool";
    case Cause::invalid_pool: return "invalid-pool";
    case Cause::selector: return "selector";
    case Cause::missing_class: return "missing-class";
    case Cause::all_with_broken_pool: return "all-with-broken-pool";
    case Cause::too_many_devices: return "too-many-devices";
    case Cause::unsupported: return "unsupported";
    case Cause::unreadable: return "unreadable";
    case Cause::budget: return "budget";
    case Cause::elsewhere: return "allocated-elsewhere";
    case Cause::unusable: return "unusable-claim";
  }
  return "unknown";
}

/// A verdict with no text.
struct Ruling {
  Outcome result{};
  Cause cause{};
  bool crowded = false;   // Some device that a request selects is in use, wholly or in part.
  std::uint32_t ask = 0;  // Which alternative the cause is about, or for the last two which claim.
  double score = 0;
  std::int64_t wanted = 0;  // The devices of that alternative, unless it is allocated.
  std::int64_t available = 0;
};

struct AskedClaim {
  std::string name{};
  std::string identity{};  // Different for each claim, and the source of its share ids.
  std::shared_ptr<const ClaimSpec> spec{};
  std::shared_ptr<const Allocation> allocation{};  // What it has already, if anything.
  std::string obstacle{};                          // Why the pod cannot use it on any node, if so.
};

/// `consumers` is how many the claim would have with the pod.
inline std::string obstacle_to(const Claim& claim, std::size_t consumers) {
  if (claim.meta.deleting) return printable(claim.title()) + " is being deleted";
  if (consumers <= most_consumers) return {};
  return concat(printable(claim.title()), " already has the limit of ", most_consumers, " consumers");
}

}  // namespace gpualloc::dra::detail
