#pragma once

#include <atomic>
#include <cstdint>
#include <gpualloc/kube/json.hpp>
#include <string>

namespace extender {

struct Counters {
  std::atomic<std::uint64_t> filters, binds, failed_binds, listings, revoked_locks;
};

/// Prometheus' text format. `usage` is `Cluster::usage()`.
std::string exposition(const Counters& counters, bool serving, const gpualloc::Json& usage);

}  // namespace extender
