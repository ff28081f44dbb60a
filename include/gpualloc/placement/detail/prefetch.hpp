#pragma once

#include <algorithm>
#include <cstddef>
#include <gpualloc/core/config.hpp>
#include <gpualloc/devices/node_state.hpp>
#include <span>

namespace gpualloc::detail {

/// Both are always inlined, because GCC drops a call to a function that only prefetches.
GPUALLOC_ALWAYS_INLINE inline void prefetch(const void* start, std::size_t size) noexcept {
  for (std::size_t at = 0; at < std::min<std::size_t>(size, 1024); at += 64) {
    GPUALLOC_PREFETCH(static_cast<const char*>(start) + at);
  }
}

/// For a walk over `nodes` that has come to `at`. Nodes lie all over memory, and waiting for each would take longer
/// than judging it.
GPUALLOC_ALWAYS_INLINE inline void prefetch_ahead(std::span<const NodeState* const> nodes, std::size_t at) noexcept {
  if (at + 8 >= nodes.size()) return;
  prefetch(nodes[at + 8], sizeof(NodeState));
  prefetch(nodes[at + 4]->devices().data(), nodes[at + 4]->devices().size_bytes());
}

}  // namespace gpualloc::detail
