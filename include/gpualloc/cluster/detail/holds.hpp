#pragma once

#include <gpualloc/cluster/room.hpp>
#include <gpualloc/devices/grant.hpp>
#include <gpualloc/kube/detail/selector.hpp>
#include <gpualloc/scheduling/detail/pod_info.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// The disruption budgets of a cluster, and the plans that are being carried out in it.
namespace gpualloc::detail {

struct DisruptionBudget {
  std::optional<ObjectSelector> pods{};  // Without a selector, it covers none.
  std::int64_t allowed = 0;

  /// The API server evicts nobody while the status is older than the spec. @throws Error if it is malformed.
  static DisruptionBudget read(const Cursor& root) {
    DisruptionBudget budget;
    if (const Cursor selector = root["spec"]["selector"]) budget.pods = ObjectSelector::of_labels(selector);
    if (root["status"]["observedGeneration"].integer(INT64_MAX) >= root["metadata"]["generation"].integer())
      budget.allowed = root["status"]["disruptionsAllowed"].integer(0, 0, INT32_MAX);
    return budget;
  }
};

struct HeldStep : RoomStep {
  /// The record of the pod that is moved.
  std::shared_ptr<const PodInfo> mover{};
  /// The reservation that stands in for the pod to come.
  std::optional<Owner> keeper{};
  Allocation room{};
  std::shared_ptr<const PodInfo> keeper_record{};
  std::optional<Owner> taker{};  // The pod that has been given the room.
  bool begun = false;            // Its eviction has been handed out.
  bool arrived = false;          // The pod that the room is for is bound, there or not.

  /// Whether the room is for that pod: the one to place, or a new pod of the controller of one that was evicted.
  [[nodiscard]] bool is_for(const kube::Pod& other) const {
    if (arrived || !keeper || other.meta.name.empty() || other.meta.ns != pod.ns()) return false;
    if (verb == Verb::place) return other.owner().is(pod);
    return begun && other.controller_uid == mover->origin->controller && !other.controller_kind.empty() &&
           !other.owner().is(pod);
  }
};

struct Hold {
  std::vector<HeldStep> steps{};
  Json pod{};
  Time deadline{};
  std::string failure{};  // Why it was abandoned.
};

/// A pod has been seen on a node for the first time.
inline void note_arrival(std::vector<Hold>& holds, const kube::Pod& pod) {
  for (Hold& hold : holds) {
    for (HeldStep& step : hold.steps) {
      if (!hold.failure.empty() || !step.is_for(pod) || (step.taker && !step.taker->is(pod.owner()))) continue;
      step.arrived = true;
      return;
    }
  }
}

}  // namespace gpualloc::detail
