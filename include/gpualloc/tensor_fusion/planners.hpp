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
#include <vector>

namespace gpualloc::tensor_fusion {

/// All twelve, with their default options.
inline std::vector<Planner> planners(const Keys& keys = Keys()) {
  return {cluster_planner(keys),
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
}

}  // namespace gpualloc::tensor_fusion
