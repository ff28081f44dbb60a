#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/core/finding.hpp>
#include <string_view>

namespace gpualloc::detail {

/// What to do about a finding of the audit.
inline std::string_view remedy_for(const Finding& found) {
  struct Remedy {
    std::string_view code;
    std::string_view object;  // How the finding's object starts; empty for any.
    std::string_view field;   // Empty for any.
    std::string_view text;
  };
  static constexpr auto remedies = std::to_array<Remedy>({
      {"overcommitted", "pool ", "",
       "Delete the pods of the newest of these claims, and check that only one scheduler allocates from this pool."},
      {"duplicate", "resourceclaim ", "",
       "Delete the pods of all but one of these claims, and check that only one scheduler allocates from this pool."},
      {"leaked", "resourceclaim ", "",
       "If it is still there, check that kube-controller-manager runs: it frees the claims of pods that are gone."},
      {"unknown-device", "", "", "Bring the device back, or delete the claim's pods so that it is allocated again."},
      {"incomplete-pool", "", "", "If it is still so, restart the DRA driver that publishes the pool."},
      {"invalid-pool", "", "", "Restart the DRA driver that publishes the pool, and report it to its makers."},
      {"unsupported", "", "", "Nothing may be wrong, but answers that depend on this object cannot be told."},
      {"unread", "kind Resource", "", "Add resourceslices and resourceclaims to the listing."},
      {"overcommitted", "", "",
       "Delete the newest of these pods so that it is placed again, and check that only one scheduler is leading."},
      {"duplicate", "", "hostPort",
       "Delete all but one of these pods, so that the others get a port or a node of their own."},
      {"duplicate", "", "index", "Delete all but one of these pods: the device plugin cannot tell them apart."},
      {"duplicate", "", "status.podIP",
       "Delete all but one of these pods, and check the network plugin's pools for overlap."},
      {"duplicate", "", "k8s.v1.cni.cncf.io/network-status",
       "Delete all but one of these pods, and check that network's pools for overlap. If the network is separate on "
       "each node, nothing is wrong."},
      {"duplicate", "", "",
       "Take the range from one cluster's entry in status.dpuClusterAllocations, or give the objects separate address "
       "spaces. That cluster's nodes are renumbered."},
      {"conflict", "", "", "Make the pools' ranges disjoint, and then restart the pods of one of these nodes."},
      {"future-conflict", "", "", "Exclude these addresses in one of the pools before another node takes them."},
      {"static-held", "", "",
       "Give the static prefix another range, or drain the node that holds it and remove its allocation."},
      {"stale", "", "", "Bring the device back, or delete the pod so that it is placed again."},
      {"stale-lock", "", "",
       "If it is still there, remove that annotation from the node (kubectl annotate node NAME KEY-)."},
      {"misplaced", "", "", "Delete the pod: its devices are counted on one node and used on another."},
      {"unrecorded", "", "volcano.sh/vgpu-ids-new",
       "Check that Volcano schedules this pod, with its deviceshare plugin on, and create the pod again."},
      {"unrecorded", "", "",
       "Check that the webhook is reachable and covers this namespace, and create the pod again."},
      {"unregistered", "", "",
       "If HAMi should share these devices, run its device plugin on the node. If not, nothing is wrong."},
      {"miscounted", "", "",
       "Restart HAMi's device plugin on the node, and remove any other plugin that offers this resource there."},
      {"unhealthy", "", "", "Check the node's device plugin and devices: these pods may hold one that has failed."},
      {"unread", "pod ", "tensor-fusion.ai/component", "Label the pod as a worker, or delete it."},
      {"unread", "", "",
       "What is held of these was not checked. If HAMi shares them, give its ConfigMap with --config."},
      {"mismatch", "", "", "Delete the pod, so that its index is given again."},
      {"out-of-range", "", "",
       "Audit with the ranges that the operator runs with; if these are those, create the pod again."},
      {"unbound", "", "", "Create the pod again, so that it is pinned to the node of its port."},
      {"unknown-template", "", "", "Add the ProviderConfigs to the listing; if they are there, create the pod again."},
      {"repeated", "", "", "Make the listing again, with each object once."},
      {"unreadable", "node ", "",
       "Correct or remove the field. For a register, restart the node's device plugin, which writes it again."},
      {"unreadable", "pod ", "", "Correct the field, or delete the pod: until then, what it holds is not known."},
  });
  const auto match = std::ranges::find_if(remedies, [&](const Remedy& one) {
    return one.code == found.code && found.object.starts_with(one.object) &&
           (one.field.empty() || one.field == found.field);
  });
  return match == remedies.end() ? "Correct the object; until then it is not checked in full." : match->text;
}

}  // namespace gpualloc::detail
