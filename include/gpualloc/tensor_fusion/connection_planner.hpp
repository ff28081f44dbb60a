#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// TensorFusionConnection: gives a client the running worker with the fewest connections, the first by name on a tie,
/// or a worker of its own if the workload has no `replicas`. Options: `pin_workers`, for a URL with the worker's host
/// port; `seed`, for index claims.
GPUALLOC_DECL Planner connection_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/connection_planner.ipp>
#endif
