#pragma once

#include <algorithm>
#include <gpualloc/core/detail/interruption.hpp>
#include <gpualloc/dpf/selection.hpp>
#include <gpualloc/kube/detail/plan_builder.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/reports/plans.hpp>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc {
namespace detail {

/// Whether the plan deletes an object, lets one go, gives up a node, or frees a cluster's addresses.
inline bool takes_away(const Plan& plan, const Json& object) {
  return std::ranges::any_of(plan.actions, [&](const Action& action) {
    if (action.verb == Verb::remove || (action.verb == Verb::patch && is_deleting(object))) return true;
    const Json& labels = member_of(member_of(action.body, "metadata"), "labels");
    for (auto label = labels.begin(); label != labels.end(); ++label) {
      if (label.key().ends_with("/should-delete")) return true;
    }
    return member_of(action.body, "status").contains("dpuClusterAllocations") &&
           !std::ranges::includes(block_holders(action.body), block_holders(object));
  });
}

/// `observed`, with an empty listing for whatever the planners read and it lacks. Empty if it lacks nothing.
inline std::optional<Snapshot> assume_empty(const Snapshot& observed, const std::vector<const Planner*>& planners,
                                            reports::Plans& report) {
  std::vector<std::string> remote;
  if (observed.listed("DPUCluster")) {
    for (const Json* cluster : observed.list("DPUCluster")) remote.push_back(dpu_cluster_name(*cluster));
  }
  std::set<std::pair<std::string, std::string>> missing;  // Cluster and kind.
  for (const Planner* planner : planners) {
    for (const Watch& watch : planner->watches()) {
      for (const std::string& cluster : watch.remote ? remote : std::vector<std::string>(1)) {
        if (!observed.listed(qualified(watch), cluster)) missing.emplace(cluster, qualified(watch));
      }
    }
  }
  if (missing.empty()) return std::nullopt;
  Snapshot filled = observed;
  for (const auto& [cluster, with_group] : missing) {
    filled.sync(Json::array(), std::vector{with_group}, cluster);
    const std::string kind = with_group.substr(0, with_group.find('.'));
    std::vector<std::string>& list = cluster.empty() ? report.missing_kinds : report.missing_clusters;
    if (const std::string& name = cluster.empty() ? kind : cluster; list.empty() || list.back() != name)
      list.push_back(name);
  }
  return filled;
}

}  // namespace detail

namespace reports {

GPUALLOC_DECL Plans plan_all(const Snapshot& observed, const std::vector<Planner>& planners, Time now) {
  std::vector<const Planner*> busy;
  for (const Planner& planner : planners) {
    const std::string kind = detail::qualified(planner.watches().front());
    if (observed.listed(kind) && !observed.list(kind).empty()) busy.push_back(&planner);
  }
  Plans report;
  const std::optional<Snapshot> assumed = detail::assume_empty(observed, busy, report);
  for (const Planner* planner : busy) {
    for (const Json* object : observed.list(detail::qualified(planner->watches().front()))) {
      detail::interruption_point();
      Plan plan = planner->plan(*object, assumed ? *assumed : observed, now);
      if (assumed && detail::takes_away(plan, *object)) plan = planner->plan(*object, observed, now);
      report.objects.push_back({planner->name(), planner->kind(), detail::name_of(*object), std::move(plan)});
    }
  }
  return report;
}

}  // namespace reports
}  // namespace gpualloc
