#pragma once

#include <gpualloc/core/finding.hpp>
#include <gpualloc/kube/pod.hpp>
#include <gpualloc/ports/allocator.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

inline constexpr std::string_view hostname_label = "kubernetes.io/hostname";

inline bool is_tf_worker(const kube::Meta& pod, const tensor_fusion::Keys& keys) {
  return pod.label(keys.component) == "worker";
}

/// Reads one of the operator's flags, `start-end`, whose end is excluded.
inline PortRange parse_port_flag(std::string_view text, const Field& field) {
  const auto ends = split(text, '-');
  const std::uint32_t start = to_integer<std::uint32_t>(ends.front()).value_or(0);
  const std::uint32_t end = to_integer<std::uint32_t>(ends.back()).value_or(0);
  if (ends.size() != 2 || start == 0 || start >= end || end > 65536) {
    throw Error(field, quote(text) + " is not a port range start-end with 0 < start < end <= 65536");
  }
  return {start, end - 1};
}

/// The ports of the allocator's two ranges that a stored pod uses.
struct ShownPorts {
  std::set<std::pair<std::string, Port>> ports{};  // By node; the cluster level is "".
  bool assigned = false;                           // One of them came from an allocator, not from the pod's author.
  std::optional<Finding> problem{};                // The pod may then use a port that is not listed here.

  ShownPorts(const kube::Pod& pod, const tensor_fusion::Keys& keys, const PortAllocator& allocator) {
    const std::string node(pod.node_name.empty() ? lookup(pod.node_selector, hostname_label).value_or("")
                                                 : pod.node_name);
    for (const kube::Container& container : pod.containers) {
      for (const kube::ContainerPort& entry : container.ports) {
        const auto port = static_cast<Port>(entry.host_port);
        if (allocator.cluster_range().contains(port)) ports.emplace("", port);
        if (allocator.node_range().contains(port) && !node.empty()) ports.emplace(node, port);
      }
    }
    const auto number = pod.meta.annotation(keys.port_number);
    const bool asked = pod.meta.label(keys.host_port) == "auto";
    const bool worker = is_tf_worker(pod.meta, keys);
    if (!number || (!asked && !worker)) return;

    const auto report = [&](std::string_view code, const std::string& what) {
      problem = finding(code, {pod.label(), keys.port_number}, concat(quote(*number), ' ', what));
    };
    const Port port = to_integer<Port>(*number).value_or(0);
    const bool cluster_level = asked && allocator.cluster_range().contains(port);
    if (port == 0) {
      report("unreadable", "is not a port from 1 to 65535");
    } else if (!cluster_level && !(worker && allocator.node_range().contains(port))) {
      report("out-of-range", asked ? "is outside the cluster range " + to_string(allocator.cluster_range())
                                   : "is outside the node range " + to_string(allocator.node_range()));
    } else if (!cluster_level && node.empty()) {
      report("unbound", concat("is on no node: the pod has neither spec.nodeName nor a ", hostname_label, " selector"));
    } else {
      ports.emplace(cluster_level ? "" : node, port);
      assigned = true;
    }
  }
};

/// The entry of `spec.containers[].ports[]` that is to get a host port.
struct PortEntry {
  std::size_t container = 0;
  std::size_t position = 0;

  /// @throws Error unless exactly one entry has the name that the pod's label gives, and can take any host port.
  PortEntry(const kube::Pod& pod, const tensor_fusion::Keys& keys) {
    const std::string label = pod.label();
    const std::string_view name = pod.meta.label(keys.port_name).value_or("");
    if (name.empty()) throw Error({label, keys.port_name}, "is missing: this label names the port to expose");
    if (pod.host_network) throw Error({label, "spec.hostNetwork"}, "true leaves no choice of host port");
    std::size_t matches = 0;
    for (std::size_t at = init_count(pod); at < pod.containers.size(); ++at) {
      for (std::size_t entry = 0; entry < pod.containers[at].ports.size(); ++entry) {
        if (pod.containers[at].ports[entry].name != name) continue;
        container = at;
        position = entry;
        ++matches;
      }
    }
    if (matches != 1) {
      throw Error({label, keys.port_name},
                  concat(quote(name), " names ", counted(matches, "port"), " in spec.containers, not one"));
    }
  }
};

}  // namespace gpualloc::detail
