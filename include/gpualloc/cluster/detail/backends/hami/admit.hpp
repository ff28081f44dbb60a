#pragma once

#include <gpualloc/cluster/detail/backends/hami/hami.hpp>
#include <string>

// HAMi's admission. A denial is an Error, which `admit_with` catches.
namespace gpualloc::detail {

inline void require_quota(const kube::Pod& pod, const Hami& backend, const ClusterFleet& fleet) {
  // Only a UID proves that the pod is one that is counted already.
  Changes without_it;
  if (!pod.meta.uid.empty() && !pod.meta.name.empty())
    fleet.each_booking(pod.owner(), [&](const Booking& booking) { without_it.take_out(booking); });
  const QuotaScopes scopes = backend.quotas.has_scopes() ? QuotaScopes::of(pod, total_requests(pod)) : QuotaScopes();
  for (const Vendor& vendor : backend.vendors->all()) {
    const Headroom room = backend.headroom(pod.meta.ns, scopes, vendor.word(), fleet, without_it);
    if (!room.limited() || !vendor.description().scheduler.empty()) continue;
    PodUse use;
    for (std::size_t container = 0; container < pod.containers.size(); ++container) {
      const auto ask = vendor.ask(pod, container);
      if (!ask) continue;
      const Amounts charge = vendor.charge(*ask);
      use.add(ask->role,
              {0, std::min(charge.memory, largest_amount * 16), std::min(charge.cores, largest_amount * 16)});
    }
    const Amounts wanted = use.effective();
    if (wanted == Amounts{} || room.allows(wanted)) continue;
    const bool memory = wanted.memory > room.memory;
    const VendorDescription& own = vendor.description();
    throw Error({pod.title(), memory ? own.memory_resource : own.cores_resource},
                concat("exceeds the quota of namespace ", printable(pod.meta.ns), ": ",
                       memory ? wanted.memory : wanted.cores, memory ? " MiB" : " cores", " wanted, ",
                       std::max<std::int64_t>(memory ? room.memory : room.cores, 0), " free"));
  }
}

/// Lets every vendor check and change every container, and returns whether any claimed one.
inline bool admit_containers(kube::PodEdit& edit, const VendorSet& vendors) {
  bool claimed = false;
  for (std::size_t container = 0; container < edit.pod().containers.size(); ++container) {
    for (const Vendor& vendor : vendors.all()) claimed = vendor.admit(edit, container) || claimed;
  }
  return claimed;
}

/// Whether these labels of a pod or of its namespace keep HAMi's webhook from being called.
inline bool opts_out_of_webhook(const TextMap& labels) { return lookup(labels, "hami.io/webhook") == "ignore"; }

inline void admit_pod(kube::PodEdit& edit, const Hami& backend, const ClusterFleet& fleet, bool tests_quota = true) {
  const kube::Pod& pod = edit.pod();
  const VendorSet& vendors = *backend.vendors;
  const Config& config = vendors.config();
  if (init_count(pod) == pod.containers.size()) throw Error({pod.title(), "spec.containers"}, "is empty");
  const std::string scheduler = edit.spec("schedulerName");
  const bool ours = scheduler.empty() || scheduler == config.scheduler_name ||
                    (scheduler == "default-scheduler" && config.claim_default_scheduler);
  if (!ours) return;
  if (admit_containers(edit, vendors)) {
    for (std::size_t container = 0; container < pod.containers.size(); ++container) {
      if (!edit.is_privileged(container)) continue;
      throw Error({pod.title(), container_path(pod, container) + ".securityContext.privileged"},
                  "true would show the container every device, in a pod that asks for a share");
    }
    if (!pod.node_name.empty()) {
      throw Error({pod.title(), "spec.nodeName"},
                  quote(pod.node_name) + " would skip the scheduler, which grants the devices; use a node selector");
    }
    for (std::size_t container = 0; container < pod.containers.size(); ++container) {
      for (const Vendor* vendor : vendors.named_by(pod.containers[container]))
        dialect_of(*vendor).admit_for(edit, container, fleet.nodes());
    }
    edit.set_spec("schedulerName", config.scheduler_name);
  }
  if (tests_quota) require_quota(pod, backend, fleet);
}

}  // namespace gpualloc::detail
