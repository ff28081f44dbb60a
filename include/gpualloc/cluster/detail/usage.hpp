#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/usage.hpp>
#include <gpualloc/cluster/detail/other_sharers.hpp>
#include <gpualloc/cluster/detail/state.hpp>
#include <gpualloc/kube/detail/selector_text.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

// What is used and free on each node, and who holds it.
namespace gpualloc::detail {

/// Why the node takes no pod that requests CPU and memory; empty if it does.
inline std::string_view closed_by(const NodeInfo& node) noexcept {
  const auto spent = [&](ResourceId id) { return node.counter(id).listed && node.counter(id).free() <= 0; };
  if (node.known().down) return "node-down";
  if (node.known().unschedulable) return "node-cordoned";
  if (spent(ResourceIds::cpu)) return "no-cpu";
  if (spent(ResourceIds::memory)) return "no-host-memory";
  return spent(ResourceIds::pods) ? "no-pods" : "";
}

inline std::int64_t used_of(const NodeInfo::Counter& counter) noexcept {
  return static_cast<std::int64_t>(std::min<Int128>(counter.used, INT64_MAX));
}

/// The extended resources of a node that nothing but a count hands out: those of its plain device plugins.
inline std::vector<const KnownNode::Offer*> counted_offers(const ClusterState& state, const NodeInfo& node) {
  std::vector<std::string> shared;
  for (const Vendor* vendor : sharing_vendors(state.hami, state.fleet, node)) {
    for (std::string& resource : vendor->resources()) shared.push_back(std::move(resource));
  }
  std::vector<const KnownNode::Offer*> offers;
  for (const KnownNode::Offer& offer : node.known().offers) {
    if (!is_extended(offer.resource) || std::ranges::find(shared, offer.resource) != shared.end()) continue;
    if (is_other_sharers(offer.resource)) continue;
    const auto serves = [&](const auto& backend) { return backend->serves(offer.resource, node.known()); };
    if (std::ranges::any_of(state.backends, serves)) continue;
    const bool lingers = offer.capacity == 0 && node.counter(offer.id).used == 0 &&
                         std::ranges::any_of(node.known().offers, [&](const KnownNode::Offer& other) {
                           return other.capacity > 0 && domain_of(other.resource) == domain_of(offer.resource);
                         });
    if (!lingers) offers.push_back(&offer);
  }
  return offers;
}

inline Json resource_usage(const ClusterState& state, const NodeInfo& node, const KnownNode::Offer& offer) {
  const NodeInfo::Counter counter = node.counter(offer.id);
  const std::int64_t free = std::max<std::int64_t>(counter.free(), 0);
  const auto text = [](std::string_view value) { return value.empty() ? Json() : Json(value); };
  const auto memory = to_integer<std::int64_t>(discovered(node.known(), offer.resource, "memory").value_or(""));
  Json usage;
  usage["name"] = offer.resource;
  usage["model"] = text(discovered(node.known(), offer.resource, "product").value_or(""));
  usage["memory"] = memory ? Json(*memory) : Json();
  usage["sharing"] = text(sharing_of(node.known(), offer.resource));
  usage["capacity"] = offer.capacity;
  usage["allocatable"] = offer.allocatable;
  usage["used"] = used_of(counter);
  usage["free"] = free;
  usage["stranded"] = text(free > 0 ? closed_by(node) : "");
  std::map<Owner, std::int64_t> holders;
  for (const Resident& resident : node.pods()) {
    if (const std::int64_t count = resident.pod->use_of(offer.id)) holders[*resident.owner] = count;
  }
  usage["holders"] = Json::array();
  for (const auto& [owner, count] : holders) {
    Json& holder = usage["holders"].emplace_back();
    holder["namespace"] = owner.ns();
    holder["name"] = owner.name();
    holder["count"] = count;
    holder["stage"] = state.fleet.allocation(owner, Stage::reserved) != nullptr ? "reserved" : "confirmed";
  }
  return usage;
}

inline Json node_usage(const ClusterState& state, const NodeInfo& node) {
  Json usage;
  usage["name"] = node.known().name;
  usage["status"] = node.known().down ? "down" : node.known().unschedulable ? "cordoned" : "ready";
  usage["devices"] = devices_usage(state.hami, state.fleet, node, state.pods.ids(), closed_by(node));
  usage["resources"] = Json::array();
  for (const KnownNode::Offer* offer : counted_offers(state, node))
    usage["resources"].push_back(resource_usage(state, node, *offer));
  for (const char* resource : {"cpu", "memory", "pods"}) {
    const NodeInfo::Counter counter = node.counter(*state.pods.ids().find(resource));
    usage[resource]["allocatable"] = counter.listed ? Json(counter.allocatable) : Json();
    usage[resource]["used"] = counter.id == ResourceIds::pods ? std::ssize(node.pods()) : used_of(counter);
  }
  return usage;
}

/// Marks the shared devices that have no holder and that a pod could have.
inline void mark_idle(Json& devices) {
  for (Json& device : devices)
    device["idle"] = device["status"] == "ready" && device["holders"].empty() && device["stranded"].is_null();
}

inline Json totals_of(const Json& devices) {
  Json totals;
  totals["devices"] = devices.size();
  totals["idle"] = std::ranges::count_if(devices, [](const Json& device) { return device["idle"] == true; });
  for (const char* part : {"total", "used", "free", "stranded"}) {
    for (const char* amount : {"memory", "cores"}) {
      std::int64_t sum = 0;
      for (const Json& device : devices) {
        const bool in_other_unit = std::string_view(amount) == "memory" && device.contains("memory_unit");
        if (!device[part].is_null() && !in_other_unit) sum += device[part][amount].get<std::int64_t>();
      }
      totals[part][amount] = sum;
    }
  }
  return totals;
}

inline Json usage_of(const ClusterState& state, std::string_view selector_text) {
  const ObjectSelector selector = parse_selector(selector_text);
  Json::array_t nodes;
  for (const NodeInfo* node : state.pods.listed()) nodes.push_back(node_usage(state, *node));
  for (const auto& backend : state.backends) backend->add_usage(nodes);
  for (Json& node : nodes) {
    mark_idle(node["devices"]);
    node["totals"] = totals_of(node["devices"]);
  }
  if (trim(selector_text).empty()) return nodes;
  std::erase_if(nodes, [&](const Json& node) {
    const auto rank = state.pods.rank_of(text_in(node, "name"));
    return !selector.matches(rank ? state.pods.listed()[*rank]->known().labels : TextMap());
  });
  return nodes;
}

/// A counted resource stands in the place of a vendor, and its count in that of the slots.
inline Json usage_by_namespace(const ClusterState& state) {
  struct Use {
    std::int64_t pods = 0;
    Int128 count = 0;
  };
  std::map<std::pair<std::string, std::string>, Use> uses;
  for (const NodeInfo* node : state.pods.listed()) {
    for (const KnownNode::Offer* offer : counted_offers(state, *node)) {
      for (const Resident& resident : node->pods()) {
        if (resident.pod->use_of(offer->id) == 0) continue;
        Use& use = uses[{resident.pod->ns, offer->resource}];
        use = {use.pods + 1, use.count + resident.pod->use_of(offer->id)};
      }
    }
  }
  Json::array_t rows = devices_by_namespace(state.fleet);
  for (const auto& [key, use] : uses) {
    const auto count = static_cast<std::int64_t>(std::min<Int128>(use.count, INT64_MAX));
    rows.push_back(namespace_row(key.first, key.second, use.pods, {.slots = count}));
  }
  for (const auto& backend : state.backends) backend->add_namespaces(rows);
  return rows;
}

}  // namespace gpualloc::detail
