#pragma once

#include <gpualloc/cluster/detail/subject.hpp>
#include <gpualloc/core/note.hpp>
#include <gpualloc/kube/detail/scheduling.hpp>
#include <string>
#include <vector>

// What a stored pod and its node show of how far it has got.
namespace gpualloc::detail {

/// The vendors that the pod asks and that have left no record on it.
inline std::vector<std::string_view> unrecorded_vendors(const kube::Pod& pod, const Workload& asked,
                                                        const VendorSet& vendors) {
  std::vector<std::string_view> words;
  for (const Ask& ask : asked.asks()) {
    const Vendor& vendor = *vendors.find(ask.policy.word());
    if (!vendor.recorded_on(pod) && std::ranges::find(words, vendor.word()) == words.end())
      words.push_back(vendor.word());
  }
  return words;
}

inline void note_webhook(const kube::Pod& pod, const Scheduling& scheduling, const Workload& asked,
                         const VendorSet& vendors, std::vector<Note>& notes) {
  if (unrecorded_vendors(pod, asked, vendors).empty()) return;
  const std::string& ours = vendors.config().scheduler_name;
  if (!pod.node_name.empty()) {
    notes.push_back({"missed-webhook", concat("it was bound with no record of its devices, so it did not pass through ",
                                              quote(ours), ", and nothing counts what it uses")});
  } else if (scheduling.scheduler != ours) {
    notes.push_back({"missed-webhook", concat("it asks for devices but names the scheduler ",
                                              quote(scheduling.scheduler), ", not ", quote(ours),
                                              "; unless that one calls the extender, check the "
                                              "webhook and create the pod again")});
  }
}

inline void note_bind_phase(const kube::Meta& pod, std::vector<Note>& notes) {
  const auto phase = pod.annotation(hami::bind_phase_key);
  if (!phase) return;
  const auto seconds = to_integer<std::uint32_t>(pod.annotation(hami::bind_time_key).value_or(""));
  const std::string began =
      seconds ? concat("; the bind began at ", format_rfc3339(Time(std::chrono::seconds(*seconds)))) : "";
  const std::string_view meaning = phase == "allocating" ? ": the device plugin has not served it yet"
                                   : phase == "failed"   ? ": the device plugin could not serve it"
                                                         : "";
  notes.push_back({"bind-phase", concat("its bind phase is ", quote(*phase), meaning, began)});
}

/// The locks of `node` that the pod's vendors take.
inline void note_locks(const ClusterState& state, const std::string& node, const Owner& pod, const Workload& asked,
                       std::vector<Note>& notes) {
  const KnownNode* known = state.nodes.find(node);
  if (known == nullptr) return;
  for (const std::string& key : state.vendors->lock_keys(asked)) {
    const auto value = known->meta.annotation(key);
    if (!value) continue;
    const auto lock = NodeLock::parse(*value);
    const std::string holder = !lock || !lock->holder           ? ""
                               : lock->holder->is_namesake(pod) ? " by this pod"
                                                                : " by " + pod_label(*lock->holder);
    notes.push_back({"node-lock", concat("node ", printable(node),
                                         lock ? concat(" has been locked", holder, since(lock->since))
                                              : " has the unreadable lock " + quote(*value))});
  }
}

inline std::string grants_text(const Allocation* held) {
  if (held == nullptr || held->grants.empty()) return {};
  std::vector<std::string> parts;
  for (const Grant& grant : held->grants) {
    if (parts.size() == 8) return concat(join(parts, ", "), " and ", held->grants.size() - parts.size(), " more");
    parts.push_back(concat(printable(grant.device), " (", grant.share.memory, " MiB, ", grant.share.cores, " cores)"));
  }
  return join(parts, ", ");
}

/// All but the locks, which depend on where it would go.
inline std::vector<Note> state_of(const Subject& subject, const Workload& asked, const ClusterState& state) {
  const kube::Pod& pod = subject.pod;
  if (pod.stopped()) return {{"finished", concat("it has ", lower(pod.phase), ", and holds nothing")}};
  const Scheduling scheduling = Scheduling::read(subject.root());
  const Allocation* held = state.fleet.allocation(pod.owner(), Stage::confirmed);
  const std::string grants = grants_text(held);
  std::vector<Note> notes;
  if (!pod.node_name.empty()) {
    notes.push_back({"bound", concat("it is ", pod.phase.empty() ? "bound" : printable(pod.phase), " on node ",
                                     printable(pod.node_name), grants.empty() ? "" : ", and holds ", grants)});
  } else if (!grants.empty()) {
    notes.push_back({"reserved", concat("it is not bound, but holds ", grants, " on node ", printable(held->node))});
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
  note_webhook(pod, scheduling, asked, *state.vendors, notes);
  note_bind_phase(pod.meta, notes);
  return notes;
}

}  // namespace gpualloc::detail
