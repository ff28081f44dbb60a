#pragma once

#include <cstdint>
#include <gpualloc/dpf/detail/ip_json.hpp>
#include <gpualloc/dpf/keys.hpp>
#include <gpualloc/ip/detail/blocks.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/meta.hpp>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

inline bool is_pool(const TypeMeta& type) { return type.kind == "IPPool" || type.kind == "CIDRPool"; }

/// Calico, Antrea and Whereabouts have an IPPool too.
inline bool is_foreign_pool(const TypeMeta& type) { return is_pool(type) && !type.in(group_of(dpf::pool_api_version)); }

/// An IPPool or CIDRPool, as nv-ipam reads it.
struct NvPool {
  /// One of `status.allocations`.
  struct Entry {
    std::string node{};
    IpRange<> range{};
    std::optional<IpAddress<>> gateway{};
  };

  /// The first and last of some addresses, counted from the start of a block.
  using Offsets = std::pair<Uint128, Uint128>;

  std::string label;
  IpLayout<> layout;
  Blocks<AnyIp> blocks;
  std::vector<Entry> entries;
  std::map<std::string, IpAddress<>> static_gateways;  // By node. Such a gateway comes before `gatewayIndex`.
  std::vector<Offsets> reserved;                       // `perNodeExclusions`.

  /// @throws Error if the pool is malformed, or one that nv-ipam would reject.
  static NvPool read(const Json& pool) {
    const std::string kind = kind_of(pool);
    const std::string name = peek_label(kind.empty() ? "pool" : kind, pool);
    const Cursor root(pool, {name});
    if (kind != "IPPool" && kind != "CIDRPool") throw root["kind"].expected("IPPool or CIDRPool");
    if (is_foreign_pool(type_of(pool))) throw root["apiVersion"].expected("nv-ipam's");
    const bool shared = kind == "IPPool";
    std::vector<Entry> held;
    for (const Cursor& item : root["status"]["allocations"].items()) {
      held.push_back({item["nodeName"].required().text(),
                      shared ? read_range(item) : read_prefix(item["prefix"]).range(),
                      optional_address(item["gateway"])});
    }
    const IpLayout<> cut = read_layout(root["spec"].required(), shared);
    auto gateways = read_static_gateways(root["spec"]);
    Blocks<AnyIp> laid_out = lay_out(cut, root["spec"]);
    auto offsets = read_offsets(root["spec"]["perNodeExclusions"], laid_out.grid().block_size());
    return {name, cut, std::move(laid_out), std::move(held), std::move(gateways), std::move(offsets)};
  }

  /// The addresses that `perNodeExclusions` takes out of a block.
  [[nodiscard]] IpRangeSet<> reserved_in(const IpRange<>& block) const {
    std::vector<IpRange<>> ranges;
    ranges.reserve(reserved.size());
    for (const auto& [first, last] : reserved)
      ranges.push_back({{block.first.value + first}, {block.first.value + last}});
    return IpRangeSet<>(ranges);
  }

  /// The addresses of a block that pods can get.
  [[nodiscard]] IpRangeSet<> usable(const IpRange<>& block, const std::optional<IpAddress<>>& gateway) const {
    return blocks.usable(block, gateway) - reserved_in(block);
  }

  /// The addresses that an ordinary node may yet be given.
  [[nodiscard]] IpRangeSet<> open() const {
    return IpRangeSet<>{blocks.grid().extent()} - blocks.excluded() - blocks.statics();
  }

  [[nodiscard]] std::optional<IpAddress<>> gateway_of(const std::string& node, const IpRange<>& block) const {
    const auto own = static_gateways.find(node);
    const bool is_static = own != static_gateways.end() && block.contains(own->second);
    return is_static ? std::optional(own->second) : blocks.gateway_of(block);
  }

  [[nodiscard]] bool is_block(const IpRange<>& range) const noexcept {
    return blocks.contains(range) && blocks.grid().aligns(range) && blocks.grid().count(range) == 1;
  }

 private:
  static Blocks<AnyIp> lay_out(const IpLayout<>& cut, const Cursor& spec) {
    try {
      return Blocks<AnyIp>(cut);
    } catch (const Error& cause) {
      throw spec.error(cause.problem());
    }
  }

  static std::vector<Offsets> read_offsets(const Cursor& ranges, Uint128 block_size) {
    const auto offset = [&](const Cursor& index, Uint128 least) {
      const std::int64_t value = index.required().integer();
      if (value < 0 || static_cast<Uint128>(value) >= block_size) throw index.expected("an offset in a node's block");
      if (static_cast<Uint128>(value) < least) throw index.expected("startIndex or more");
      return static_cast<Uint128>(value);
    };
    std::vector<Offsets> offsets;
    for (const Cursor& item : ranges.items()) {
      const Uint128 first = offset(item["startIndex"], 0);
      offsets.emplace_back(first, offset(item["endIndex"], first));
    }
    return offsets;
  }

  static std::optional<IpAddress<>> optional_address(const Cursor& text) {
    return text.text().empty() ? std::nullopt : std::optional(read_address(text));
  }

  static std::map<std::string, IpAddress<>> read_static_gateways(const Cursor& spec) {
    std::map<std::string, IpAddress<>> gateways;
    for (const Cursor& item : spec["staticAllocations"].items()) {
      const auto gateway = optional_address(item["gateway"]);
      if (!gateway) continue;
      const IpPrefix<> prefix = read_prefix(item["prefix"]);
      if (gateway->is_ipv4() != prefix.address.is_ipv4() || !prefix.range().contains(*gateway))
        throw item["gateway"].expected("inside " + to_string(prefix));
      gateways.emplace(item["nodeName"].text(), *gateway);
    }
    return gateways;
  }

  static IpLayout<> read_layout(const Cursor& spec, bool shared) {
    IpLayout<> cut{.space = read_prefix(spec[shared ? "subnet" : "cidr"]), .excluded = read_ranges(spec["exclusions"])};
    if (shared) {
      cut.block_size = spec["perNodeBlockSize"].required().integer();
      cut.gateway = optional_address(spec["gateway"]);
      return cut;
    }
    cut.prefix_size = spec["perNodeNetworkPrefix"].required().integer();
    cut.gateway_index = read_optional(spec["gatewayIndex"]);
    for (const Cursor& item : spec["staticAllocations"].items()) {
      // A prefix without a node is only kept back. No node's name has a space.
      const std::string node = item["nodeName"].text();
      const IpPrefix<> prefix = read_prefix(item["prefix"]);
      if (!cut.static_prefixes.emplace(node.empty() ? "no node " + to_string(prefix) : node, prefix).second) {
        throw item.error("repeats an earlier entry");
      }
    }
    return cut;
  }
};

}  // namespace gpualloc::detail
