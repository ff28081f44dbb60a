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
  /// Also makes kube-scheduler's basic checks: cordon, taints, node selector and required node affinity, CPU, memory,
  /// the number of pods, and host ports.
  bool scheduler_checks = false;
};

}  // namespace gpualloc
