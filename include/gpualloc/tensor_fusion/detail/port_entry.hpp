#pragma once

#include <cstddef>
#include <gpualloc/kube/pod.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// The entry of `spec.containers[].ports[]` that is to get a host port.
struct PortEntry {
  std::size_t container = 0;
  std::size_t position = 0;

  /// @throws Error unless exactly one entry has the name that the pod's label gives, and can take any host port.
  PortEntry(const kube::Pod& pod, const tensor_fusion::Keys& keys) {
    const std::string label = pod.title();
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
