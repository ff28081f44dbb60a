#pragma once

#include <gpualloc/dpf/detail/ip_json.hpp>
#include <gpualloc/ip/detail/blocks.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/meta.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// An IPPool or CIDRPool, as nv-ipam reads it.
struct NvPool {
  /// One of `status.allocations`.
  struct Entry {
    std::string node{};
    IpRange<> range{};
    std::optional<IpAddress<>> gateway{};
  };

  std::string label;
  IpLayout<> layout;
  Blocks<AnyIp> blocks;
  std::vector<Entry> entries;

  /// @throws Error if the pool is malformed, or one that nv-ipam would reject.
  static NvPool read(const Json& pool) {
    const std::string kind = kind_of(pool);
    const std::string name = peek_label(kind.empty() ? "pool" : kind, pool);
    const Cursor root(pool, {name});
    if (kind != "IPPool" && kind != "CIDRPool") throw root["kind"].expected("IPPool or CIDRPool");
    const bool shared = kind == "IPPool";
    std::vector<Entry> held;
    for (const Cursor& item : root["status"]["allocations"].items()) {
      held.push_back({item["nodeName"].required().text(),
                      shared ? read_range(item) : read_prefix(item["prefix"]).range(),
                      optional_address(item["gateway"])});
    }
    const IpLayout<> cut = read_layout(root["spec"].required(), shared);
    try {
      return {name, cut, Blocks<AnyIp>(cut), std::move(held)};
    } catch (const Error& cause) {
      throw root["spec"].error(cause.problem());
    }
  }

  /// The addresses that an ordinary node may yet be given.
  [[nodiscard]] IpRangeSet<> open() const {
    return IpRangeSet<>{blocks.grid().extent()} - blocks.excluded() - blocks.statics();
  }

  [[nodiscard]] bool is_block(const IpRange<>& range) const noexcept {
    return blocks.contains(range) && blocks.grid().aligns(range) && blocks.grid().count(range) == 1;
  }

 private:
  static std::optional<IpAddress<>> optional_address(const Cursor& text) {
    return text.text().empty() ? std::nullopt : std::optional(read_address(text));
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
