#pragma once

#include <gpualloc/kube/stream.hpp>
#include <gpualloc/reports/detail/auditor.hpp>
#include <gpualloc/reports/problem.hpp>
#include <istream>
#include <string>
#include <utility>

namespace gpualloc::reports {

/// What is held twice, over-committed, left behind or unreadable in a listing. It reads Nodes, Pods,
/// ResourceQuotas, TensorFusion's GPUs, DPUServiceIPAMs and nv-ipam's pools. A kind that the listing has none of is
/// not taken to be gone. `now` is when the listing was made, by which a node lock's age is judged.
/// @throws Error if `objects` is not a complete listing, or an option is invalid.
inline Audit audit(const Json& objects, Config config, Time now, const AuditOptions& options = {}) {
  detail::Auditor auditor(std::move(config), options, now);
  detail::for_each_object(objects, [&](const Json& object, const std::string& kind) { auditor.add(object, kind); });
  return std::move(auditor).finish();
}

/// The same for a stream of JSON, which is never held whole.
inline Audit audit(std::istream& input, Config config, Time now, const AuditOptions& options = {}) {
  detail::Auditor auditor(std::move(config), options, now);
  detail::read_stream(input, {}, [&](const Json& object, const std::string& kind) { auditor.add(object, kind); });
  return std::move(auditor).finish();
}

}  // namespace gpualloc::reports
