#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/devices/node_state.hpp>
#include <span>
#include <vector>

namespace gpualloc::detail {

/// Which nodes differ only in their names and ids. It is worked out when first asked for, and holds until a node comes
/// or goes. Past a few hundred kinds of node, twins may go unnoticed.
class Twins {
 public:
  /// By rank: the rank of the node that stands for it and its twins.
  std::span<const std::uint32_t> of(std::span<NodeState* const> nodes) {
    for (auto rank = static_cast<std::uint32_t>(heads_.size()); rank < nodes.size(); ++rank)
      heads_.push_back(head_for(nodes, rank));
    return heads_;
  }

  /// The node of that rank has a new description.
  void follow_change(std::span<NodeState* const> nodes, std::uint32_t rank) {
    if (heads_.empty()) return;
    if (std::erase(kinds_, rank) > 0) {
      heads_[rank] = UINT32_MAX;
      const auto first_twin = std::find(heads_.begin(), heads_.end(), rank);
      const auto heir = static_cast<std::uint32_t>(first_twin - heads_.begin());
      std::replace(first_twin, heads_.end(), rank, heir);
      if (heir < heads_.size()) kinds_.push_back(heir);
    }
    heads_[rank] = head_for(nodes, rank);
  }

 private:
  static constexpr std::size_t most_kinds = 256;

  std::uint32_t head_for(std::span<NodeState* const> nodes, std::uint32_t rank) {
    for (const std::uint32_t head : kinds_) {
      if (alike(*nodes[rank], *nodes[head])) return head;
    }
    if (kinds_.size() < most_kinds) kinds_.push_back(rank);
    return rank;
  }

  static bool alike(const NodeState& a, const NodeState& b) {
    const auto same = [](const DeviceState& x, const DeviceState& y) {
      if (x.keys.model_key != y.keys.model_key || x.total != y.total) return false;
      Device renamed = *x.device;
      renamed.id = y.device->id;
      return renamed == *y.device;
    };
    return a.host() == b.host() && std::ranges::equal(a.devices(), b.devices(), same);
  }

  std::vector<std::uint32_t> heads_;
  std::vector<std::uint32_t> kinds_;  // The heads that a node is compared with.
};

}  // namespace gpualloc::detail
