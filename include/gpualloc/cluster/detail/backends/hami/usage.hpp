#pragma once

#include <gpualloc/cluster/detail/backends/hami/hami.hpp>
#include <gpualloc/cluster/detail/backends/hami/holders.hpp>
#include <gpualloc/cluster/detail/usage_rows.hpp>
#include <gpualloc/scheduling/detail/pods.hpp>
#include <gpualloc/vendors/detail/memory_unit.hpp>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Who holds what of each device, and what of the rest nobody can have.
namespace gpualloc::detail {

inline std::string_view status_of(const DeviceState& state) noexcept {
  const Device& device = *state.device;
  return device.withdrawn  ? "withdrawn"
         : !device.healthy ? "unhealthy"
         : !state.healthy  ? "distrusted"
         : device.cordoned ? "cordoned"
                           : "ready";
}

/// What is free on a device that can take no more grants, and why it cannot; null if there is nothing of the kind.
inline Json stranded(const DeviceState& state, const Amounts& most, std::string_view node_reason) {
  const Amounts left = most - state.used;
  const auto spent = [](std::int64_t total, std::int64_t free) { return total > 0 && free <= 0; };
  const std::string_view reason = status_of(state) != "ready"       ? status_of(state)
                                  : spent(most.memory, left.memory) ? "no-memory"
                                  : spent(most.cores, left.cores)   ? "no-cores"
                                  : left.slots <= 0                 ? "no-slots"
                                                                    : node_reason;
  const std::int64_t memory = std::max<std::int64_t>(state.free().memory, 0);
  const std::int64_t cores = std::max<std::int64_t>(std::min(state.free().cores, left.cores), 0);
  if (reason.empty() || memory + cores == 0) return nullptr;
  return Json::object_t{{"memory", memory}, {"cores", cores}, {"reason", reason}};
}

inline Json device_usage(const DeviceState& state, const std::vector<DeviceHolder>& holders) {
  Json::array_t held;
  for (const auto& [holding, charge] : holders) {
    Json one = amounts_json(charge.amounts);
    one["namespace"] = holding->owner.ns();
    one["name"] = holding->owner.name();
    one["stage"] = holding->stage == Stage::reserved ? "reserved" : "confirmed";
    held.push_back(std::move(one));
  }
  const Device& device = *state.device;
  Json usage = Json::object_t{{"id", device.id},
                              {"vendor", device.vendor},
                              {"model", device.model},
                              {"index", device.index},
                              {"status", status_of(state)},
                              {"total", amounts_json(state.total)},
                              {"used", amounts_json(state.used)},
                              {"free", amounts_json(state.free())},
                              {"holders", std::move(held)}};
  if (has_memory_in_percent(device.vendor, device.id)) usage["memory_unit"] = "%";
  return usage;
}

/// Whether HAMi shares a vendor's devices on the node, or they are a plain device plugin's. Without a register, only
/// a configuration or HAMi's pods tell.
inline bool shares(const Hami& backend, const Fleet& fleet, const NodeInfo& node, std::string_view word) {
  const std::string& name = node.known().name;
  const HamiNode& own = *backend.nodes.find(name);
  if (own.has_register(word)) return true;
  if (!lists_devices(fleet.node(name)->spec(), word)) return false;
  if (std::ranges::find(own.counted, word) == own.counted.end() || !backend.config().assumed) return true;
  const auto in_use = [&](const DeviceState& state) { return state.device->vendor == word && !state.idle(); };
  return std::ranges::any_of(fleet.node(name)->devices(), in_use);
}

/// The vendors whose devices on the node are shared.
inline std::vector<const Vendor*> sharing_vendors(const Hami& backend, const Fleet& fleet, const NodeInfo& node) {
  std::set<std::string_view> words;
  for (const Device& device : fleet.node(node.known().name)->spec().devices) words.insert(device.vendor);
  for (const std::string& word : backend.nodes.find(node.known().name)->registers) words.insert(word);
  std::vector<const Vendor*> vendors;
  for (const std::string_view word : words) {
    if (shares(backend, fleet, node, word)) vendors.push_back(backend.vendors->find(word));
  }
  return vendors;
}

/// `closed` is why the node takes no pod, if so.
inline Json::array_t devices_usage(const Hami& backend, const Fleet& fleet, const NodeInfo& node,
                                   const ResourceIds& ids, std::string_view closed) {
  const NodeState& state = *fleet.node(node.known().name);
  if (state.spec().devices.empty()) return {};
  const std::vector<const Vendor*> sharing = sharing_vendors(backend, fleet, node);
  const std::vector<DeviceHolding> holdings = fleet.holdings(state.name());
  const auto holders = holders_by_device(state, holdings);
  Json::array_t devices;
  for (std::size_t at = 0; at < holders.size(); ++at) {
    const DeviceState& device = device_at(state, at);
    const Vendor* vendor = backend.vendors->find(device.device->vendor);
    if (std::ranges::find(sharing, vendor) == sharing.end()) continue;
    const NodeInfo::Counter count = node.counter(ids.find(vendor->description().count_resource).value_or(UINT32_MAX));
    const bool kubelet_refuses = closed.empty() && count.listed && count.free() <= 0;
    devices.emplace_back(device_usage(device, holders[at]))["stranded"] =
        stranded(device, vendor->capacity(*device.device), kubelet_refuses ? "no-allocatable" : closed);
  }
  return devices;
}

inline Json::array_t devices_by_namespace(const Fleet& fleet) {
  std::map<std::pair<std::string, std::string>, std::int64_t> pods;  // By namespace and vendor.
  std::set<std::pair<std::string, std::string>> in_percent;
  for (const DeviceHolding& holding : fleet.holdings()) {
    std::set<std::string> words;
    for (const Grant& grant : holding.allocation.grants) {
      words.insert(grant.vendor);
      if (has_memory_in_percent(grant.vendor, grant.device)) in_percent.emplace(holding.owner.ns(), grant.vendor);
    }
    for (const std::string& word : words) ++pods[{std::string(holding.owner.ns()), word}];
  }
  Json::array_t rows;
  for (const auto& [key, count] : pods) {
    const auto& [ns, word] = key;
    const Quota quota = fleet.quota(ns, word);
    Json& row = rows.emplace_back(namespace_row(ns, word, count, fleet.used(ns, word)));
    if (quota.memory) row["quota"]["memory"] = *quota.memory;
    if (quota.cores) row["quota"]["cores"] = *quota.cores;
    if (in_percent.contains(key)) row["memory_unit"] = "%";
  }
  return rows;
}

}  // namespace gpualloc::detail
