#pragma once

#include <gpualloc/core/finding.hpp>
#include <gpualloc/kube/pod.hpp>
#include <gpualloc/ports/allocator.hpp>
#include <gpualloc/tensor_fusion/detail/labels.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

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
    const PortAllocator::Range cluster_range = allocator.cluster_range();
    const PortAllocator::Range node_range = allocator.node_range();
    const auto has = [](const PortAllocator::Range& range, Port port) { return range && range->contains(port); };
    for (const kube::Container& container : pod.containers) {
      for (const kube::ContainerPort& entry : container.ports) {
        const auto port = static_cast<Port>(entry.host_port);
        if (has(cluster_range, port)) ports.emplace("", port);
        if (has(node_range, port) && !node.empty()) ports.emplace(node, port);
      }
    }
    const auto number = pod.meta.annotation(keys.port_number);
    const bool asked = pod.meta.label(keys.host_port) == "auto";
    const bool worker = is_tf_worker(pod.meta, keys);
    const PortAllocator::Range& expected = asked && cluster_range ? cluster_range : node_range;
    if (!number || !expected || (!worker && !(asked && cluster_range))) return;

    const auto report = [&](std::string_view code, const std::string& what) {
      problem = finding(code, {pod.title(), keys.port_number}, concat(quote(*number), ' ', what));
    };
    const Port port = to_integer<Port>(*number).value_or(0);
    const bool cluster_level = asked && has(cluster_range, port);
    if (port == 0) {
      report("unreadable", "is not a port from 1 to 65535");
    } else if (!cluster_level && !(worker && has(node_range, port))) {
      report("out-of-range", concat("is outside the ", expected == cluster_range ? "cluster" : "node", " range ",
                                    to_string(*expected)));
    } else if (!cluster_level && node.empty()) {
      report("unbound", concat("is on no node: the pod has neither spec.nodeName nor a ", hostname_label, " selector"));
    } else {
      ports.emplace(cluster_level ? "" : node, port);
      assigned = true;
    }
  }
};

}  // namespace gpualloc::detail
