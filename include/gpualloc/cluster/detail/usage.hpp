#pragma once

#include <bit>
#include <gpualloc/cluster/detail/vendor_set.hpp>
#include <gpualloc/placement/fleet.hpp>
#include <string>
#include <vector>

// Who holds what of each device, and whether that is more than it has.
namespace gpualloc::detail {

struct DeviceHolder {
  const DeviceHolding* holding;
  Charge charge;
};

/// The holders of each device of a node, by its position among `devices()` and then `withdrawn()`.
inline std::vector<std::vector<DeviceHolder>> holders_by_device(const NodeState& node,
                                                                const std::vector<DeviceHolding>& holdings) {
  std::vector<std::vector<DeviceHolder>> holders(NodeAccess::spec(node)->devices.size());
  for (const DeviceHolding& holding : holdings) {
    Charges charges = charges_of(holding.allocation.grants);
    NodeAccess::locate(node, holding.allocation, charges);
    for (const Charge& charge : charges) {
      if (charge.position >= 0) holders[static_cast<std::size_t>(charge.position)].push_back({&holding, charge});
    }
  }
  return holders;
}

inline const DeviceState& device_at(const NodeState& node, std::size_t position) {
  return position < node.devices().size() ? node.devices()[position]
                                          : node.withdrawn()[position - node.devices().size()];
}

inline Json amounts_json(const Amounts& amounts) {
  return Json::object_t{{"slots", amounts.slots}, {"memory", amounts.memory}, {"cores", amounts.cores}};
}

inline Json device_usage(const DeviceState& state, const std::vector<DeviceHolder>& holders) {
  Json::array_t held;
  for (const auto& [holding, charge] : holders) {
    Json one = amounts_json(charge.amounts);
    one["namespace"] = holding->owner.ns();
    one["name"] = holding->owner.name();
    one["reserved"] = holding->stage == Stage::reserved;
    held.push_back(std::move(one));
  }
  const Device& device = *state.device;
  const char* status = device.withdrawn  ? "withdrawn"
                       : !device.healthy ? "unhealthy"
                       : !state.healthy  ? "distrusted"
                       : device.cordoned ? "cordoned"
                                         : "ready";
  return Json::object_t{{"id", device.id},
                        {"vendor", device.vendor},
                        {"model", device.model},
                        {"index", device.index},
                        {"status", status},
                        {"total", amounts_json(state.total)},
                        {"used", amounts_json(state.used)},
                        {"free", amounts_json(state.free())},
                        {"holders", std::move(held)}};
}

inline Json usage_of(const Fleet& fleet) {
  Json::array_t nodes;
  for (const NodeState* node : fleet.nodes()) {
    const std::vector<DeviceHolding> holdings = fleet.holdings(node->name());
    const auto holders = holders_by_device(*node, holdings);
    Json::array_t devices;
    for (std::size_t at = 0; at < holders.size(); ++at)
      devices.push_back(device_usage(device_at(*node, at), holders[at]));
    nodes.emplace_back(Json::object_t{{"name", node->name()}, {"devices", std::move(devices)}});
  }
  return nodes;
}

/// What is wrong with the use of one device, in words; empty if nothing.
inline std::string misuse(const DeviceState& state, const Amounts& most, const std::vector<DeviceHolder>& holders) {
  std::vector<std::string> problems;
  const auto test = [&](std::string_view what, std::int64_t used, std::int64_t limit) {
    if (used > limit) problems.push_back(concat(used, " of ", limit, ' ', what, " held"));
  };
  test("slots", state.used.slots, most.slots);
  test("MiB", state.used.memory, most.memory);
  test("cores", state.used.cores, most.cores);
  int parts = 0;
  for (const DeviceHolder& holder : holders) parts += std::popcount(holder.charge.parts);
  if (parts > std::popcount(state.parts)) problems.emplace_back("the same part held twice");
  return join(problems, ", ");
}

/// An `overcommitted` finding for each device that holds more than its policy allows, and an `unreadable` one for each
/// pod whose MIG instances disagree with a device's mode.
inline void find_misuse(const Fleet& fleet, const VendorSet& vendors, std::vector<Finding>& findings) {
  for (const NodeState* node : fleet.nodes()) {
    std::vector<DeviceHolding> holdings;
    std::vector<std::vector<DeviceHolder>> holders;
    for (std::size_t at = 0; at < NodeAccess::spec(*node)->devices.size(); ++at) {
      const DeviceState& state = device_at(*node, at);
      const Amounts most = vendors.find(state.device->vendor)->capacity(*state.device);
      if (state.parts == 0 && state.healthy && misuse(state, most, {}).empty()) continue;
      if (holders.empty()) holders = holders_by_device(*node, holdings = fleet.holdings(node->name()));
      const std::string label = "node " + printable(node->name());
      const std::string device = "device " + quote(state.device->id);
      std::vector<std::string> pods;
      for (const auto& [holding, charge] : holders[at]) {
        pods.push_back(pod_label(holding->owner));
        if (charge.partition == state.partitioned) continue;
        findings.push_back(finding(
            "unreadable", {pods.back(), hami::mig_allocations_key},
            concat(state.partitioned ? "is invalid or has no instance for MIG " : "has an instance for the whole ",
                   device),
            {label}));
      }
      if (const std::string problem = misuse(state, most, holders[at]); !problem.empty()) {
        findings.push_back(
            finding("overcommitted", {label, device}, concat(problem, ", by ", printable(join(pods, ", "))), pods));
      }
    }
  }
}

}  // namespace gpualloc::detail
