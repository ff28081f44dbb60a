#pragma once

#include <gpualloc/cluster/cluster.hpp>

namespace gpualloc::reports {

/// A `Cluster` that also follows TensorFusion's objects. Its answers judge that operator's workers and clients as
/// `GpuAllocator` would, and its usage has that operator's GPUs. It reserves none of them.
[[nodiscard]] GPUALLOC_DECL Cluster make_cluster(Config config);

}  // namespace gpualloc::reports

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/reports/impl/cluster.ipp>
#endif
