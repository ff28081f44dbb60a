#pragma once

#include <gpualloc/cluster/detail/holders.hpp>
#include <gpualloc/cluster/detail/state.hpp>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Who holds what of each device, and what of the rest nobody can have.
namespace gpualloc::detail {

inline Json amounts_json(const Amounts& amounts) {
  return Json::object_t{{"slots", amounts.slots}, {"memory", amounts.memory}, {"cores", amounts.cores}};
}

inline std::string_view status_of(const DeviceState& state) noexcept {
  const Device& device = *state.device;
  return device.withdrawn  ? "withdrawn"
         : !device.healthy ? "unhealthy"
         : !state.healthy  ? "distrusted"
         : device.cordoned ? "cordoned"
                           : "ready";
}

/// Why the node takes no pod that requests CPU and memory; empty if it does.
inline std::string_view closed_by(const NodeState& node, const KnownNode& known, std::size_t pods) noexcept {
  if (known.unschedulable) return "node-cordoned";
  if (node.host().cpu > 0 && node.host_free().cpu <= 0) return "no-cpu";
  if (node.host().memory > 0 && node.host_free().memory <= 0) return "no-host-memory";
  return known.most_pods && std::cmp_greater_equal(pods, *known.most_pods) ? "no-pods" : "";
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
  return Json::object_t{{"id", device.id},
                        {"vendor", device.vendor},
                        {"model", device.model},
                        {"index", device.index},
                        {"status", status_of(state)},
                        {"total", amounts_json(state.total)},
                        {"used", amounts_json(state.used)},
                        {"free", amounts_json(state.free())},
                        {"holders", std::move(held)}};
}

inline Json usage_of(const ClusterState& cluster) {
  Json::array_t nodes;
  for (const NodeState* node : cluster.fleet.nodes()) {
    const std::vector<DeviceHolding> holdings = cluster.fleet.holdings(node->name());
    const auto holders = holders_by_device(*node, holdings);
    const std::string_view closed = closed_by(*node, *cluster.nodes.find(node->name()), holdings.size());
    Json::array_t devices;
    for (std::size_t at = 0; at < holders.size(); ++at) {
      const DeviceState& state = device_at(*node, at);
      devices.emplace_back(device_usage(state, holders[at]))["stranded"] =
          stranded(state, cluster.vendors->find(state.device->vendor)->capacity(*state.device), closed);
    }
    nodes.emplace_back(Json::object_t{{"name", node->name()}, {"devices", std::move(devices)}});
  }
  return nodes;
}

inline Json usage_by_namespace(const ClusterState& cluster) {
  std::map<std::pair<std::string, std::string>, std::int64_t> pods;  // By namespace and vendor.
  for (const DeviceHolding& holding : cluster.fleet.holdings()) {
    std::set<std::string> words;
    for (const Grant& grant : holding.allocation.grants) words.insert(grant.vendor);
    for (const std::string& word : words) ++pods[{std::string(holding.owner.ns()), word}];
  }
  const auto limit = [](std::optional<std::int64_t> amount) { return amount ? Json(*amount) : Json(); };
  Json::array_t rows;
  for (const auto& [key, count] : pods) {
    const auto& [ns, word] = key;
    const Quota quota = cluster.fleet.quota(ns, word);
    rows.emplace_back(
        Json::object_t{{"namespace", ns},
                       {"vendor", word},
                       {"pods", count},
                       {"used", amounts_json(cluster.fleet.used(ns, word))},
                       {"quota", Json::object_t{{"memory", limit(quota.memory)}, {"cores", limit(quota.cores)}}}});
  }
  return rows;
}

}  // namespace gpualloc::detail
