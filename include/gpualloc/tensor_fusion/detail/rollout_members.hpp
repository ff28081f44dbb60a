#pragma once

// What a rollout of each component counts: a pool's GPUNodes, its workloads or its client pods.

#include <gpualloc/tensor_fusion/detail/hypervisor.hpp>
#include <map>
#include <optional>
#include <string>
#include <utility>

namespace gpualloc::detail {

struct TfMembers {
  std::int64_t count = 0;
  std::map<std::pair<std::optional<Time>, ObjectName>, const Json*> outdated{};  // Oldest first, then by name.
  bool busy = false;  // One is still being updated, or cannot be.

  void add(const TfObject& member, bool is_outdated, bool is_busy) {
    ++count;
    if (is_outdated) outdated.emplace(std::pair(member.meta.created, name_of(member.json())), &member.json());
    busy = busy || is_busy;
  }
};

inline TfMembers tf_hypervisor_members(TfPass& pass, const TfHypervisors& wanted) {
  TfMembers members;
  const std::string in_pool = pass.keys.pool_prefix + pass.self.meta.name;
  for (const TfObject& gpu_node : pass.read(pass.observed.labelled("GPUNode", in_pool, "true"))) {
    if (gpu_node.meta.deleting) continue;
    const auto pod = tf_find_hypervisor(pass.observed, gpu_node, std::nullopt);
    const Json* node = pass.observed.find("Node", {"", tf_node_name(gpu_node.json())});
    TfHypervisors::Difference difference{.hash = true};
    if (pod && node != nullptr) difference = wanted.compare(*pod, gpu_node, TfObject(*node).meta, "");
    if (difference.mislabelled) pass.report("mislabelled", tf_mislabelled(*pod, pass.keys));
    members.add(gpu_node, difference.hash || difference.arguments,
                gpu_node.phase() == "Pending" || difference.mislabelled);
  }
  if (!members.outdated.empty()) std::ignore = wanted.block().required();
  return members;
}

/// A workload without a record of its hash is still to be adopted, or has its hash from an option.
inline TfMembers tf_worker_members(TfPass& pass, const TfVersion& version) {
  TfMembers members;
  const auto workloads = tf_with_field(pass.observed, "TensorFusionWorkload", "spec.poolName", pass.self.meta.name);
  for (const TfObject& workload : pass.read(workloads)) {
    if (workload.meta.deleting) continue;
    const std::string stored = workload["status"]["podTemplateHash"].text();
    const auto recorded = TfWorkloadVersion::recorded(workload, pass.keys);
    members.add(workload, recorded.hash == stored && recorded.pool != version.inputs, stored.empty());
  }
  return members;
}

inline TfMembers tf_client_members(TfPass& pass, const TfVersion& version) {
  TfMembers members;
  for (const TfObject& pod : pass.read(pass.observed.labelled("Pod", pass.keys.gpu_pool, pass.self.meta.name))) {
    if (pod.label_of(pass.keys.enabled) != "true") continue;
    const bool outdated = pod.label_of(pass.keys.pod_template_hash) != version.hash;
    const bool mislabelled = outdated && version.predates(pod.meta, pass.now);
    if (mislabelled) pass.report("mislabelled", tf_mislabelled(pod, pass.keys));
    members.add(pod, outdated, pod.meta.deleting || mislabelled);
  }
  return members;
}

}  // namespace gpualloc::detail
