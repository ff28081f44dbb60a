#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// WorkloadProfile: checks the profile, its pool and the pods that name it. It writes nothing.
GPUALLOC_DECL Planner workload_profile_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/workload_profile_planner.ipp>
#endif
