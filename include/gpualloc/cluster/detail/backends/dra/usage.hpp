#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/usage_rows.hpp>
#include <gpualloc/dra/detail/books.hpp>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

// Which claims hold the devices of each pool, in the form of `Cluster::usage`.
namespace gpualloc::dra::detail {

inline std::int64_t mebibytes(Amount nanos) {
  return static_cast<std::int64_t>(std::max<Amount>(nanos, 0) / 1'000'000'000 >> 20);
}

inline const Capacity* memory_of(const Device& device) {
  const auto found =
      std::ranges::find_if(device.capacities, [](const Capacity& one) { return one.name.id == "memory"; });
  return found == device.capacities.end() ? nullptr : &*found;
}

inline Amount memory_amount(const Device& device) {
  return memory_of(device) == nullptr ? 0 : nanos_of(memory_of(device)->value);
}

inline std::int64_t memory_held(const Device& device, const Held& result) {
  const Capacity* memory = memory_of(device);
  if (memory == nullptr || !result.shared || !device.shareable) return mebibytes(memory_amount(device));
  const Quantity* share = amount_named(result.consumed, memory->key);
  return share == nullptr ? 0 : mebibytes(nanos_of(*share));
}

inline Json slots_and_memory(std::int64_t slots, std::int64_t memory) { return amounts_json({slots, memory, 0}); }

inline std::string model_of(const Pool& pool, Place place) {
  const Devices& devices = pool.current[place.slice].slice->devices;
  for (const std::string_view name : {"profile", "productName", "model", "type"}) {
    const auto column = devices.layout->column_of(pool.driver, name);
    if (const Attribute* value = column ? devices.columns[*column]->at(place.device) : nullptr) return value->text;
  }
  return {};
}

/// Partitions overlap, so of the free ones only some are shown, the largest first, that could all be had together.
inline std::vector<Place> devices_to_show(const Pool& pool) {
  std::vector<Place> shown;
  std::multimap<std::pair<Amount, std::ptrdiff_t>, Place> partitions;
  for (const Place place : pool.by_name) {
    const Device& device = pool.device(place);
    const Usage::OfSlice& used = pool.usage.slices[place.slice];
    if (device.consumes.empty() || (used.whole | used.shared).has(place.device)) {
      shown.push_back(place);
    } else if (pool.invalid.empty()) {
      partitions.emplace(std::pair(-memory_amount(device), -std::ssize(device.consumes)), place);
    }
  }
  std::vector<Amount> left = pool.usage.counters_left;
  for (const auto& [size, place] : partitions) {
    const std::vector<std::uint32_t>& counters = pool.current[place.slice].counters;
    const std::vector<Consumption>& consumes = pool.device(place).consumes;
    if (std::ranges::any_of(consumes, [&](const Consumption& use) { return left[counters[use.counter]] < use.amount; }))
      continue;
    for (const Consumption& use : consumes) left[counters[use.counter]] -= use.amount;
    shown.insert(
        std::ranges::upper_bound(shown, pool.device(place).name, {}, [&](Place one) { return pool.device(one).name; }),
        place);
  }
  return shown;
}

using HoldsByDevice = std::map<std::string_view, std::multimap<Owner, const Held*>>;

inline Json device_entry(const Books& books, const Pool& pool, Place place, const HoldsByDevice::mapped_type& holds) {
  const Device& device = pool.device(place);
  Json entry;
  Json& holders = entry["holders"] = Json::array();
  std::int64_t used = 0;
  for (const auto& [claim, result] : holds) {
    used += memory_held(device, *result);
    Json& holder = holders.emplace_back(slots_and_memory(1, memory_held(device, *result)));
    holder["namespace"] = claim.ns();
    holder["name"] = claim.name();
    holder["stage"] = "confirmed";
    Json& pods = holder["pods"] = Json::array();
    for (const Consumer& consumer : books.stored(claim)->reserved_for) pods.push_back(consumer.name);
  }
  const bool withheld = !pool.incomplete.empty() || !pool.invalid.empty();
  const std::string_view status = withheld ? "withdrawn" : device.taints.empty() ? "ready" : "tainted";
  const std::int64_t total = mebibytes(memory_amount(device));
  const std::int64_t free = std::max<std::int64_t>(total - used, 0);
  entry["id"] = device.name;
  entry["vendor"] = pool.driver;
  entry["pool"] = pool.name;
  entry["model"] = model_of(pool, place);
  entry["status"] = status;
  entry["total"] = slots_and_memory(1, total);
  entry["used"] = slots_and_memory(holds.empty() ? 0 : 1, used);
  entry["free"] = slots_and_memory(holds.empty() ? 1 : 0, free);
  entry["stranded"] = nullptr;
  return entry;
}

/// Calls `visit(node, entry)` for each device. `node` is empty for one that is not local to a node.
template <class Visit>
void each_device_entry(const Books& books, Visit visit) {
  for (const auto& [id, pool] : books.inventory()->pools()) {
    HoldsByDevice holds;
    for (const Hold& hold : pool.holds) holds[hold.result->device].emplace(*hold.claim, hold.result);
    for (const Place place : devices_to_show(pool)) {
      visit(pool.current[place.slice].slice->nodes_of(place.device).node,
            device_entry(books, pool, place, holds[pool.device(place).name]));
    }
  }
}

/// A driver stands in the place of a vendor.
inline void add_namespace_rows(const Books& books, Json::array_t& rows) {
  struct Use {
    std::set<std::string_view> pods{};
    std::int64_t devices = 0;
    std::int64_t memory = 0;
  };
  std::map<std::pair<std::string_view, std::string_view>, Use> uses;
  for (const auto& [id, pool] : books.inventory()->pools()) {
    for (const Hold& hold : pool.holds) {
      Use& use = uses[{hold.claim->ns(), pool.driver}];
      ++use.devices;
      for (const Consumer& consumer : books.stored(*hold.claim)->reserved_for) use.pods.insert(consumer.name);
      if (const auto places = pool.find(hold.result->device); !places.empty())
        use.memory += memory_held(pool.device(places[0]), *hold.result);
    }
  }
  for (const auto& [key, use] : uses)
    rows.push_back(namespace_row(key.first, key.second, std::ssize(use.pods), {use.devices, use.memory, 0}));
}

}  // namespace gpualloc::dra::detail
