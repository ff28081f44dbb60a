#pragma once

#include <gpualloc/tensor_fusion/cluster_planner.hpp>
#include <gpualloc/tensor_fusion/compaction_planner.hpp>
#include <gpualloc/tensor_fusion/connection_planner.hpp>
#include <gpualloc/tensor_fusion/gpu_node_planner.hpp>
#include <gpualloc/tensor_fusion/gpu_planner.hpp>
#include <gpualloc/tensor_fusion/node_class_planner.hpp>
#include <gpualloc/tensor_fusion/node_planner.hpp>
#include <gpualloc/tensor_fusion/pod_planner.hpp>
#include <gpualloc/tensor_fusion/pool_planner.hpp>
#include <gpualloc/tensor_fusion/scheduling_template_planner.hpp>
#include <gpualloc/tensor_fusion/workload_planner.hpp>
#include <gpualloc/tensor_fusion/workload_profile_planner.hpp>
#include <string>
#include <vector>

namespace gpualloc::tensor_fusion {

/// All twelve. Each gets those of the `options` that it has. @throws Error for one that none has, or a malformed one.
inline std::vector<Planner> planners(const Keys& keys = Keys(), const Json& options = {}) {
  std::vector<Planner> all{cluster_planner(keys),
                           node_planner(keys),
                           gpu_node_planner(keys),
                           gpu_planner(keys),
                           pool_planner(keys),
                           compaction_planner(keys),
                           workload_planner(keys),
                           connection_planner(keys),
                           pod_planner(keys),
                           node_class_planner(keys),
                           scheduling_template_planner(keys),
                           workload_profile_planner(keys)};
  for (const auto& [name, value] : detail::Cursor(options, {"TensorFusion options"}).members()) {
    Json one;
    one[std::string(name)] = value.json();
    bool known = false;
    for (Planner& planner : all) {
      if (!planner.options().contains(name)) continue;
      planner = planner.with_options(one);
      known = true;
    }
    if (!known) throw value.error("is an option of no planner");
  }
  return all;
}

}  // namespace gpualloc::tensor_fusion
