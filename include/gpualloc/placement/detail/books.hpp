#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <gpualloc/placement/detail/node_index.hpp>
#include <gpualloc/placement/detail/twins.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// A fleet's bookkeeping: the nodes, what is charged to each device and namespace, and the index that follows both.
/// Holdings name nodes and devices by text, so they may arrive before the node does and outlast it.
class Books {
 public:
  template <class Value>
  using ByText = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

  /// The listed nodes, by name. A node's *rank* is its place here.
  [[nodiscard]] std::span<NodeState* const> listed() const noexcept { return listed_; }

  /// Null if the node is not listed.
  [[nodiscard]] const FleetNode* find(std::string_view name) const {
    const auto at = nodes_.find(name);
    return at == nodes_.end() || !at->second.listed ? nullptr : &at->second;
  }
  [[nodiscard]] const ByText<FleetNode>& nodes() const noexcept { return nodes_; }

  /// Keeps the listed nodes' descriptions alive as they now are.
  [[nodiscard]] std::shared_ptr<const void> specs() const noexcept { return specs_; }

  /// Makes `FleetNode::rank`, `changed_at` and the index good. Searches call it first.
  NodeIndex& ranked() {
    if (!ranks_good_) {
      for (std::uint32_t rank = 0; rank < listed_.size(); ++rank) static_cast<FleetNode*>(listed_[rank])->rank = rank;
      ranked_at_ = ++changes_;
      changed_at_.assign(listed_.size(), ranked_at_);
      recent_.resize(std::bit_ceil(std::max<std::size_t>(512, listed_.size() / 2)));
      ranks_good_ = true;
    }
    return index_;
  }

  /// By rank: the value of `changes()` when each node last changed.
  [[nodiscard]] std::span<const std::uint64_t> changed_at() const noexcept { return changed_at_; }
  [[nodiscard]] std::uint64_t changes() const noexcept { return changes_; }

  /// The value of `changes()` when the ranks were last given.
  [[nodiscard]] std::uint64_t ranked_at() const noexcept { return ranked_at_; }

  /// Whether `rank_changed` knows all the changes after that one.
  [[nodiscard]] bool remembers_since(std::uint64_t change) const noexcept {
    return change >= ranked_at_ && changes_ - change <= recent_.size();
  }
  [[nodiscard]] std::uint32_t rank_changed(std::uint64_t change) const noexcept {
    return recent_[change & (recent_.size() - 1)];
  }

  /// By rank: a number below `listed().size()` that nodes share if they differ only in their names and ids.
  std::span<const std::uint32_t> twins() { return twins_.of(listed_); }

  void set_node(NodeSpec spec) {
    if (spec.name.empty()) throw Error({"node", "name"}, "\"\" is not a name");
    NodeState fresh(std::move(spec));
    FleetNode& node = open(fresh.name());
    if (node.listed && node.spec() == fresh.spec()) return;
    for (DeviceState& state : NodeAccess::states(fresh)) state.keys.model_key = model_key_of(*state.device);
    const std::ptrdiff_t place = place_of(node.name());
    if (!node.listed) {
      forget_ranks();
      listed_.insert(listed_.begin() + place, &node);
      Specs& specs = own_specs();
      specs.emplace(specs.begin() + place);
      node.listed = true;
    }
    index_.take_out(node);
    replace(node, std::move(fresh));
    own_specs()[static_cast<std::size_t>(place)] = NodeAccess::spec(node);
    index_.put_in_changed(node, listed_.size());
    twins_.follow_change(listed_, static_cast<std::uint32_t>(place));
    touch(node);
  }

  bool remove_node(std::string_view name) {
    const auto at = nodes_.find(name);
    if (at == nodes_.end() || !at->second.listed) return false;
    FleetNode& node = at->second;
    forget_ranks();
    const std::ptrdiff_t place = place_of(node.name());
    listed_.erase(listed_.begin() + place);
    Specs& specs = own_specs();
    specs.erase(specs.begin() + place);
    node.listed = false;
    replace(node, NodeState({.name = node.name()}));
    if (node.holdings.empty()) nodes_.erase(at);
    return true;
  }

  void set_quota(std::string_view ns, std::string_view vendor, const Quota& quota) {
    const auto tenant = tenants_.try_emplace(std::string(ns)).first;
    tenant->second.account(vendor).quota = quota;
    tidy(tenant);
  }

  /// The namespace's account with one vendor, or null if it has neither use nor limits.
  [[nodiscard]] const Tenant::Account* account(std::string_view ns, std::string_view vendor) const {
    const auto tenant = tenants_.find(ns);
    if (tenant == tenants_.end()) return nullptr;
    const auto& accounts = tenant->second.accounts;
    const auto is_vendors = [&](const Tenant::Account& one) { return one.vendor == vendor; };
    const auto at = std::find_if(accounts.begin(), accounts.end(), is_vendors);
    return at == accounts.end() ? nullptr : &*at;
  }

  /// Takes in a new holding, not yet charged. `node` saves looking it up.
  void enter(FleetHolding& holding, FleetNode* node = nullptr) {
    Booking& booking = holding.second.value;
    booking.owner = &holding.first;
    booking.node = node != nullptr ? node : &open(booking.allocation.node);
    booking.place = static_cast<std::uint32_t>(booking.node->holdings.size());
    booking.node->holdings.push_back(&holding);
    booking.charges = charges_of(booking.allocation.grants);
    NodeAccess::locate(*booking.node, booking.allocation, booking.charges);
    if (booking.charges.empty()) return;
    auto tenant = tenants_.find(holding.first.ns());
    if (tenant == tenants_.end()) tenant = tenants_.try_emplace(std::string(holding.first.ns())).first;
    booking.tenant = &tenant->second;
    ++booking.tenant->bookings;
  }

