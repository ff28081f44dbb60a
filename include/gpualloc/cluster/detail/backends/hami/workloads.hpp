#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/vendor_set.hpp>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/scheduling/detail/pod_info.hpp>
#include <optional>
#include <string>
#include <vector>

// From a pod to what it asks for, and to what it holds.
namespace gpualloc::detail {

/// CPU in thousandths of a core and memory in MiB, rounded up, as strategies see them.
inline HostAmounts host_amounts(Milli cpu, Milli memory) noexcept {
  constexpr std::int64_t most = largest_amount >> 11;
  return {static_cast<std::int64_t>(std::min<Milli>(cpu, most)), std::min(((whole_units(memory) - 1) >> 20) + 1, most)};
}
inline HostAmounts host_amounts(const Resources& requests) noexcept {
  return host_amounts(requests.of("cpu"), requests.of("memory"));
}

inline Preferences preferences_of(const kube::Pod& pod, const VendorSet& vendors) {
  Preferences wishes = vendors.default_preferences();
  if (pod.meta.annotations.empty()) return wishes;
  if (const auto named = pod.meta.annotation(hami::node_policy_key)) wishes.spread_nodes = named == "spread";
  const bool bind = to_boolean(pod.meta.annotation(hami::numa_bind_key).value_or("")).value_or(false);
  if (const auto named = pod.meta.annotation(hami::device_policy_key); named || bind) {
    wishes.devices = DevicePolicy::parse(named.value_or(vendors.config().device_policy), bind);
  }
  if (const auto named = pod.meta.annotation(hami::weights_key))
    wishes.weights = Weights::parse(*named, {pod.title(), hami::weights_key});
  return wishes;
}

/// What the pod asks of the vendors for which `asked(vendor)` holds, without its CPU and memory.
/// @throws Error for an invalid request or invalid weights.
template <class Asked>
Workload asks_of(const kube::Pod& pod, const VendorSet& vendors, Asked asked) {
  Workload workload;
  for (std::size_t container = 0; container < pod.containers.size(); ++container) {
    for (const Vendor* vendor : vendors.named_by(pod.containers[container])) {
      if (auto ask = asked(*vendor) ? vendor->ask(pod, container) : std::nullopt) workload.add(*std::move(ask));
    }
  }
  if (!workload.asks().empty()) workload.preferences = preferences_of(pod, vendors);
  return workload;
}
inline Workload asks_of(const kube::Pod& pod, const VendorSet& vendors) {
  return asks_of(pod, vendors, [](const Vendor& /*vendor*/) { return true; });
}

/// All that it asks for. @throws Error for an invalid request or invalid weights.
inline Workload workload_of(const kube::Pod& pod, const VendorSet& vendors) {
  Workload workload = asks_of(pod, vendors);
  workload.host = host_amounts(total_requests(pod));
  return workload;
}

inline bool asks_vendor(const Workload& workload, std::string_view word) noexcept {
  return std::ranges::any_of(workload.asks(), [&](const Ask& ask) { return ask.policy.word() == word; });
}

/// The vendors that the pod asks and that have left no record on it. A request that cannot be read counts as one.
inline std::vector<std::string_view> unrecorded_vendors(const kube::Pod& pod, const VendorSet& vendors) {
  std::vector<std::string_view> words;
  for (std::size_t container = 0; container < pod.containers.size(); ++container) {
    for (const Vendor* vendor : vendors.used_by(pod.containers[container])) {
      if (is_recorded_on(pod, vendor->description())) continue;
      if (std::ranges::find(words, vendor->word()) != words.end()) continue;
      try {
        if (vendor->ask(pod, container)) words.push_back(vendor->word());
      } catch (const Error&) {
        words.push_back(vendor->word());
      }
    }
  }
  return words;
}

/// What a stored pod that holds `held` uses, or may use, beyond that.
inline void find_uncounted(const kube::Pod& pod, const Allocation& held, const VendorSet& vendors,
                           std::vector<Uncounted>& found) {
  for (const std::string& word : held.unreadable) found.push_back({Uncounted::Kind::unreadable_record, word});
  for (const auto& [key, value] : pod.meta.annotations) {
    if (key.ends_with("-devices-allocated") && contains(value, ",") && !vendors.reads_record(key))
      found.push_back({Uncounted::Kind::unread_record, key});
  }
  if (!held.grants.empty() || pod.node_name.empty()) return;
  for (const std::string_view word : unrecorded_vendors(pod, vendors))
    found.push_back({Uncounted::Kind::no_record, std::string(word)});
}

/// Whether the pod is HAMi's scheduler, is meant for it, or has been through it.
inline bool shows_hami(const kube::Pod& pod, const Config& config) {
  return pod.scheduler == config.scheduler_name || pod.meta.annotation(hami::node_key) ||
         pod.meta.label("app.kubernetes.io/component") == "hami-scheduler";
}

/// What a stored pod holds: its recorded grants on the node that its annotation names, bound or not.
/// Another scheduler's grants are on the node that it is bound to.
/// Empty if it is on no node. What cannot be read becomes a finding.
inline std::optional<Allocation> allocation_of(const kube::Pod& pod, const VendorSet& vendors,
                                               std::vector<Finding>& findings) {
  const std::string_view named = pod.meta.annotation(hami::node_key).value_or("");
  Allocation held{.node = std::string(named.empty() ? pod.node_name : named)};
  if (held.node.empty()) return std::nullopt;
  for (const Vendor* vendor : vendors.recorded_on(pod)) {
    if (vendor->description().scheduler.empty() ? named.empty() : pod.node_name.empty()) continue;
    try {
      std::vector<Grant> grants = vendor->grants(pod);
      if (held.grants.size() + grants.size() > most_grants) {
        throw Error({pod.title(), vendor->description().allocated_key},
                    concat("has more than ", most_grants, " grants"));
      }
      if (held.grants.empty()) {
        held.grants = std::move(grants);
        continue;
      }
      for (Grant& grant : grants) {
        const auto later = std::find_if(held.grants.begin(), held.grants.end(),
                                        [&](const Grant& other) { return other.container > grant.container; });
        held.grants.insert(later, std::move(grant));
      }
    } catch (const Error& error) {
      findings.push_back(finding("unreadable", error, {object_label("node", "", printable(held.node))}));
      held.unreadable.push_back(vendor->word());
    }
  }
  if (pod.node_name.empty() && held.grants.empty() && held.unreadable.empty()) return std::nullopt;
  if (!pod.node_name.empty() && pod.node_name != held.node) {
    findings.push_back(finding("misplaced", {pod.title(), hami::node_key},
                               concat(quote(named), " is not its node, ", quote(pod.node_name))));
  }
  return held;
}

}  // namespace gpualloc::detail
