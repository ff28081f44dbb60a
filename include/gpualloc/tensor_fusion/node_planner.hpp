#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// Node: keeps a GPUNode for each node that a pool selects. A node that several select stays in the pool that it is
/// in, or else joins the first by name.
GPUALLOC_DECL Planner node_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/node_planner.ipp>
#endif
