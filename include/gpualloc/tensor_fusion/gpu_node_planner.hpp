#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// GPUNode: a node's phase and capacity, from its hypervisor and its GPUs.
/// Options: `hypervisor_namespace`; `progressive_migration`, to taint a node while its GPUs are in use;
/// `isolation_policy`, `hypervisor_max_crash_count` and `wait_for_device_plugin`, for when a hypervisor is replaced.
GPUALLOC_DECL Planner gpu_node_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/gpu_node_planner.ipp>
#endif
