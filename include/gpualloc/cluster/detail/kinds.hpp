#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/origin.hpp>
#include <gpualloc/cluster/detail/other_sharers.hpp>
#include <gpualloc/cluster/detail/state.hpp>
#include <gpualloc/kube/detail/kinds.hpp>
#include <gpualloc/scheduling/detail/resizing.hpp>
#include <optional>
#include <string>
#include <utility>

// What Nodes and Pods do to the state of a `Cluster`.
namespace gpualloc::detail {

struct StoredNode {
  kube::Node node{};
  bool ready = true;
  std::optional<Error> flaw{};  // Why it could not be read.

  static StoredNode read(const Json& object) {
    try {
      StoredNode stored{kube::Node::read(object)};
      const std::string label = stored.node.title();
      for (const Cursor& condition : Cursor(object, {label})["status"]["conditions"].items()) {
        if (condition["type"].text() == "Ready") stored.ready = lower(condition["status"].text()) == "true";
      }
      return stored;
    } catch (const Error& error) {
      if (!peek_owner(object, false)) throw;
      return {.flaw = error};
    }
  }
};

/// A node that cannot be read stays as it was last known.
inline void see_node(ClusterState& state, const StoredNode& stored, const Arrival& at) {
  const std::string name(at.id.name());
  if (stored.flaw) {
    at.findings.push_back(finding("unreadable", *stored.flaw));
    if (!state.pods.rank_of(name)) state.unreadable_nodes.insert(name);
    return;
  }
  ++state.version;
  state.unreadable_nodes.erase(name);
  KnownNode known = KnownNode::of(stored.node, stored.ready, state.pods.ids(), at.findings);
  state.hami.nodes.set(stored.node, known, at.now, state.vendors(), state.fleet, at.findings);
  state.pods.set_node(std::move(known));
}

inline void forget_node(ClusterState& state, const std::string& name) {
  ++state.version;
  state.unreadable_nodes.erase(name);
  state.hami.nodes.remove(name, state.fleet);
  state.pods.remove_node(name);
}

inline FollowedKind followed_nodes(ClusterState& state) {
  Kind kind = node_kind();
  kind.shape.widen({"", {{"status", {{"conditions", {{"type"}, {"status"}}}}}}});
  return followed(
      std::move(kind), &StoredNode::read,
      [&state](const StoredNode& node, const Arrival& at) { see_node(state, node, at); },
      [&state](const Departure& at) { forget_node(state, std::string(at.id.name())); });
}

struct StoredPod {
  kube::Pod pod{};
  Resizing resizing{};
  Origin origin{};                // If it is bound.
  std::string last_toleration{};  // Its key.
  Json waiting{};                 // The object, if it is bound to no node.
  std::optional<Error> flaw{};    // Why it could not be read. `pod` then has only its node and its phase.
  bool has_claims = false;

