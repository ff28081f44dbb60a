#pragma once

#include <atomic>
#include <cstdint>
#include <gpualloc/kube/json.hpp>
#include <map>
#include <string>
#include <vector>

namespace extender {

struct Counters {
  std::atomic<std::uint64_t> filters, binds, failed_binds, listings, revoked_locks, evictions;
};

/// What HAMi's metrics show of the objects, and no allocator needs.
class Sightings {
 public:
  /// Forgets all of a kind, before its listing.
  void clear(const std::string& kind);
  void see(const std::string& kind, const gpualloc::Json& object, bool exists);

  /// Those that have a ResourceQuota.
  [[nodiscard]] std::vector<std::string> namespaces() const;
  /// The MIG instances that a device plugin has made, each with its `node`.
  [[nodiscard]] gpualloc::Json instances() const;

 private:
  std::map<std::string, std::string> quotas_;        // The namespace of each, by UID.
  std::map<std::string, gpualloc::Json> instances_;  // By their pod's UID.
};

/// Prometheus' text format. `usage` is `Cluster::usage()`.
std::string exposition(const Counters& counters, bool serving, const gpualloc::Json& usage);

/// The same for the metrics of HAMi 2.10's scheduler. `quotas` is `Allocator::quotas()`.
std::string hami_exposition(const gpualloc::Json& usage, const gpualloc::Json& quotas, const gpualloc::Json& instances);

}  // namespace extender
