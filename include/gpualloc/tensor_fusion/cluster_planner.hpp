#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// TensorFusionCluster: keeps one GPUPool for each entry of `spec.gpuPools`, and sums their capacity.
/// Option: `seed`, for the delay between checks.
GPUALLOC_DECL Planner cluster_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/cluster_planner.ipp>
#endif
