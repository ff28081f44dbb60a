#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <gpualloc/core/ledger.hpp>
#include <gpualloc/devices/node_state.hpp>
#include <gpualloc/devices/quota.hpp>
#include <string>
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
  FleetNode* node = nullptr;
  Tenant* tenant = nullptr;  // Null if it has no grants.
  bool charged = false;      // False for a confirmed one while its owner has a newer reservation.
  bool additive = true;      // Whether it can be taken off its node without recounting the others.
  bool running = false;      // Its owner is on the node for good.
};
using FleetHolding = Ledger<Booking>::Holding;

/// A node of a fleet. It exists while it is listed or anything is held on it.
struct FleetNode : NodeState {
  using NodeState::NodeState;

  std::vector<FleetHolding*> holdings;
  boost::container::small_vector<NodeClass*, 1> classes;  // For each bank, while the node is in the index.
  std::uint32_t indexed_score = 0;                        // The bits of the score that it is filed under.
  std::uint32_t rank = 0;                                 // Its place among the listed nodes, by name.
  bool listed = false;
};

}  // namespace gpualloc::detail