  static StoredPod read(const Json& object) {
    try {
      StoredPod stored{kube::Pod::read(object)};
      const std::string label = stored.pod.title();
      const Cursor root(object, {label});
      if (stored.pod.stopped()) return stored;
      if (stored.pod.node_name.empty()) stored.waiting = object;
      stored.has_claims =
          !root["spec"]["resourceClaims"].json().empty() || root["status"]["extendedResourceClaimStatus"];
      if (!stored.pod.node_name.empty()) stored.origin = origin_of(stored.pod, root["spec"]);
      stored.resizing = Resizing::read(stored.pod, root["status"]);
      if (const Json& all = root["spec"]["tolerations"].json(); all.is_array() && !all.empty())
        stored.last_toleration = text_in(all.back(), "key");
      return stored;
    } catch (const Error& error) {
      if (!peek_owner(object, true)) throw;
      const auto text = [&](const char* part, const char* key) {
        return object.contains(part) ? std::string(text_in(object[part], key)) : std::string();
      };
      return {.pod = {.node_name = text("spec", "nodeName"), .phase = text("status", "phase")}, .flaw = error};
    }
  }
};

/// The record of a stored pod. Its CPU and memory go into `held`. What cannot be read becomes a finding.
inline std::shared_ptr<const PodInfo> record_of(ClusterState& state, StoredPod& stored, Allocation& held,
                                                std::vector<Finding>& findings) {
  const kube::Pod& pod = stored.pod;
  PodInfo info{
      .ns = pod.meta.ns, .bound = !pod.node_name.empty(), .shows_scheduler = shows_hami(pod, state.hami.config())};
  info.has_claims = info.bound && stored.has_claims;
  if (info.bound) info.origin = state.origins.share(std::move(stored.origin));
  if (info.bound && pod.node_name != held.node) info.elsewhere = pod.node_name;
  try {
    const Resources requests = stored.resizing.held_by(pod);
    held.host = host_amounts(requests);
    if (is_extended(stored.last_toleration) && requests.find(stored.last_toleration))
      info.last_toleration = stored.last_toleration;
    if (const OtherShare share = other_share_held(pod, requests); !share.sharer.empty())
      info.uncounted.push_back({Uncounted::Kind::other_sharer, std::string(share.sharer)});
    info.fill(pod, requests, [&](std::string_view resource) { return std::optional(state.pods.ids().add(resource)); });
  } catch (const Error& error) {
    findings.push_back(finding("unreadable", error));
    info.uncounted.push_back({Uncounted::Kind::unreadable, {}});
  }
  find_uncounted(pod, held, state.vendors(), info.uncounted);
  return state.records.share(std::move(info));
}

/// Forgets that a pod waits. Without a UID, that is any pod of the name.
inline void stop_waiting(ClusterState& state, const Owner& id) {
  if (state.waiting.empty()) return;
  auto at = state.waiting.lower_bound(Owner(id.ns(), id.name()));
  while (at != state.waiting.end() && at->first.is_namesake(id)) {
    if (!at->first.is(id)) {
      ++at;
      continue;
    }
    state.hami.pods_showing_it -= at->second.shows_scheduler ? 1 : 0;
    state.nominees.erase(at->first);
    at = state.waiting.erase(at);
  }
}

inline void start_waiting(ClusterState& state, StoredPod& stored, const Arrival& at) {
  const kube::Pod& pod = stored.pod;
  if (!pod.nominated_node.empty()) {
    Allocation nothing;
    state.nominees.insert_or_assign(at.id, Nominee{pod.nominated_node, record_of(state, stored, nothing, at.findings)});
  }
  const bool shows_scheduler = shows_hami(pod, state.hami.config());
  state.hami.pods_showing_it += shows_scheduler ? 1 : 0;
  state.waiting.emplace(at.id, WaitingPod{std::move(stored.waiting), shows_scheduler});
}

/// Frees what a pod that has stopped or is gone held. A reservation without a UID is for a later pod of its name.
inline void end_pod(Fleet& fleet, const Owner& id) {
  std::ignore = fleet.is_identified(id) ? fleet.release(id) : fleet.release_confirmed(id);
}

/// It keeps what it was known to hold. If that is nothing, its node is in doubt.
inline void see_unreadable_pod(ClusterState& state, const StoredPod& stored, const Arrival& at) {
  at.findings.push_back(finding("unreadable", *stored.flaw));
  const bool is_known = state.fleet.allocation(at.id, Stage::confirmed) != nullptr ||
                        state.fleet.allocation(at.id, Stage::reserved) != nullptr;
  if (is_known || stored.pod.node_name.empty() || stored.pod.stopped()) return;
  PodInfo info;  // Given an initializer list, GCC 12 at -O3 warns falsely of an uninitialized member.
  info.ns = at.id.ns();
  info.uncounted.push_back({Uncounted::Kind::unreadable, {}});
  info.bound = true;
  state.fleet.restore(at.id, {stored.pod.node_name}, state.records.share(std::move(info)));
}

inline void see_pod(ClusterState& state, StoredPod& stored, const Arrival& at) {
  if (stored.flaw) return see_unreadable_pod(state, stored, at);
  const kube::Pod& pod = stored.pod;
  stop_waiting(state, at.id);
  if (!state.holds.empty() && !pod.node_name.empty() && !pod.stopped() && state.fleet.bound(at.id) == nullptr)
    note_arrival(state.holds, pod);
  if (at.first && !pod.stopped() && !pod.meta.deleting) state.fleet.identify(at.id);
  if (pod.stopped()) {
    end_pod(state.fleet, at.id);
  } else if (auto held = allocation_of(pod, state.vendors(), at.findings)) {
    std::shared_ptr<const PodInfo> record = record_of(state, stored, *held, at.findings);
    state.fleet.restore(at.id, *std::move(held), std::move(record));
  } else {
    state.fleet.release_confirmed(at.id);
  }
  if (!stored.waiting.is_null() && !pod.meta.deleting) start_waiting(state, stored, at);
  state.hami.nodes.follow_records(at.id, state.fleet);
}

inline std::string forget_pod(ClusterState& state, const Departure& at) {
  stop_waiting(state, at.id);
  const Allocation* held = state.fleet.allocation(at.id, Stage::confirmed);
  std::string freed = held == nullptr || held->grants.empty()
                          ? std::string()
                          : concat(counted(held->grants.size(), "grant"), " on node ", printable(held->node));
  if (at.missed) {
    state.fleet.release_confirmed(at.id);
  } else {
    end_pod(state.fleet, at.id);
  }
  state.hami.nodes.follow_records(at.id, state.fleet);
  return freed;
}

/// A waiting pod is kept for `pending`, so more of it is read than of a bound one.
inline Shape stored_pod_shape() {
  const auto if_waiting = [](std::string_view key, std::vector<Shape> members = {}) {
    return Shape{key, std::move(members), true};
  };
  const std::vector<Shape> given{{"name"}, {"allocatedResources"}, {"resources", {{"requests"}}}};
  const Shape spec{"spec",
                   {{"tolerations", {{"key"}, {"operator"}, {"value"}, {"effect"}}},
                    {"affinity", {{"nodeAffinity", {{"requiredDuringSchedulingIgnoredDuringExecution"}}}}},
                    if_waiting("schedulingGates"),
                    {"topologySpreadConstraints"},
                    if_waiting("preemptionPolicy"),
                    {"resourceClaims"},
                    {"volumes", {{"name"}, {"persistentVolumeClaim"}, {"ephemeral"}, {"emptyDir"}, {"hostPath"}}}}};
  const Shape status{"status",
                     {{"containerStatuses", given},
                      {"initContainerStatuses", given},
                      {"allocatedResources"},
                      if_waiting("resourceClaimStatuses"),
                      {"extendedResourceClaimStatus", {{"resourceClaimName"}}},
                      {"resources", {{"requests"}}},
                      {"conditions",
                       {{"reason"},
                        if_waiting("type"),
                        if_waiting("status"),
                        if_waiting("message"),
                        if_waiting("lastTransitionTime")}}}};
  return {"", {spec, status}};
}

inline FollowedKind followed_pods(ClusterState& state) {
  Kind kind = pod_kind();
  kind.shape.widen(stored_pod_shape());
  return followed(
      std::move(kind), &StoredPod::read, [&state](StoredPod& pod, const Arrival& at) { see_pod(state, pod, at); },
      [&state](const Departure& at) { return forget_pod(state, at); });
}

/// The rows of the kinds that only bear on scheduling: quotas, namespaces, volumes, classes and the like.
GPUALLOC_DECL std::vector<FollowedKind> followed_rules(ClusterState& state);

}  // namespace gpualloc::detail
