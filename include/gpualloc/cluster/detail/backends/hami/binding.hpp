#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/misuse.hpp>
#include <gpualloc/cluster/placement.hpp>
#include <gpualloc/kube/pod.hpp>
#include <string>

namespace gpualloc::detail {

/// What to write on the pod for an allocation on a node of the fleet.
inline Placement placement_of(const kube::Pod& pod, Allocation allocation, const VendorSet& vendors, const Fleet& fleet,
                              Time now) {
  Placement placed{std::move(allocation.node), std::move(allocation.grants)};
  if (!placed.grants.empty()) {
    placed.annotations.reserve(4);
    vendors.annotate(pod, fleet.node(placed.node)->spec(), placed.grants, now, placed.annotations);
    placed.annotations.emplace(hami::node_key, placed.node);
    placed.annotations.emplace(hami::time_key, std::to_string(unix_seconds(now)));
  }
  const auto outdate = [&](std::string_view key) {
    if (pod.meta.annotation(key) && !placed.annotations.contains(key)) placed.obsolete.emplace_back(key);
  };
  for (const Vendor* vendor : vendors.recorded_on(pod)) {
    outdate(vendor->description().allocated_key);
    outdate(vendor->description().to_allocate_key);
  }
  outdate(hami::mig_allocations_key);
  return placed;
}

/// Whether the devices of a reservation can still serve. They cannot once a stored pod, such as one that another
/// leader bound, has taken the same room.
inline bool still_serves(const Allocation& reserved, const kube::Pod& pod, const NodeState& node,
                         const VendorSet& vendors) {
  return std::ranges::all_of(reserved.grants, [&](const Grant& grant) {
    const DeviceState* device = node.find(grant.vendor, grant.device);
    return device != nullptr && device->healthy && !device->device->withdrawn &&
           grant.container < pod.containers.size() && grant.share.profile < std::ssize(device->device->profiles) &&
           misuse(*device, vendors.find(grant.vendor)->capacity(*device->device), {}).empty();
  });
}

/// Fills in `bind` and `label` from the placement. The Binding is conditional on the pod's UID and on the newest of
/// its versions that is known: the one it came with, or `watched_version`.
inline void fill_binding(Binding& writes, const kube::Pod& pod, std::uint64_t watched_version, Time now) {
  const Placement& placed = writes.placement;
  Json metadata = Json::object();
  if (!pod.meta.uid.empty()) metadata["uid"] = pod.meta.uid;
  if (const TextMap labels = placed.labels(); !labels.empty()) {
    Json patch = metadata;
    for (const auto& [key, value] : labels) patch["labels"][key] = value;
    writes.label = patch_metadata("Pod", pod.meta.ns, pod.meta.name, std::move(patch), "label the pod with its node");
  }

  metadata["name"] = pod.meta.name;
  metadata["namespace"] = pod.meta.ns;
  const std::string& own = pod.meta.resource_version;
  const bool watched_is_newer =
      watched_version > (own.empty() ? 0 : to_integer<std::uint64_t>(own).value_or(UINT64_MAX));
  if (watched_is_newer || !own.empty())
    metadata["resourceVersion"] = watched_is_newer ? std::to_string(watched_version) : own;
  for (const std::string& key : placed.obsolete) metadata["annotations"][key] = "";  // A Binding cannot remove one.
  for (const auto& [key, value] : placed.annotations) metadata["annotations"][key] = value;
  if (!placed.grants.empty()) {
    metadata["annotations"][std::string(hami::bind_phase_key)] = "allocating";
    metadata["annotations"][std::string(hami::bind_time_key)] = std::to_string(unix_seconds(now));
  }
  writes.bind = {
      .verb = Verb::create,
      .api_version = "v1",
      .kind = "Binding",
      .ns = pod.meta.ns,
      .name = pod.meta.name,
      .body = Json::object_t{{"apiVersion", "v1"},
                             {"kind", "Binding"},
                             {"metadata", std::move(metadata)},
                             {"target", Json::object_t{{"apiVersion", "v1"}, {"kind", "Node"}, {"name", placed.node}}}},
      .reason = "bind the pod to node " + printable(placed.node)};
  writes.bind.precondition = precondition_in(writes.bind.body["metadata"]);
}

}  // namespace gpualloc::detail
