#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/dpf/keys.hpp>
#include <gpualloc/kube/planner.hpp>

namespace gpualloc::dpf {

/// DPUServiceIPAM: records each selected cluster's blocks in the status, and only then applies its nv-ipam pool.
/// Without a field for that record (`IpamPlan::recordable`), it serves one cluster with no quota, and otherwise fails.
/// A cluster whose DPUCluster is gone keeps its blocks until its pools are deleted, or the snapshot forgets it.
/// Options: `relocate`, as in `IpamOptions`, and `required_namespace`, as in `validate_ipam`.
GPUALLOC_DECL Planner ipam_planner();

}  // namespace gpualloc::dpf

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dpf/impl/ipam_planner.ipp>
#endif
