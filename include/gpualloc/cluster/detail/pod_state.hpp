#pragma once

#include <gpualloc/cluster/detail/backends/hami/notes.hpp>
#include <gpualloc/cluster/detail/state.hpp>
#include <optional>
#include <string>
#include <vector>

// How far a stored pod has got.
namespace gpualloc::detail {

/// Why a pod is not placed again, whatever is free: `not_held` for one that has finished or is gone, and
/// `already_bound`. The message does not name the pod.
inline std::optional<Refusal> settled(const kube::Pod& pod, bool stored, const ClusterState& state) {
  if (pod.stopped()) return Refusal{Reason::not_held, "has finished, and is not placed again"};
  if (stored && !pod.node_name.empty()) {
    return Refusal{Reason::already_bound,
                   concat("is already bound to ", printable(pod.node_name), ", and is not placed again")};
  }
  if (!pod.meta.uid.empty() && !pod.meta.name.empty() && state.store->versions("Pod").is_gone(pod.owner()))
    return Refusal{Reason::not_held, "has been deleted, and is not placed again"};
  return std::nullopt;
}

/// Whether the API server has stamped it.
inline bool is_stamped(const kube::Pod& pod) noexcept {
  return !pod.meta.name.empty() && !pod.meta.uid.empty() && pod.meta.created;
}

/// The kubelet fails a pod that it cannot admit, and one that it evicts, with a reason of the pod's own.
inline std::vector<Note> state_of_finished(const Subject& subject, const Scheduling& scheduling, const Hami& backend) {
  std::vector<Note> notes{{"finished", concat("it has ", lower(subject.pod.phase), ", and holds nothing")}};
  const Cursor status = subject.root()["status"];
  const std::string reason = status["reason"].text();
  if (subject.pod.phase != "Failed" || reason.empty()) return notes;
  const std::string said = concat(printable(reason), ": ", printable(status["message"].text(), 2000));
  const bool rejected = reason.starts_with("OutOf") || reason.ends_with("Error") || reason.starts_with("Node") ||
                        contains(said, "rejected");
  notes.push_back(rejected ? Note{"rejected", "the kubelet refused it with " + said} : Note{"failed", said});
  if (rejected) note_webhook(subject.pod, scheduling, backend, notes);
  return notes;
}

/// All but the locks, which depend on where it would go.
inline std::vector<Note> state_of(const Subject& subject, const ClusterState& state) {
  const kube::Pod& pod = subject.pod;
  const Scheduling scheduling = Scheduling::read(subject.root());
  if (pod.stopped()) return state_of_finished(subject, scheduling, state.hami);
  const Allocation* held = state.fleet.allocation(pod.owner(), Stage::confirmed);
  const std::string grants = grants_text(held);
  std::vector<Note> notes;
  if (!pod.node_name.empty()) {
    notes.push_back({"bound", concat("it is ", pod.phase.empty() ? "bound" : printable(pod.phase), " on node ",
                                     printable(pod.node_name), grants.empty() ? "" : ", and holds ", grants)});
    const auto rank = state.pods.rank_of(pod.node_name);
    if (rank && state.pods.listed()[*rank]->known().down) notes.push_back({"node-down", "its node is down"});
  } else if (!grants.empty()) {
    notes.push_back({"reserved", concat("it is not bound, but holds ", grants, " on node ", printable(held->node))});
  } else if (!pod.nominated_node.empty()) {
    notes.push_back(
        {"nominated", "it waits for the pods that it preempted to leave node " + printable(pod.nominated_node)});
  }
  if (pod.meta.deleting)
    notes.push_back({"terminating", "it is being deleted, and keeps what it holds until it is gone"});
  if (!scheduling.gates.empty()) {
    notes.push_back({"gated", concat("no scheduler looks at it until these scheduling gates are removed: ",
                                     printable(join(scheduling.gates, ", ")))});
  } else if (pod.node_name.empty() && !scheduling.refusal.empty()) {
    notes.push_back({"unschedulable", concat("the scheduler has refused it", since(scheduling.since), ": ",
                                             printable(scheduling.refusal, 2000))});
  }
  note_webhook(pod, scheduling, state.hami, notes);
  note_bind_phase(pod.meta, notes);
  return notes;
}

}  // namespace gpualloc::detail
