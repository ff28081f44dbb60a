#include "metrics.hpp"

namespace extender {
namespace {

using gpualloc::Json;

std::string label_value(const Json& text) {
  std::string quoted = "\"";
  for (const char letter : text.get_ref<const std::string&>()) {
    if (letter == '"' || letter == '\\' || letter == '\n') quoted += '\\';
    quoted += letter == '\n' ? 'n' : letter;
  }
  return quoted + '"';
}

}  // namespace

std::string exposition(const Counters& counters, bool serving, const Json& usage) {
  std::string out;
  const auto declare = [&](const std::string& name, const std::string& help) {
    out += "# HELP " + name + ' ' + help + "\n# TYPE " + name + (name.ends_with("_total") ? " counter\n" : " gauge\n");
  };
  const auto single = [&](const std::string& name, const std::string& help, std::uint64_t value) {
    declare(name, help);
    out += name + ' ' + std::to_string(value) + '\n';
  };
  const auto by_device = [&](const std::string& name, const std::string& help, const char* side, const char* amount) {
    declare(name, help);
    for (const Json& node : usage) {
      for (const Json& device : node.at("devices")) {
        out += name + "{node=" + label_value(node.at("name")) + ",vendor=" + label_value(device.at("vendor")) +
               ",device=" + label_value(device.at("id")) + "} " + device.at(side).at(amount).dump() + '\n';
      }
    }
  };
  single("gpualloc_serving", "Whether this replica leads and has listed the cluster.", serving ? 1 : 0);
  single("gpualloc_filters_total", "Filter calls.", counters.filters);
  single("gpualloc_binds_total", "Pods bound.", counters.binds);
  single("gpualloc_failed_binds_total", "Bind calls answered with an error.", counters.failed_binds);
  single("gpualloc_listings_total", "Complete listings of one kind.", counters.listings);
  single("gpualloc_revoked_locks_total", "Node locks taken back from unfinished binds.", counters.revoked_locks);
  by_device("gpualloc_device_memory_mib", "A device's memory.", "total", "memory");
  by_device("gpualloc_device_memory_used_mib", "Memory that is granted or reserved.", "used", "memory");
  by_device("gpualloc_device_cores", "A device's cores.", "total", "cores");
  by_device("gpualloc_device_cores_used", "Cores that are granted or reserved.", "used", "cores");
  return out;
}

}  // namespace extender
