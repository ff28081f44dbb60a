#pragma once

#include <gpualloc/cluster/detail/backends/hami/hami.hpp>
#include <gpualloc/core/note.hpp>
#include <gpualloc/kube/detail/scheduling.hpp>
#include <gpualloc/vendors/detail/memory_unit.hpp>
#include <string>
#include <vector>

// What HAMi's annotations on a pod and its node show of how far it has got, and which of them are misplaced.
namespace gpualloc::detail {

/// A pod that a plain device plugin serves has missed nothing.
inline void note_webhook(const kube::Pod& pod, const Scheduling& scheduling, const Hami& backend,
                         std::vector<Note>& notes) {
  const HamiNode* node = backend.nodes.find(pod.node_name);
  const auto is_shared = [&](std::string_view word) {
    if (pod.node_name.empty()) return backend.nodes.registered(word) > 0;
    return node != nullptr && node->has_register(word);
  };
  if (std::ranges::none_of(unrecorded_vendors(pod, *backend.vendors), is_shared)) return;
  const std::string& ours = backend.config().scheduler_name;
  if (!pod.node_name.empty()) {
    notes.push_back({"missed-webhook", concat("it was bound with no record of its devices, so it did not pass through ",
                                              quote(ours), pod.stopped() ? "" : ", and nothing counts what it uses")});
  } else if (scheduling.scheduler != ours) {
    notes.push_back({"missed-webhook", concat("it asks for devices but names the scheduler ",
                                              quote(scheduling.scheduler), ", not ", quote(ours),
                                              "; unless that one calls the extender, check the "
                                              "webhook and create the pod again")});
  }
}

/// If kube-scheduler has refused one of HAMi's pods for lack of a resource that only HAMi counts.
inline std::optional<Note> unmanaged_resource(const kube::Pod& pod, const Scheduling& scheduling, const Hami& backend) {
  if (pod.scheduler != backend.config().scheduler_name || !pod.node_name.empty()) return std::nullopt;
  for (const std::string_view part : split(scheduling.refusal, ',')) {
    constexpr std::string_view lead = "Insufficient ";
    if (!contains(part, lead)) continue;
    std::string_view resource = part.substr(part.find(lead) + lead.size());
    resource = trim(resource.substr(0, resource.find(' ')), ".");
    const auto lists_it = [&](const Vendor& vendor) {
      const VendorDescription& own = vendor.description();
      return resource == own.count_resource || (own.made_up && own.made_up->from_cores &&
                                                (resource == own.memory_resource || resource == own.cores_resource));
    };
    if (!backend.vendors->reads(resource) || std::ranges::any_of(backend.vendors->all(), lists_it)) continue;
    return Note{"unmanaged-resource", concat("kube-scheduler counts ", printable(resource),
                                             ", which no node advertises; add it to the "
                                             "extender's managedResources, with ignoredByScheduler")};
  }
  return std::nullopt;
}

/// Whether HAMi reads this annotation of a pod.
inline bool reads_annotation(std::string_view key, const VendorSet& vendors) {
  for (const std::string_view shared :
       {hami::node_policy_key, hami::device_policy_key, hami::weights_key, hami::numa_bind_key, hami::mode_key}) {
    if (key == shared) return true;
  }
  return std::ranges::any_of(vendors.all(), [&](const Vendor& vendor) {
    const VendorDescription& own = vendor.description();
    const bool option = key.starts_with(domain_of(own.count_resource)) && contains(key, "/") &&
                        (key.ends_with("-mode") || key.ends_with("-policy") || key.ends_with("-class"));
    return option || key == own.allow_ids_key || key == own.deny_ids_key || key == own.allow_models_key ||
           key == own.deny_models_key;
  });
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
inline void note_locks(const Hami& backend, const std::string& node, const Owner& pod, const Workload& asked,
                       std::vector<Note>& notes) {
  const HamiNode* known = backend.nodes.find(node);
  if (known == nullptr) return;
  for (const std::string& key : backend.vendors->lock_keys(asked)) {
    const auto value = known->meta.annotation(key);
    if (!value) continue;
    const auto lock = NodeLock::parse(*value);
    std::string holder;
    if (lock && lock->holder)
      holder = lock->holder->is_namesake(pod) ? " by this pod" : " by " + pod_label(*lock->holder);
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
    const std::string_view unit = has_memory_in_percent(grant.vendor, grant.device) ? "%, " : " MiB, ";
    parts.push_back(concat(printable(grant.device), " (", grant.share.memory, unit, grant.share.cores, " cores)"));
  }
  return join(parts, ", ");
}

}  // namespace gpualloc::detail
