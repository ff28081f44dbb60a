#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/ledger.hpp>
#include <gpualloc/devices/node_state.hpp>
#include <gpualloc/devices/quota.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

struct FleetNode;
struct NodeClass;

/// A namespace's use of each vendor, and its limits.
struct Tenant {
  struct Account {
    std::string vendor;
    Quota quota{};
    Amounts used{};
  };
  std::vector<Account> accounts;
  std::size_t bookings = 0;

  Account& account(std::string_view vendor) {
    for (Account& one : accounts) {
      if (one.vendor == vendor) return one;
    }
    return accounts.emplace_back(Account{std::string(vendor)});
  }
};

/// An allocation, as the ledger holds it.
struct Booking {
  Allocation allocation;
  Charges charges{};
  const Owner* owner = nullptr;
  std::shared_ptr<const void> attachment{};  // What the fleet's `BookingListener` keeps with it.
  FleetNode* node = nullptr;
  Tenant* tenant = nullptr;  // Null if it has no grants.
  std::uint32_t place = 0;   // Among its node's holdings.
  bool charged = false;      // False for a confirmed one while its owner has a newer reservation.
  bool additive = true;      // Whether it can be taken off its node without recounting the others.
  bool running = false;      // Its owner is on the node for good.
};
using FleetHolding = Ledger<Booking>::Holding;

/// Keeps books of its own in step with a fleet's, so that a holding has one life cycle.
class BookingListener {
 public:
  virtual ~BookingListener() = default;
  /// A booking that has an attachment starts or stops counting.
  virtual void on_charged(const Booking& booking, bool charged) = 0;
};

/// A node of a fleet. It exists while it is listed or anything is held on it.
struct FleetNode : NodeState {
  using NodeState::NodeState;

  std::vector<FleetHolding*> holdings;
  boost::container::small_vector<NodeClass*, 1> classes;  // For each bank, while the node is in the index.
  std::uint32_t indexed_score = 0;                        // The bits of the score that it is filed under.
  std::uint32_t rank = 0;                                 // Its place among the listed nodes, by name.
  bool listed = false;

  /// What a search for findings has learnt since the node last changed, and need not look at again.
  struct Soundness {
    bool lists_all_held = false;
    bool fits_all_held = false;
  };
  mutable Soundness sound;
};

/// Adds a finding for each grant of the holding that is on a device that its node does not list.
inline void find_stale(const FleetHolding& holding, std::vector<Finding>& found) {
  const Booking& booking = holding.second.value;
  for (const Charge& charge : booking.charges) {
    if (charge.position >= 0 || !booking.charged) continue;
    const std::string node = "node " + printable(booking.allocation.node);
    const std::string device = quote(booking.allocation.grants[charge.grant].device);
    const char* const cause = booking.node->listed ? ", which does not list it" : ", which is not there";
    found.push_back(
        finding("stale", {pod_label(holding.first)}, concat("holds device ", device, " on ", node, cause), {node}));
  }
}

}  // namespace gpualloc::detail
