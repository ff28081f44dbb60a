#pragma once

#include <cstdint>
#include <gpualloc/cluster/capacity.hpp>
#include <gpualloc/cluster/detail/scenario.hpp>
#include <gpualloc/cluster/question.hpp>
#include <gpualloc/cluster/report.hpp>
#include <gpualloc/core/config.hpp>
#include <string>

// The steps of answering a question. They are declared apart, so that judging and reading manifests compile apart.
namespace gpualloc::detail {

struct FillLimits {
  std::int64_t in_all = INT64_MAX;
  /// Kubernetes is built for 110. This bounds the work on a node that states no limit, or a vast one.
  std::int64_t on_a_node = 1000;
  bool counts_doubtful = true;  // Whether to go on, for the message's sake, where only a doubt stops it.
};

/// The cluster without the nodes that the question leaves out. @throws Error if `without` names no node.
inline Scenario scenario_for(const ClusterState& state, const Question& question) {
  Scenario scenario(state);
  for (const std::string& name : question.without) {
    const auto rank = state.pods.rank_of(name);
    if (!rank) throw Error({"question", "without"}, quote(name) + " is not a node");
    scenario.close(*rank);
  }
  return scenario;
}

inline std::string without_label(const std::string& message, const kube::Pod& pod) {
  const std::string label = printable(pod.title()) + ": ";
  return message.starts_with(label) ? message.substr(label.size()) : message;
}

/// A pod whose devices alone are judged.
inline Subject bare_subject(const kube::Pod& pod, const ClusterState& state) {
  return {.pod = pod, .for_hami = pod.scheduler == state.hami.config().scheduler_name};
}

/// A Pod as its scheduler would see it. A copy is not tested against a quota, since filling counts that.
/// @throws Error if it is malformed.
GPUALLOC_DECL Subject subject_of(const ClusterState& state, const Json& pod, const Question& question,
                                 bool is_copy = false, const Companions& companions = {});

/// Judges the pod as if it held nothing. With `in_full`, the report also has its state, notes and nearest miss.
GPUALLOC_DECL Report report_on(Scenario scenario, Subject subject, Candidates among, bool in_full);

/// Fills the scenario with copies.
GPUALLOC_DECL Capacity fill_with(Scenario& scenario, Subject copy, Candidates among, const FillLimits& limits = {});

/// Of a Pod, or of the pod template of some manifests that fares worst.
GPUALLOC_DECL Subject worst_subject(const ClusterState& state, const Json& manifests, const Question& question);

/// Frees the room that a plan keeps for the pod, if one does. With `alone`, it also closes the other nodes.
GPUALLOC_DECL void open_held_room(Scenario& scenario, const kube::Pod& pod, bool alone);

/// Reserves that room for it. Empty if the pod is to be placed as any other.
GPUALLOC_DECL std::optional<Result<Allocation>> claim_held_room(ClusterState& state, const Subject& pod,
                                                                Candidates among, Time now);

/// Reserves the room of each held step that no pod has, and frees that of the others.
GPUALLOC_DECL void keep_held_room(ClusterState& state);

/// Adds the plans that were abandoned, and drops what only a held room over-commits.
GPUALLOC_DECL void account_for_holds(const ClusterState& state, std::vector<Finding>& findings);

/// The evictions of the held plans that have become due; with `all`, the outstanding ones too.
GPUALLOC_DECL std::vector<Action> follow_holds(ClusterState& state, Time now, bool all);

/// Where all the members would fit together, and the record of each; empty if no way is found.
using Seating = std::vector<std::pair<Allocation, std::shared_ptr<const PodInfo>>>;
GPUALLOC_DECL Seating seat_together(const ClusterState& state, std::vector<Subject> members, Candidates among);

}  // namespace gpualloc::detail
