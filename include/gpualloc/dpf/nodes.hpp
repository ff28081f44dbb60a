#pragma once

#include <cstdint>
#include <gpualloc/dpf/detail/nv_pool.hpp>
#include <gpualloc/ip/detail/free_blocks.hpp>
#include <gpualloc/kube/detail/selector.hpp>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc {
namespace dpf {

/// What nv-ipam gives the nodes of one cluster.
struct NodeAssignment {
  Json allocations = Json::array();              ///< The pool's `status.allocations`, by node name.
  std::map<std::string, IpRangeSet<>> usable{};  ///< For each of those nodes, the addresses that its pods can get.
  std::vector<std::string> unserved{};           ///< The matching nodes for which no block is left.
  std::string event{};  ///< The reason of the Event that each of those gets: `NoFreeRanges` or `NoFreePrefixes`.
};

}  // namespace dpf

namespace detail {

inline std::set<std::string> matching_nodes(const Cursor& selector, const Json& nodes) {
  const ObjectSelector matcher = ObjectSelector::of_nodes(selector);
  std::set<std::string> names;
  const bool selects_none = selector && selector["nodeSelectorTerms"].json().empty();
  for_each_object(nodes, [&](const Json& node, const std::string& kind) {
    if (node.is_string()) {
      if (!selects_none) names.insert(node.get<std::string>());
    } else if (kind.empty() || kind == "Node") {
      const std::string label = peek_label("node", node);
      const kube::Meta meta = read_meta(Cursor(node, {label}));
      if (meta.name.empty()) throw Error({label, "metadata.name"}, "is missing");
      if (!selector || matcher.matches(meta)) names.insert(meta.name);
    }
  });
  return names;
}

/// Whether exclusions of either kind cover a block. They need not cover its broadcast address.
inline bool is_covered(const NvPool& pool, IpRange<> block) {
  const IpRangeSet<> reserved = pool.reserved_in(block);
  if (pool.blocks.has_broadcasts()) --block.last.value;
  return (IpRangeSet<>{block} - reserved - pool.blocks.excluded()).empty();
}

/// The blocks that nv-ipam passes over. Only those at the ends of an excluded range need a closer look.
inline IpRangeSet<> closed_blocks(const NvPool& pool) {
  const Grid<AnyIp>& grid = pool.blocks.grid();
  IpRange<> hosts = grid.block_at(grid.extent().first);  // All blocks reserve the same offsets, so one tells.
  const IpRangeSet<> reserved = pool.reserved_in(hosts);
  if (pool.blocks.has_broadcasts()) --hosts.last.value;
  if (reserved.contains(hosts)) return IpRangeSet<>{grid.extent()};
  std::vector<IpRange<>> runs;
  std::optional<IpRange<>> examined;
  for (const IpRange<>& range : pool.blocks.excluded()) {
    const auto touched = grid.touching(range);
    if (!touched) continue;
    if (const auto run = grid.inside(range)) runs.push_back(*run);
    for (const IpRange<>& edge : {grid.block_at(touched->first), grid.block_at(touched->last)}) {
      if (std::exchange(examined, edge) != edge && is_covered(pool, edge)) runs.push_back(edge);
    }
  }
  if (const auto gateway = pool.layout.gateway; gateway && grid.block_size() == 1) runs.push_back({*gateway, *gateway});
  return IpRangeSet<>(runs);
}

/// The entries of the pool's status that stay, by node. A node with a static prefix gets that in any case.
inline std::map<std::string, IpRange<>> kept_entries(const NvPool& pool, const std::set<std::string>& nodes,
                                                     const IpRangeSet<>& barred) {
  std::map<std::string, IpRange<>> kept;
  std::map<IpRange<>, std::string> holders;
  for (const NvPool::Entry& entry : pool.entries) {
    if (!nodes.contains(entry.node) || kept.contains(entry.node)) continue;
    if (pool.layout.static_prefixes.contains(entry.node)) continue;
    if (!pool.is_block(entry.range) || barred.contains(entry.range)) continue;
    if (!pool.blocks.shared() && entry.gateway != pool.blocks.gateway_of(entry.range)) continue;
    if (const auto [first, added] = holders.emplace(entry.range, entry.node); added) {
      kept.emplace(entry.node, entry.range);
    } else if (!pool.blocks.shared()) {
      kept.erase(first->second);
    }
  }
  return kept;
}

inline Json entry_json(const NvPool& pool, const std::string& node, const IpRange<>& block) {
  Json entry = pool.blocks.shared() ? range_json(block) : Json();
  entry["nodeName"] = node;
  if (pool.blocks.shared()) return entry;
  entry["prefix"] = concat(to_string(block.first), '/', *pool.layout.prefix_size);
  if (const auto gateway = pool.gateway_of(node, block)) entry["gateway"] = to_string(*gateway);
  return entry;
}

}  // namespace detail

namespace dpf {

/// Each node's block and gateway, as nv-ipam will assign them from an IPPool or CIDRPool. Nodes keep the valid entries
/// of the pool's `status.allocations`; the others, by name, take the lowest open blocks.
/// `nodes` is a listing of Nodes, or of plain names, which are taken to match the pool's `nodeSelector`
/// unless that has no terms.
/// @throws Error for a malformed node or pool. nv-ipam takes every node's block away when its pool is invalid.
inline NodeAssignment assign_nodes(const Json& pool, const Json& nodes) {
  const auto read = detail::NvPool::read(pool);
  const auto names = detail::matching_nodes(detail::Cursor(pool, {read.label})["spec"]["nodeSelector"], nodes);
  const IpRangeSet<> barred = detail::closed_blocks(read) | read.blocks.statics();
  const auto kept = detail::kept_entries(read, names, barred);
  std::vector<IpRange<>> held;
  held.reserve(kept.size());
  for (const auto& [node, block] : kept) held.push_back(block);
  const IpRangeSet<> taken = barred | IpRangeSet<>(held);
  detail::FreeBlocks<AnyIp> free(read.blocks.grid(), taken.ranges());

  NodeAssignment out{.event = read.blocks.shared() ? "NoFreeRanges" : "NoFreePrefixes"};
  for (const std::string& node : names) {
    const auto& statics = read.layout.static_prefixes;
    if (!statics.contains(node) && !kept.contains(node) && free.empty()) {
      out.unserved.push_back(node);
      continue;
    }
    std::int64_t one = 1;
    const IpRange<> block = statics.contains(node) ? statics.at(node).range()
                            : kept.contains(node)  ? kept.at(node)
                                                   : free.take(one);
    out.allocations.push_back(detail::entry_json(read, node, block));
    out.usable.emplace(node, read.usable(block, read.gateway_of(node, block)));
  }
  return out;
}

}  // namespace dpf
}  // namespace gpualloc
