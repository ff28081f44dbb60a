#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <gpualloc/placement/detail/fleet_node.hpp>
#include <gpualloc/placement/detail/sorted_blocks.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gpualloc::detail {

/// The nodes whose devices of one vendor are of the same kinds: model, mode and totals.
struct NodeClass {
  std::string vendor;
  std::vector<DeviceState> kinds;        // One idle device of each.
  std::shared_ptr<const NodeSpec> spec;  // Keeps their descriptions alive.
  LaneScale scale;
  std::string signature;
  std::array<SortedBlocks, 2> orders{};  // For binpack and for spread.
  std::size_t nodes = 0;                 // It goes with the last of them.
};

/// The listed nodes, class by class, in the order in which HAMi's node policies prefer them. It only prunes.
/// A key is the bits of a node's score, best lowest, above its rank by name. Each order is built when it is first
/// used, and a new or removed node, which shifts the ranks, drops both.
class NodeIndex {
 public:
  using Key = SortedBlocks::Key;

  static std::uint32_t rank_of(Key key) noexcept { return static_cast<std::uint32_t>(key); }

  [[nodiscard]] std::span<const std::unique_ptr<NodeClass>> classes() const noexcept { return classes_; }

  void drop() {
    built_ = {};
    classes_.clear();
    by_signature_.clear();
    forget_ids();
  }

  void build(std::span<NodeState* const> nodes, bool spread) {
    if (built_[spread ? 1 : 0]) return;
    const bool first = !any_built();
    for (NodeState* state : nodes) {
      auto& node = static_cast<FleetNode&>(*state);
      if (first) classify(node);
      file(node, {!spread, spread});
    }
    built_[spread ? 1 : 0] = true;
  }

  /// Around every change of a listed node.
  void take_out(FleetNode& node) {
    for (std::size_t order = 0; order < 2; ++order) {
      if (!built_[order]) continue;
      for (NodeClass* own : node.classes) own->orders[order].erase(key_of(node, order));
    }
  }
  void put_in(FleetNode& node) {
    if (any_built()) file(node, built_);
  }

  /// In place of `put_in`, if its devices have changed. Their old ids stay, until there have been as many such changes
  /// as there are `listed` nodes.
  void put_in_changed(FleetNode& node, std::size_t listed) {
    if (++id_changes_ > listed) forget_ids();
    if (!by_id_.empty()) note_ids(node, node.rank);
    if (!any_built()) return;
    const auto former = node.classes;
    classify(node);
    file(node, built_);
    for (NodeClass* own : former) {
      if (--own->nodes > 0) continue;
      by_signature_.erase(own->signature);
      std::erase_if(classes_, [&](const std::unique_ptr<NodeClass>& one) { return one.get() == own; });
    }
  }

  /// The ranks of the nodes that may have a device with one of these ids, ascending.
  std::vector<std::uint32_t> nodes_with(std::span<NodeState* const> nodes, const std::vector<std::string>& ids) {
    if (by_id_.empty()) {
      for (std::uint32_t rank = 0; rank < nodes.size(); ++rank) note_ids(*nodes[rank], rank);
    }
    std::vector<std::uint32_t> ranks;
    for (const std::string& id : ids) {
      for (auto [at, last] = by_id_.equal_range(TextHash{}(id)); at != last; ++at) ranks.push_back(at->second);
    }
    std::sort(ranks.begin(), ranks.end());
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    return ranks;
  }

 private:
  [[nodiscard]] bool any_built() const noexcept { return built_[0] || built_[1]; }

  void forget_ids() {
    if (!by_id_.empty()) by_id_ = {};
    id_changes_ = 0;
  }
  void note_ids(const NodeState& node, std::uint32_t rank) {
    for (const DeviceState& state : node.devices()) {
      const std::size_t hash = TextHash{}(state.device->id);
      const auto known = by_id_.find(hash);
      if (known == by_id_.end() || known->second != rank) by_id_.emplace(hash, rank);
    }
  }

  static Key key_of(const FleetNode& node, std::size_t order) noexcept {
    const std::uint32_t best_lowest = order == 0 ? ~node.indexed_score : node.indexed_score;
    return (Key{best_lowest} << 32U) | node.rank;
  }

  static void file(FleetNode& node, std::array<bool, 2> orders) {
    node.indexed_score = std::bit_cast<std::uint32_t>(node.score());
    const std::span<const Bank> banks = NodeAccess::banks(node);
    for (std::size_t at = 0; at < banks.size(); ++at) {
      NodeClass& own = *node.classes[at];
      const Lanes lanes = own.scale.free(devices_in(node, banks[at]));
      for (std::size_t order = 0; order < 2; ++order) {
        if (orders[order]) own.orders[order].insert(key_of(node, order), lanes);
      }
    }
  }

  static std::vector<DeviceState> kinds_among(std::span<const DeviceState> devices) {
    std::vector<DeviceState> kinds;
    for (const DeviceState& state : devices) {
      const auto alike = [&](const DeviceState& kind) {
        return kind.keys.model_key == state.keys.model_key && kind.total == state.total &&
               kind.partitioned == state.partitioned && kind.device->mode == state.device->mode;
      };
      if (std::any_of(kinds.begin(), kinds.end(), alike)) continue;
      kinds.push_back({.total = state.total,
                       .device = state.device,
                       .keys = {.model_key = state.keys.model_key},
                       .partitioned = state.partitioned});
    }
    return kinds;
  }

  /// Equal exactly for the nodes of one class.
  static std::string signature_of(const std::string& vendor, const std::vector<DeviceState>& kinds) {
    std::string signature = concat(vendor.size(), ':', vendor);
    for (const DeviceState& kind : kinds) {
      const Amounts& total = kind.total;
      const std::string& mode = kind.device->mode;
      signature += concat(kind.keys.model_key, ',', total.slots, ',', total.memory, ',', total.cores,
                          kind.partitioned ? 'p' : 'w', mode.size(), ':', mode);
    }
    return signature;
  }

  void classify(FleetNode& node) {
    node.classes.clear();
    for (const Bank& bank : NodeAccess::banks(node)) {
      std::vector<DeviceState> kinds = kinds_among(devices_in(node, bank));
      const std::string signature = signature_of(bank.vendor, kinds);
      NodeClass*& own = by_signature_[signature];
      if (own == nullptr) {
        const LaneScale scale(kinds);
        NodeClass made{bank.vendor, std::move(kinds), NodeAccess::spec(node), scale, signature};
        classes_.push_back(std::make_unique<NodeClass>(std::move(made)));
        own = classes_.back().get();
      }
      ++own->nodes;
      node.classes.push_back(own);
    }
  }

  std::vector<std::unique_ptr<NodeClass>> classes_;
  std::unordered_map<std::string, NodeClass*> by_signature_;
  std::unordered_multimap<std::size_t, std::uint32_t> by_id_;  // A hash of each device's id. Built when first used.
  std::size_t id_changes_ = 0;
  std::array<bool, 2> built_{};
};

}  // namespace gpualloc::detail
