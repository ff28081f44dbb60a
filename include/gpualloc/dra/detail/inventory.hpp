#pragma once

#include <boost/container/small_vector.hpp>
#include <gpualloc/core/config.hpp>
#include <gpualloc/dra/detail/interner.hpp>
#include <gpualloc/dra/detail/pool.hpp>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::dra::detail {

/// The devices of one slice that a node can use.
struct Reach {
  DeviceSet devices;
  const Pool* pool;
  const Layout* layout;
  const std::shared_ptr<const Column>* columns;
  std::uint32_t slice;  // A position in `pool->current`.
  bool unread;          // Its pool uses something that is not supported.

  [[nodiscard]] const Pool::Current& current() const { return pool->current[slice]; }
  [[nodiscard]] Place place(std::size_t device) const { return {slice, static_cast<std::uint32_t>(device)}; }
};

/// What one node sees.
struct NodeView {
  const Pool* malformed = nullptr;  // This and the next two are one such pool, which gives no devices, or null.
  const Pool* incomplete = nullptr;
  const Pool* invalid = nullptr;
  boost::container::small_vector<Reach, 1> reaches{};  // In Kubernetes' order.
  std::string name{};
  TextMap labels{};
};

/// Nodes, classes, slices and what claims hold of them. After any change, `settle` must come before a question.
class Inventory {
 public:
  using Nodes = std::map<std::string, NodeView, std::less<>>;
  using Classes = std::map<std::string, DeviceClass, std::less<>>;
  using PoolId = std::pair<std::string, std::string>;
  using Pools = std::map<PoolId, Pool>;

  Inventory() = default;
  Inventory(const Inventory&) = delete;  // Nodes point into pools. To change a copy, use an `Overlay`.
  Inventory& operator=(const Inventory&) = delete;

  /// An equal one that is not settled yet. Slices and allocations are shared.
  [[nodiscard]] GPUALLOC_DECL std::shared_ptr<Inventory> clone() const;

  GPUALLOC_DECL void put_node(const std::string& name, const TextMap& labels);
  GPUALLOC_DECL void put(Slice slice);
  GPUALLOC_DECL void put(DeviceClass device_class);
  GPUALLOC_DECL void put(TaintRule rule);
  GPUALLOC_DECL void erase_node(std::string_view name);
  GPUALLOC_DECL void erase_slice(std::string_view name);
  GPUALLOC_DECL void erase_class(std::string_view name);
  GPUALLOC_DECL void erase_rule(std::string_view name);

  GPUALLOC_DECL void hold(const Owner& claim, std::shared_ptr<const Allocation> allocation);
  GPUALLOC_DECL void release(const Allocation& allocation);

  /// Notes why a claim or a rule, which may take any device away, could not be read.
  void put_unread(const std::string& object, std::string why) { unread_[object] = std::move(why); }
  void erase_unread(const std::string& object) { unread_.erase(object); }

  /// Works out again the pools and nodes that have changed.
  GPUALLOC_DECL void settle();

  [[nodiscard]] const Nodes& nodes() const noexcept { return nodes_; }
  /// Visits the nodes by name. Little is read of each, so the time goes to waiting for memory unless that is asked
  /// ahead.
  template <class Visit>
  void each_node(Visit visit) const {
    constexpr std::size_t ahead = 6;
    for (std::size_t at = 0; at < in_order_.size(); ++at) {
      if (at + (2 * ahead) < in_order_.size()) {
        const NodeView& far = *in_order_[at + (2 * ahead)];
        GPUALLOC_PREFETCH(&far.reaches);
        GPUALLOC_PREFETCH(&far.name);
        for (const Reach& reach : in_order_[at + ahead]->reaches) {
          GPUALLOC_PREFETCH(reach.columns);
          GPUALLOC_PREFETCH(reach.columns + (reach.layout->attributes.size() / 2));
          GPUALLOC_PREFETCH(&reach.pool->usage);
          GPUALLOC_PREFETCH(&reach.pool->usage.counters_left);
        }
      }
      visit(*in_order_[at]);
    }
  }

  [[nodiscard]] const Classes& classes() const noexcept { return classes_; }
  [[nodiscard]] const Pools& pools() const noexcept { return pools_; }
  [[nodiscard]] bool has_slices() const noexcept { return !pool_of_slice_.empty(); }

  /// Why no device is sure to be free; empty if all was read.
  [[nodiscard]] std::string doubt() const { return unread_.empty() ? std::string() : unread_.begin()->second; }

  /// The class that serves an extended resource, or null.
  [[nodiscard]] GPUALLOC_DECL const DeviceClass* class_serving(std::string_view resource) const;

 private:
  struct ById {
    bool operator()(const Pool* a, const Pool* b) const {
      return std::tie(a->driver, a->name) < std::tie(b->driver, b->name);
    }
  };
  using PoolSet = std::set<Pool*, ById>;

  struct Tenancy {
    Owner claim;
    std::shared_ptr<const Allocation> allocation;
  };

  GPUALLOC_DECL void add(const std::shared_ptr<const Slice>& slice);
  GPUALLOC_DECL Pool& pool_named(const std::string& driver, const std::string& name);
  GPUALLOC_DECL void note_rule(const TaintRule& rule);
  GPUALLOC_DECL void note_build(Pool& pool);
  GPUALLOC_DECL void link(Pool& pool, bool linked);
  GPUALLOC_DECL void look_from(NodeView& node) const;

  Nodes nodes_;
  Classes classes_;
  Pools pools_;
  TaintRules rules_;
  std::unordered_map<const Allocation*, Tenancy> tenancies_;  // What the pools' holds point to.
  std::map<std::string, std::string> unread_;
  std::map<std::string, Pool*, std::less<>> pool_of_slice_;
  std::map<std::string, PoolSet, std::less<>> pools_naming_;  // By the name of a node, known or not.
  PoolSet selecting_pools_;                                   // Those that reach nodes without naming them.
  Interner<Layout> layouts_;
  Interner<Column> columns_;
  Interner<CounterSets> counter_sets_;
  Interner<Pool::Build> builds_;
  std::vector<const NodeView*> in_order_;  // Empty from a change of `nodes_` until it is settled.
  PoolSet to_arrange_;
  PoolSet to_count_;
  std::set<std::string, std::less<>> to_look_from_;
  bool to_look_from_everywhere_ = false;
};

/// What-if allocations over an inventory that does not change meanwhile. It copies only the pools that it touches.
class Overlay {
 public:
  [[nodiscard]] const Usage& usage_of(const Pool& pool) const {
    if (changed_.empty()) return pool.usage;
    const auto at = changed_.find(&pool);
    return at == changed_.end() ? pool.usage : at->second;
  }

  void take(const Inventory& inventory, const Held& result) {
    const auto at = inventory.pools().find({result.driver, result.pool});
    if (at == inventory.pools().end()) return;
    const Pool& pool = at->second;
    pool.charge(result, changed_.try_emplace(&pool, pool.usage).first->second);
  }

  /// Counts a pool anew, with only the claims that `stays` accepts. What was taken of it here is forgotten.
  template <class Stays>
  void recount(const Pool& pool, Stays stays) {
    Usage& usage = changed_[&pool] = pool.idle();
    for (const Hold& hold : pool.holds) {
      if (stays(*hold.claim)) pool.charge(*hold.result, usage);
    }
  }

 private:
  std::unordered_map<const Pool*, Usage> changed_;
};

}  // namespace gpualloc::dra::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/inventory.ipp>
#endif
