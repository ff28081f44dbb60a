#pragma once

#include <gpualloc/cluster/detail/state.hpp>
#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/detail/kinds.hpp>
#include <vector>

namespace gpualloc::detail {

/// Adds the backend of Dynamic Resource Allocation to the state. Returns its rows, which must follow that of Node.
GPUALLOC_DECL std::vector<FollowedKind> attach_dra(ClusterState& state);

}  // namespace gpualloc::detail
