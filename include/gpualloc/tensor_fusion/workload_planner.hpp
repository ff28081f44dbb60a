#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// TensorFusionWorkload: keeps `spec.replicas` workers, and counts them.
/// Options: `template_hash`, the host's own in place of ours; `hypervisor_port`; `seed`, for index claims. As in
/// v1.34.4: `pin_workers`, with `gpu_infos` and `node_port_range`, to take GPUs and a port here; `legacy_status`, for
/// that schema.
GPUALLOC_DECL Planner workload_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/workload_planner.ipp>
#endif
