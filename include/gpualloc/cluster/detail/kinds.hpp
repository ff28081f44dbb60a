#pragma once

#include <gpualloc/cluster/detail/state.hpp>
#include <gpualloc/kube/detail/kinds.hpp>
#include <string>

// The kinds that a `Cluster` follows, and what each does to its state.
namespace gpualloc::detail {

inline FollowedKind followed_nodes(ClusterState& state) {
  return followed(
      node_kind(), &kube::Node::read,
      [&state](const kube::Node& node, const Arrival& at) {
        state.nodes.set(node, at.now, *state.vendors, state.fleet, at.findings);
      },
      [&state](const Departure& at) { state.nodes.remove(at.id.name(), state.fleet); });
}

inline FollowedKind followed_quotas(ClusterState& state) {
  return followed(
      quota_kind(), &kube::ResourceQuota::read,
      [&state](const kube::ResourceQuota& quota, const Arrival& at) {
        state.quotas.set(quota, *state.vendors, state.fleet, at.findings);
      },
      [&state](const Departure& at) { state.quotas.remove(at.id, *state.vendors, state.fleet); });
}

/// Frees what a pod that has stopped or is gone held. A reservation without a UID is for a later pod of its name.
inline void end_pod(Fleet& fleet, const Owner& id) {
  std::ignore = fleet.is_identified(id) ? fleet.release(id) : fleet.release_confirmed(id);
}

inline void see_pod(ClusterState& state, const kube::Pod& pod, const Arrival& at) {
  state.ports.set(at.id, pod);
  if (at.first && !pod.stopped() && !pod.meta.deleting) state.fleet.identify(at.id);
  if (pod.stopped()) {
    end_pod(state.fleet, at.id);
  } else if (auto held = allocation_of(pod, *state.vendors, at.findings)) {
    state.fleet.restore(at.id, *std::move(held), !pod.node_name.empty());
  } else {
    state.fleet.release_confirmed(at.id);
  }
  state.nodes.follow_records(at.id, state.fleet);
}

inline std::string forget_pod(ClusterState& state, const Departure& at) {
  state.ports.remove(at.id);
  const Allocation* held = state.fleet.allocation(at.id, Stage::confirmed);
  std::string freed = held == nullptr || held->grants.empty()
                          ? std::string()
                          : concat(counted(held->grants.size(), "grant"), " on node ", printable(held->node));
  if (at.missed) {
    state.fleet.release_confirmed(at.id);
  } else {
    end_pod(state.fleet, at.id);
  }
  state.nodes.follow_records(at.id, state.fleet);
  return freed;
}

inline FollowedKind followed_pods(ClusterState& state) {
  return followed(
      pod_kind(), &kube::Pod::read, [&state](const kube::Pod& pod, const Arrival& at) { see_pod(state, pod, at); },
      [&state](const Departure& at) { return forget_pod(state, at); });
}

}  // namespace gpualloc::detail
