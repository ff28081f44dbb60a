#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/hami.hpp>
#include <gpualloc/cluster/placement.hpp>
#include <gpualloc/vendors/stray_lock.hpp>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// Has the first write of a bind name the pod on the node, unless HAMi's lock does.
inline void add_fence(Binding& writes, const kube::Pod& pod, const Hami& backend) {
  const HamiNode* node = backend.nodes.find(writes.placement.node);
  if (node == nullptr || writes.placement.grants.empty()) return;
  const std::vector<std::string> locks = backend.vendors->lock_keys(asks_of(pod, *backend.vendors), node->made_up);
  if (std::ranges::count(locks, hami::lock_key) > 0) return;
  if (!writes.lock) writes.lock = patch_node(node->meta, Json::object(), "fence the node for " + pod.title());
  writes.lock->body["metadata"]["annotations"][std::string(hami::fence_key)] = concat(pod.meta.ns, '/', pod.meta.name);
}

}  // namespace gpualloc::detail