  /// Starts or stops counting a holding.
  void set_charged(Booking& booking, bool charged) {
    if (booking.charged == charged) return;
    booking.charged = charged;
    if (booking.attachment) listener_->on_charged(booking, charged);
    for (const Charge& one : booking.charges) {
      Amounts& used = booking.tenant->account(booking.allocation.grants[one.grant].vendor).used;
      used = charged ? used + one.amounts : used - one.amounts;
    }
    FleetNode& node = *booking.node;
    const bool indexed = node.listed && (!booking.charges.empty() || !booking.allocation.unreadable.empty());
    if (indexed) index_.take_out(node);
    if (charged) {
      booking.additive = NodeAccess::charge(node, booking.allocation, booking.charges);
    } else if (booking.additive) {
      NodeAccess::refund(node, booking.allocation, booking.charges);
    } else {
      recount(node);
    }
    if (indexed) index_.put_in(node);
    touch(node);
  }

  /// The listener must outlive the books.
  void set_listener(BookingListener& listener) noexcept { listener_ = &listener; }

  /// Replaces a booking's attachment. Requires a listener.
  void attach(Booking& booking, std::shared_ptr<const void> attachment) {
    if (booking.attachment == attachment) return;
    if (booking.charged && booking.attachment) listener_->on_charged(booking, false);
    booking.attachment = std::move(attachment);
    if (booking.charged && booking.attachment) listener_->on_charged(booking, true);
  }

  /// Lets go of a holding that is about to end.
  void leave(FleetHolding& holding) {
    Booking& booking = holding.second.value;
    set_charged(booking, false);
    std::vector<FleetHolding*>& others = booking.node->holdings;
    others.back()->second.value.place = booking.place;
    others[booking.place] = others.back();
    others.pop_back();
    if (!booking.node->listed && others.empty()) nodes_.erase(nodes_.find(booking.allocation.node));
    if (booking.tenant != nullptr && --booking.tenant->bookings == 0) tidy(tenants_.find(holding.first.ns()));
  }

  /// A copy of the node as it would be without what some owners hold.
  [[nodiscard]] static NodeState without(const FleetNode& node, std::span<const Owner> owners) {
    NodeState state = static_cast<const NodeState&>(node);
    NodeAccess::clear(state);
    for (const FleetHolding* holding : node.holdings) {
      const Booking& booking = holding->second.value;
      const bool leaves = std::ranges::any_of(owners, [&](const Owner& owner) { return holding->first.is(owner); });
      if (booking.charged && !leaves) NodeAccess::charge(state, booking.allocation, booking.charges);
    }
    return state;
  }

 private:
  using Specs = std::vector<std::shared_ptr<const NodeSpec>>;

  FleetNode& open(const std::string& name) {
    const auto at = nodes_.find(name);
    return at != nodes_.end() ? at->second : nodes_.try_emplace(name, NodeSpec{.name = name}).first->second;
  }

  /// From 1, in the order in which the models were first seen.
  std::uint32_t model_key_of(const Device& device) {
    const auto next = static_cast<std::uint32_t>(models_.size() + 1);
    return models_.try_emplace(concat(device.vendor, '\0', device.model), next).first->second;
  }

  [[nodiscard]] std::ptrdiff_t place_of(std::string_view name) const {
    const auto before = [&](const NodeState* node) { return node->name() < name; };
    return std::partition_point(listed_.begin(), listed_.end(), before) - listed_.begin();
  }

  /// Copied first if an explanation shares it.
  Specs& own_specs() {
    if (specs_.use_count() != 1)
      specs_ = specs_ == nullptr ? std::make_shared<Specs>() : std::make_shared<Specs>(*specs_);
    return *specs_;
  }

  void forget_ranks() {
    twins_ = {};
    if (std::exchange(ranks_good_, false)) index_.drop();
  }
  void touch(const FleetNode& node) noexcept {
    node.sound = {};
    if (!ranks_good_ || !node.listed) return;
    changed_at_[node.rank] = ++changes_;
    recent_[changes_ & (recent_.size() - 1)] = node.rank;
  }

  static void replace(FleetNode& node, NodeState fresh) {
    static_cast<NodeState&>(node) = std::move(fresh);
    node.sound = {};
    for (FleetHolding* holding : node.holdings) {
      Booking& booking = holding->second.value;
      NodeAccess::locate(node, booking.allocation, booking.charges);
    }
    recount(node);
  }

  static void recount(FleetNode& node) {
    NodeAccess::clear(node);
    for (FleetHolding* holding : node.holdings) {
      Booking& booking = holding->second.value;
      if (booking.charged) booking.additive = NodeAccess::charge(node, booking.allocation, booking.charges);
    }
  }

  void tidy(ByText<Tenant>::iterator tenant) {
    const auto unlimited = [](const Tenant::Account& one) { return one.quota == Quota{}; };
    const auto& accounts = tenant->second.accounts;
    if (tenant->second.bookings == 0 && std::all_of(accounts.begin(), accounts.end(), unlimited))
      tenants_.erase(tenant);
  }

  ByText<FleetNode> nodes_;
  std::vector<NodeState*> listed_;  // Each is a FleetNode.
  std::shared_ptr<Specs> specs_;    // By rank.
  ByText<Tenant> tenants_;
  ByText<std::uint32_t> models_;
  NodeIndex index_;
  BookingListener* listener_ = nullptr;
  std::vector<std::uint64_t> changed_at_;
  std::vector<std::uint32_t> recent_;  // A ring, whose size is a power of two.
  Twins twins_;
  std::uint64_t changes_ = 0;
  std::uint64_t ranked_at_ = 0;
  bool ranks_good_ = false;
};

}  // namespace gpualloc::detail
