#pragma once

#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/kube/stream.hpp>
#include <gpualloc/reports/problem.hpp>
#include <gpualloc/vendors/config.hpp>
#include <istream>

namespace gpualloc::reports {

/// What is held twice, over-committed, left behind or unreadable in a listing. It reads Nodes, Pods,
/// ResourceQuotas, TensorFusion's GPUs, DPUServiceIPAMs and nv-ipam's pools. A kind that the listing has none of is
/// not taken to be gone. `now` is when the listing was made, by which a node lock's age is judged.
/// @throws Error if `objects` is not a complete listing, or an option is invalid.
GPUALLOC_DECL Audit audit(const Json& objects, Config config, Time now, const AuditOptions& options = {});

/// The same for a stream of JSON, which is never held whole.
GPUALLOC_DECL Audit audit(std::istream& input, Config config, Time now, const AuditOptions& options = {});

}  // namespace gpualloc::reports

namespace gpualloc::detail {

/// The same for any reader of a listing.
GPUALLOC_DECL reports::Audit audit_listing(const ListingReader& read, Config config, Time now,
                                           const reports::AuditOptions& options);

}  // namespace gpualloc::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/reports/impl/audit.ipp>
#endif
