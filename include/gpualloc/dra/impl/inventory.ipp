#pragma once

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <gpualloc/dra/detail/inventory.hpp>
#include <gpualloc/dra/keys.hpp>
#include <iterator>
#include <span>

namespace gpualloc::dra::detail {

inline void mix_in(std::size_t& hash, std::string_view text) { boost::hash_combine(hash, TextHash{}(text)); }
inline void mix_in(std::size_t& hash, Amount amount) { boost::hash_combine(hash, static_cast<std::uint64_t>(amount)); }

inline std::size_t hash_of(const Layout& layout) {
  std::size_t hash = TextHash{}(layout.driver);
  for (const QualifiedName& name : layout.attributes) mix_in(hash, name.id);
  for (const CounterName& name : layout.counters) mix_in(hash, name.set);
  for (const Device& device : layout.devices) {
    mix_in(hash, device.name);
    for (const Capacity& capacity : device.capacities) mix_in(hash, nanos_of(capacity.value));
    for (const Consumption& use : device.consumes) mix_in(hash, use.amount);
    for (const Taint& taint : device.taints) mix_in(hash, taint.key + taint.value);
  }
  return hash;
}

inline std::size_t hash_of(const Column& column) {
  std::size_t hash = boost::hash_range(column.of_device.begin(), column.of_device.end());
  for (const Attribute& value : column.values) mix_in(hash, value.text);
  return hash;
}

inline std::size_t hash_of(const CounterSets& sets) {
  std::size_t hash = 0;
  for (const std::string& name : sets.names) mix_in(hash, name);
  for (const Counter& counter : sets.counters) mix_in(hash, nanos_of(counter.value));
  return hash;
}

GPUALLOC_DECL Pool& Inventory::pool_named(const std::string& driver, const std::string& name) {
  const auto [at, added] = pools_.try_emplace({driver, name});
  if (added) std::tie(at->second.driver, at->second.name) = at->first;
  return at->second;
}

GPUALLOC_DECL void Inventory::put_node(const std::string& name, const TextMap& labels) {
  const auto [at, added] = nodes_.try_emplace(name);
  if (!added && at->second.labels == labels) return;
  if (added) in_order_.clear();
  at->second.name = name;
  at->second.labels = labels;
  if (has_slices()) to_look_from_.insert(name);
}

GPUALLOC_DECL void Inventory::erase_node(std::string_view name) {
  nodes_.erase(std::string(name));
  in_order_.clear();
}

GPUALLOC_DECL void Inventory::put(Slice slice) {
  erase_slice(slice.name);
  layouts_.intern(slice.devices.layout, hash_of(*slice.devices.layout));
  for (auto& column : slice.devices.columns) columns_.intern(column, hash_of(*column));
  if (slice.counter_sets) counter_sets_.intern(slice.counter_sets, hash_of(*slice.counter_sets));
  add(std::make_shared<const Slice>(std::move(slice)));
}

GPUALLOC_DECL void Inventory::add(const std::shared_ptr<const Slice>& slice) {
  Pool& pool = pool_named(slice->devices.layout->driver, slice->pool);
  pool.slices.emplace(slice->name, slice);
  pool_of_slice_.emplace(slice->name, &pool);
  to_arrange_.insert(&pool);
}

GPUALLOC_DECL std::shared_ptr<Inventory> Inventory::clone() const {
  auto copy = std::make_shared<Inventory>();
  copy->classes_ = classes_;
  copy->rules_ = rules_;
  copy->unread_ = unread_;
  copy->layouts_ = layouts_;
  copy->columns_ = columns_;
  copy->counter_sets_ = counter_sets_;
  for (const auto& [name, node] : nodes_) copy->put_node(name, node.labels);
  for (const auto& [name, pool] : pool_of_slice_) copy->add(pool->slices.at(name));
  for (const auto& [key, tenancy] : tenancies_) copy->hold(tenancy.claim, tenancy.allocation);
  return copy;
}

GPUALLOC_DECL void Inventory::erase_slice(std::string_view name) {
  const auto at = pool_of_slice_.find(name);
  if (at == pool_of_slice_.end()) return;
  at->second->slices.erase(at->first);
  to_arrange_.insert(at->second);
  pool_of_slice_.erase(at);
}

GPUALLOC_DECL void Inventory::put(DeviceClass device_class) {
  const std::string name = device_class.name;
  classes_.insert_or_assign(name, std::move(device_class));
}

GPUALLOC_DECL void Inventory::erase_class(std::string_view name) { classes_.erase(std::string(name)); }

GPUALLOC_DECL void Inventory::note_rule(const TaintRule& rule) {
  for (auto& [id, pool] : pools_) {
    if (rule.taint && (!rule.pool || *rule.pool == pool.name)) to_arrange_.insert(&pool);
  }
}

GPUALLOC_DECL void Inventory::put(TaintRule rule) {
  erase_rule(rule.name);
  note_rule(rule);
  const std::string name = rule.name;
  rules_.emplace(name, std::move(rule));
}

GPUALLOC_DECL void Inventory::erase_rule(std::string_view name) {
  const auto at = rules_.find(name);
  if (at == rules_.end()) return;
  note_rule(at->second);
  rules_.erase(at);
}

GPUALLOC_DECL void Inventory::hold(const Owner& claim, std::shared_ptr<const Allocation> allocation) {
  const Allocation* const key = allocation.get();
  const Tenancy& tenancy = tenancies_.emplace(key, Tenancy{claim, std::move(allocation)}).first->second;
  for (const Held& result : key->results) {
    if (result.admin) continue;
    Pool& pool = pool_named(result.driver, result.pool);
    pool.holds.push_back({&tenancy.claim, &result});
    to_count_.insert(&pool);
  }
}

GPUALLOC_DECL void Inventory::release(const Allocation& allocation) {
  for (const Held& result : allocation.results) {
    if (result.admin) continue;
    Pool& pool = pool_named(result.driver, result.pool);
    std::erase_if(pool.holds, [&](const Hold& hold) { return hold.result == &result; });
    to_count_.insert(&pool);
  }
  tenancies_.erase(&allocation);
}

inline std::span<const NodeSelection> node_selections(const Slice& slice) {
  return slice.nodes_of_devices.empty() ? std::span(&slice.nodes, 1) : std::span(slice.nodes_of_devices);
}

/// Enters a pool in the tables that lead from nodes to pools, or takes it out, and notes the nodes that this concerns.
GPUALLOC_DECL void Inventory::link(Pool& pool, bool linked) {
  if (!linked) selecting_pools_.erase(&pool);
  for (const Pool::Current& one : pool.current) {
    for (const NodeSelection& selection : node_selections(*one.slice)) {
      if (!selection.node.empty()) {
        to_look_from_.insert(selection.node);
        PoolSet& naming = pools_naming_[selection.node];
        if (linked) naming.insert(&pool);
        if (!linked) naming.erase(&pool);
        if (naming.empty()) pools_naming_.erase(selection.node);
        continue;
      }
      if (linked) selecting_pools_.insert(&pool);
      if (to_look_from_everywhere_) continue;
      to_look_from_everywhere_ = selection.all_nodes;
      for (const auto& [name, node] : nodes_) {
        if (selection.term && selection.reaches(name, node.labels)) to_look_from_.insert(name);
      }
    }
  }
}

inline bool repeats_a_name(const Pool& pool, const std::vector<Reach>& reaches) {
  if (pool.namesakes.empty()) return false;
  std::set<std::string_view> names;
  for (const Reach& reach : reaches) {
    for (const Device& device : reach.layout->devices) {
      if (!names.insert(device.name).second) return true;
    }
  }
  return false;
}

/// Empty if the node does not see the pool.
inline std::optional<std::vector<Reach>> reaches_into(const Pool& pool, const NodeView& node) {
  std::optional<std::vector<Reach>> reaches;
  for (std::uint32_t at = 0; at < pool.current.size(); ++at) {
    const Slice& slice = *pool.current[at].slice;
    const bool whole = slice.nodes.reaches(node.name, node.labels);
    DeviceSet devices = whole ? DeviceSet::first(slice.listed.size()) : DeviceSet();
    for (std::size_t device = 0; device < slice.nodes_of_devices.size(); ++device) {
      if (slice.nodes_of_devices[device].reaches(node.name, node.labels)) devices.add(device);
    }
    if (!reaches && (whole || devices.any())) reaches.emplace();
    if (!devices.any()) continue;
    const Layout* const layout = pool.current[at].layout.get();
    reaches->push_back({devices, &pool, layout, slice.devices.columns.data(), at, pool.unread != nullptr});
  }
  return reaches;
}

inline bool waits_for_binding(const Reach& reach) {
  return std::ranges::any_of(reach.layout->devices, [](const Device& one) { return !one.binding_conditions.empty(); });
}

GPUALLOC_DECL void Inventory::look_from(NodeView& node) const {
  node.malformed = node.incomplete = node.invalid = nullptr;
  node.reaches.clear();
  const PoolSet none;
  const auto naming = pools_naming_.find(node.name);
  std::vector<const Pool*> pools;
  std::ranges::set_union(naming == pools_naming_.end() ? none : naming->second, selecting_pools_,
                         std::back_inserter(pools), ById{});
  std::vector<Reach> last;
  for (const Pool* pool : pools) {
    const auto reaches = reaches_into(*pool, node);
    if (!reaches) continue;
    if (pool->unread != nullptr && pool->unread->malformed) {
      node.malformed = pool;
    } else if (!pool->incomplete.empty()) {
      node.incomplete = pool;
    } else if (!pool->invalid.empty() || repeats_a_name(*pool, *reaches)) {
      node.invalid = pool;
    } else if (std::ranges::any_of(*reaches, waits_for_binding)) {
      std::ranges::copy(*reaches, std::back_inserter(last));
    } else {
      std::ranges::copy(*reaches, std::back_inserter(node.reaches));
    }
  }
  std::ranges::copy(last, std::back_inserter(node.reaches));
}

GPUALLOC_DECL void Inventory::note_build(Pool& pool) {
  auto build = std::make_shared<Pool::Build>();
  std::size_t hash = 0;
  for (const Pool::Current& one : pool.current) {
    boost::hash_combine(hash, build->emplace_back(one.layout).get());
    boost::hash_combine(hash, build->emplace_back(one.slice->counter_sets).get());
  }
  builds_.intern(pool.build = std::move(build), hash);
}

GPUALLOC_DECL void Inventory::settle() {
  if (in_order_.empty()) {
    for (const auto& [name, node] : nodes_) in_order_.push_back(&node);
  }
  for (Pool* pool : std::exchange(to_arrange_, {})) {
    link(*pool, false);
    pool->arrange(rules_);
    note_build(*pool);
    link(*pool, true);
    to_count_.insert(pool);
  }
  if (std::exchange(to_look_from_everywhere_, false)) {
    for (const auto& [name, node] : nodes_) to_look_from_.insert(name);
  }
  for (const std::string& name : std::exchange(to_look_from_, {})) {
    if (const auto at = nodes_.find(name); at != nodes_.end()) look_from(at->second);
  }
  for (Pool* pool : std::exchange(to_count_, {})) {
    pool->count();
    if (pool->slices.empty() && pool->holds.empty()) pools_.erase({pool->driver, pool->name});
  }
}

GPUALLOC_DECL const DeviceClass* Inventory::class_serving(std::string_view resource) const {
  if (resource.starts_with(keys::class_resource_prefix)) {
    const auto at = classes_.find(resource.substr(keys::class_resource_prefix.size()));
    return at == classes_.end() ? nullptr : &at->second;
  }
  const DeviceClass* newest = nullptr;
  for (const auto& [name, one] : classes_) {
    if (one.extended_resource == resource && (newest == nullptr || one.created > newest->created)) newest = &one;
  }
  return newest;
}

}  // namespace gpualloc::dra::detail
