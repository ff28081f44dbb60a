#pragma once

#include <gpualloc/cluster/detail/node_table.hpp>
#include <gpualloc/cluster/detail/port_table.hpp>
#include <gpualloc/cluster/detail/quota_table.hpp>
#include <memory>

namespace gpualloc::detail {

class Store;

/// All that a `Cluster` knows of the objects.
struct ClusterState {
  std::shared_ptr<const VendorSet> vendors;
  const Store* store = nullptr;  ///< Which objects exist, and which kinds were shown.
  Fleet fleet{};
  NodeTable nodes{};
  QuotaTable quotas{};
  PortTable ports{};
};

}  // namespace gpualloc::detail
