#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/devices/device.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <string_view>
#include <utility>

// The parts of `Cluster::usage` and `Cluster::usage_by_namespace` that every backend writes.
namespace gpualloc::detail {

inline Json amounts_json(const Amounts& amounts) {
  return Json::object_t{{"slots", amounts.slots}, {"memory", amounts.memory}, {"cores", amounts.cores}};
}

/// The entry of that name, which is added if the input has no such Node. `nodes` are sorted by name.
inline Json& usage_entry(Json::array_t& nodes, std::string_view name) {
  const auto at = std::ranges::lower_bound(nodes, name, {}, [](const Json& node) { return text_in(node, "name"); });
  if (at != nodes.end() && text_in(*at, "name") == name) return *at;
  Json node;
  node["name"] = name;
  node["status"] = "unknown";
  node["devices"] = node["resources"] = Json::array();
  for (const char* resource : {"cpu", "memory", "pods"}) {
    node[resource]["allocatable"] = nullptr;
    node[resource]["used"] = 0;
  }
  return *nodes.insert(at, std::move(node));
}

/// It shows no quota.
inline Json namespace_row(std::string_view ns, std::string_view vendor, std::int64_t pods, const Amounts& used) {
  Json row;
  row["namespace"] = ns;
  row["vendor"] = vendor;
  row["pods"] = pods;
  row["used"] = amounts_json(used);
  row["quota"]["memory"] = row["quota"]["cores"] = nullptr;
  return row;
}

}  // namespace gpualloc::detail
