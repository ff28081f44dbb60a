#pragma once

#include <cstdint>
#include <gpualloc/ip/range.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc {

/// An address space and how it is cut into blocks, one for each node. Set `block_size` or `prefix_size`.
template <IpFamily Family = AnyIp>
struct IpLayout {
  IpPrefix<Family> space{};

  /// **Subnet mode:** all nodes share the subnet and its gateway, and each gets this many addresses. Blocks start
  /// after the subnet's first address, and never include an IPv4 broadcast address.
  std::optional<std::int64_t> block_size{};
  std::optional<IpAddress<Family>> gateway{};

  /// **Network mode:** each node gets a prefix of this length, with its own gateway at `gateway_index`.
  std::optional<std::int64_t> prefix_size{};
  std::optional<std::int64_t> gateway_index{};
  /// Prefixes kept for nodes by name. They stay open in every cluster, since a node may join any.
  std::map<std::string, IpPrefix<Family>> static_prefixes{};

  /// Blocks for each cluster. Without it there can be only one cluster, which takes them all.
  std::optional<std::int64_t> quota{};
  /// Addresses that nobody may use. They may overlap and come in any order.
  std::vector<IpRange<Family>> excluded{};
};

}  // namespace gpualloc
