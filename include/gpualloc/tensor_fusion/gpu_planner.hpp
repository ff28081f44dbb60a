#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// GPU: marks a discovered GPU as TensorFusion's. With the option `pin_workers`, where no `GpuAllocator` runs, it also
/// keeps the GPU's pool label and what is available on it.
GPUALLOC_DECL Planner gpu_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/gpu_planner.ipp>
#endif
