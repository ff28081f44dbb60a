#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// GPUPool: stamps its nodes, sums their capacity, rolls out its components, and buys more nodes.
/// Options: `provisioning`, the switch for buying; `instance_types`, the catalogue; `started_at`, when the host began
/// to watch; `seed`, for names and zones.
GPUALLOC_DECL Planner pool_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/pool_planner.ipp>
#endif
