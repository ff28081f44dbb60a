#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/vendor_set.hpp>
#include <gpualloc/core/finding.hpp>
#include <optional>
#include <string>
#include <vector>

// From a pod to what it asks for, and to what it holds.
namespace gpualloc::detail {

/// CPU in thousandths of a core, or memory in MiB rounded up. @throws Error with no field.
inline std::int64_t host_amount(std::string_view text, bool cpu) {
  const auto number = [&](std::size_t suffix) {
    return to_integer<std::uint32_t>(text.substr(0, text.size() - suffix));
  };
  if (const auto common = cpu                                            ? number(text.ends_with('m') ? 1 : 0)
                          : text.ends_with("Mi") || text.ends_with("Gi") ? number(2)
                                                                         : std::nullopt) {
    return std::int64_t{*common} * (text.ends_with("Gi") ? 1024 : cpu && !text.ends_with('m') ? 1000 : 1);
  }
  const Quantity amount(text);
  const std::int64_t scaled =
      cpu ? amount.milli_value() : (amount.value() >> 20) + (amount.value() % (1 << 20) == 0 ? 0 : 1);
  if (amount < Quantity() || scaled > largest_amount >> 11) throw Error({}, quote(text) + " is negative or too large");
  return scaled;
}

/// The pod's CPU and memory as kube-scheduler adds them up: the larger of its app containers with all sidecars, and
/// any init container with the sidecars before it; or else its own `spec.resources`; and then its overhead.
inline HostAmounts host_use(const kube::Pod& pod) {
  const auto total = [&](std::string_view resource) {
    std::int64_t running = 0;
    std::int64_t peak = 0;
    for (std::size_t at = 0; at < pod.containers.size(); ++at) {
      const kube::Container& container = pod.containers[at];
      const auto requested = lookup(container.requests, resource);
      const auto text = requested ? requested : lookup(container.limits, resource);
      try {
        const std::int64_t amount = text ? host_amount(*text, resource == "cpu") : 0;
        peak = std::max(peak, running + amount);
        if (container.role != Role::init) running += amount;
      } catch (const Error& error) {
        throw Error({pod.title(), concat(container_path(pod, at),
                                         requested ? ".resources.requests." : ".resources.limits.", resource)},
                    error.problem());
      }
    }
    const auto own = [&](const TextMap& amounts, std::string_view path) -> std::optional<std::int64_t> {
      const auto text = lookup(amounts, resource);
      try {
        return text ? std::optional(host_amount(*text, resource == "cpu")) : std::nullopt;
      } catch (const Error& error) {
        throw Error({pod.title(), concat(path, resource)}, error.problem());
      }
    };
    if (peak == 0) peak = own(pod.limits, "spec.resources.limits.").value_or(0);
    return std::min(largest_amount, own(pod.requests, "spec.resources.requests.").value_or(peak) +
                                        own(pod.overhead, "spec.overhead.").value_or(0));
  };
  return {total("cpu"), total("memory")};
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

/// @throws Error for an invalid request or invalid weights.
inline Workload workload_of(const kube::Pod& pod, const VendorSet& vendors) {
  Workload workload;
  for (std::size_t container = 0; container < pod.containers.size(); ++container) {
    for (const Vendor* vendor : vendors.named_by(pod.containers[container])) {
      if (auto ask = vendor->ask(pod, container)) workload.add(*std::move(ask));
    }
  }
  workload.host = host_use(pod);
  if (!workload.asks().empty()) workload.preferences = preferences_of(pod, vendors);
  return workload;
}

/// What a stored pod holds: its recorded grants on the node that its annotation names, bound or not, and its CPU and
/// memory. Another scheduler's grants are on the node that it is bound to.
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
  try {
    held.host = host_use(pod);
  } catch (const Error& error) {
    findings.push_back(finding("unreadable", error));
  }
  return held;
}

}  // namespace gpualloc::detail
