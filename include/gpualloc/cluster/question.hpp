#pragma once

#include <gpualloc/placement/fleet.hpp>
#include <string>
#include <vector>

namespace gpualloc {

/// How `Cluster::explain` and `Cluster::capacity` take a pod.
struct Question {
  Candidates nodes{};
  std::vector<std::string> without{};  ///< Nodes to leave out. Their pods are not moved elsewhere.
  /// Admits the pod first, as for a manifest. A workload's template always is; a stored pod never.
  bool admit = false;
  /// Also applies all of kube-scheduler's filters, which count plain device plugins' resources; and to a pod that is
  /// not stored yet, the API server's defaults, validation and quotas.
  bool scheduler_checks = false;
};

}  // namespace gpualloc
