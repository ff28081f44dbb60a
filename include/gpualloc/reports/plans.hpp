#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <string>
#include <vector>

namespace gpualloc::reports {

struct ObjectPlan {
  std::string planner{};
  std::string kind{};
  ObjectName name{};
  Plan plan{};
};

struct Plans {
  std::vector<ObjectPlan> objects{};  ///< In the planners' order, then by namespace and name.
  /// What those planners read and the snapshot has no listing of, sorted.
  std::vector<std::string> missing_kinds{};
  std::vector<std::string> missing_clusters{};
};

/// The next pass of each planner for each of its objects, for a person to read.
///
/// A dump cannot show that a kind has no objects. So a kind or a DPU cluster that is not listed is taken to be empty,
/// unless a plan would then delete or free something: that object is planned on what is listed, and fails if it needs
/// more. A controller should call `Planner::plan`, which assumes nothing.
GPUALLOC_DECL Plans plan_all(const Snapshot& observed, const std::vector<Planner>& planners, Time now);

}  // namespace gpualloc::reports

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/reports/impl/plans.ipp>
#endif
