#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// GPUPoolCompaction: once a period, gives up the idle nodes that a pool can spare, in the order of their names.
/// `status.lastCompactionTime` is its only memory.
GPUALLOC_DECL Planner compaction_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/compaction_planner.ipp>
#endif
