#pragma once

#include <algorithm>
#include <gpualloc/placement/fleet.hpp>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

struct DeviceHolder {
  const DeviceHolding* holding;
  Charge charge;
};

/// The holders of each device of a node, by its position among `devices()` and then `withdrawn()`.
inline std::vector<std::vector<DeviceHolder>> holders_by_device(const NodeState& node,
                                                                const std::vector<DeviceHolding>& holdings) {
  std::vector<std::vector<DeviceHolder>> holders(node.spec().devices.size());
  for (const DeviceHolding& holding : holdings) {
    Charges charges = charges_of(holding.allocation.grants);
    NodeAccess::locate(node, holding.allocation, charges);
    for (const Charge& charge : charges) {
      if (charge.position >= 0) holders[static_cast<std::size_t>(charge.position)].push_back({&holding, charge});
    }
  }
  return holders;
}

/// Whether the node lists devices of a vendor, withdrawn or not.
inline bool lists_devices(const NodeSpec& node, std::string_view word) noexcept {
  return std::ranges::any_of(node.devices, [&](const Device& device) { return device.vendor == word; });
}

inline const DeviceState& device_at(const NodeState& node, std::size_t position) {
  return position < node.devices().size() ? node.devices()[position]
                                          : node.withdrawn()[position - node.devices().size()];
}

}  // namespace gpualloc::detail
