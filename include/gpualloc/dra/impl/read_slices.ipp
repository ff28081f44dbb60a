#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/fields.hpp>
#include <gpualloc/dra/detail/objects.hpp>
#include <map>
#include <utility>

namespace gpualloc::dra::detail {

inline std::optional<Taint> read_blocking_taint(const Cursor& source) {
  Taint taint{{source["key"].text(), source["value"].text(), source["effect"].text()}};
  if (taint.effect != "NoSchedule" && taint.effect != "NoExecute") return std::nullopt;
  return taint;
}

inline NodeSelection read_node_selection(const Cursor& source) {
  NodeSelection nodes{source["nodeName"].text(), source["allNodes"].boolean()};
  if (const Cursor selector = source["nodeSelector"]) {
    const std::vector<Cursor> terms = selector["nodeSelectorTerms"].items();
    if (terms.size() != 1) throw selector["nodeSelectorTerms"].error("must hold one term");
    nodes.term = std::make_shared<const NodeTerm>(NodeTerm{ObjectSelector::of_nodes(selector), terms[0].json()});
  }
  if ((nodes.node.empty() ? 0 : 1) + (nodes.all_nodes ? 1 : 0) + (nodes.term ? 1 : 0) != 1) {
    throw source.error("must have one of nodeName, allNodes and nodeSelector");
  }
  return nodes;
}

/// Reads the devices of one slice, one after another, into a layout and columns.
class DeviceReader {
 public:
  DeviceReader(std::string driver, std::size_t count, Unsupported& unsupported)
      : layout_{.driver = std::move(driver)}, count_(count), unsupported_(unsupported) {}

  /// Version v1beta1 keeps all of a device but its name under `basic`.
  static Cursor body_of(const Cursor& device) { return device["basic"] ? device["basic"] : device; }

  void add(const Cursor& source) {
    const Cursor body = body_of(source);
    unsupported_.note_other_fields(
        body, {"name", "attributes", "capacity", "consumesCounters", "nodeName", "nodeSelector", "allNodes", "taints",
               "bindsToNode", "bindingConditions", "bindingFailureConditions", "allowMultipleAllocations"});
    Device device{.name = source["name"].text(),
                  .binding_conditions = read_texts(at_most(4, body["bindingConditions"])),
                  .binding_failure_conditions = read_texts(at_most(4, body["bindingFailureConditions"])),
                  .shareable = body["allowMultipleAllocations"].boolean(),
                  .binds_to_node = body["bindsToNode"].boolean()};
    for (const auto& [name, value] : at_most(32, body["attributes"]).members()) add_attribute(name, value);
    for (const auto& [name, value] : at_most(32, body["capacity"]).members()) {
      device.capacities.push_back(read_capacity(name, value));
    }
    for (const Cursor& one : at_most(32, body["consumesCounters"]).items()) add_consumption(device, one);
    for (const Cursor& one : at_most(16, body["taints"]).items()) {
      if (auto taint = read_blocking_taint(one)) device.taints.push_back(*std::move(taint));
    }
    if (device.shareable) layout_.shareable.add(layout_.devices.size());
    if (!device.consumes.empty()) layout_.consuming.add(layout_.devices.size());
    layout_.devices.push_back(std::move(device));
  }

  Devices finish() && {
    Devices devices{std::make_shared<const Layout>(std::move(layout_))};
    devices.columns.reserve(columns_.size());
    for (Column& column : columns_) devices.columns.push_back(std::make_shared<const Column>(std::move(column)));
    return devices;
  }

 private:
  Attribute read_attribute(const Cursor& source) {
    if (const Cursor value = source["string"]) return {Attribute::Type::string, value.text()};
    if (const Cursor value = source["version"]) return {Attribute::Type::version, value.text()};
    if (const Cursor value = source["int"]) return {Attribute::Type::integer, std::to_string(value.integer())};
    if (const Cursor value = source["bool"]) return {Attribute::Type::boolean, value.boolean() ? "true" : "false"};
    for (const auto& [type, value] : source.members()) {
      if (!value) continue;
      unsupported_.note(value);
      return {Attribute::Type::unsupported, std::string(type)};
    }
    throw source.error("must have one of int, bool, string and version");
  }

  void add_attribute(std::string_view key, const Cursor& source) {
    QualifiedName name = QualifiedName::of(key, layout_.driver);
    const std::size_t position = layout_.column_of(name.domain, name.id).value_or(columns_.size());
    if (position == columns_.size()) {
      layout_.attributes.push_back(std::move(name));
      columns_.push_back({.of_device = std::vector<std::uint8_t>(count_)});
    }
    Column& column = columns_[position];
    std::uint8_t& cell = column.of_device[layout_.devices.size()];
    if (cell != 0) throw source.error("is given both with and without its domain");
    Attribute attribute = read_attribute(source);
    const auto known = std::ranges::find(column.values, attribute);
    cell = static_cast<std::uint8_t>(known - column.values.begin() + 1);
    if (known == column.values.end()) column.values.push_back(std::move(attribute));
  }

  Capacity read_capacity(std::string_view key, const Cursor& source) {
    Capacity capacity{std::string(key), QualifiedName::of(key, layout_.driver), read_amount(source["value"])};
    const Cursor policy = source["requestPolicy"];
    if (!policy) return capacity;
    unsupported_.note_other_fields(policy, {"default", "validValues", "validRange"});
    const auto if_given = [](const Cursor& field) { return field ? std::optional(read_amount(field)) : std::nullopt; };
    capacity.by_default = if_given(policy["default"]);
    for (const Cursor& one : at_most(10, policy["validValues"]).items())
      capacity.valid_values.push_back(read_amount(one));
    if (const Cursor range = policy["validRange"]) {
      capacity.least = read_amount(range["min"]);
      capacity.most = if_given(range["max"]);
      capacity.step = if_given(range["step"]);
      if (capacity.step == Quantity()) throw range["step"].expected("an amount above 0");
      if (capacity.step && !(capacity.step->is_whole() && capacity.least->is_whole())) {
        unsupported_.note(range, "has fractional steps, which are not supported");
      }
    }
    return capacity;
  }

  void add_consumption(Device& device, const Cursor& source) {
    unsupported_.note_other_fields(source, {"counterSet", "counters"});
    const std::string set = source["counterSet"].required().text();
    for (const auto& [name, value] : at_most(32, source["counters"]).members()) {
      const auto next = static_cast<std::uint32_t>(counters_.size());
      const auto [known, added] = counters_.try_emplace({set, std::string(name)}, next);
      if (added) layout_.counters.push_back(known->first);
      if (std::ranges::find(device.consumes, known->second, &Consumption::counter) != device.consumes.end()) {
        throw value.error("is consumed twice");
      }
      device.consumes.push_back({known->second, nanos_of(read_amount(value["value"]))});
    }
  }

  Layout layout_;
  std::size_t count_;
  Unsupported& unsupported_;
  std::vector<Column> columns_;
  std::map<CounterName, std::uint32_t> counters_;
};

inline void read_slice_devices(const Cursor& spec, Slice& slice, Unsupported& unsupported) {
  const std::vector<Cursor> sources = at_most(most_slice_devices, spec["devices"]).items();
  std::multimap<std::string, std::size_t> by_name;
  for (std::size_t at = 0; at < sources.size(); ++at) by_name.emplace(sources[at]["name"].required().text(), at);
  DeviceReader reader(spec["driver"].text(), sources.size(), unsupported);
  slice.listed.resize(sources.size());
  const bool own_nodes = spec["perDeviceNodeSelection"].boolean();
  std::uint8_t position = 0;
  for (const auto& [name, at] : by_name) {
    reader.add(sources[at]);
    if (own_nodes) slice.nodes_of_devices.push_back(read_node_selection(DeviceReader::body_of(sources[at])));
    slice.listed[at] = position++;
  }
  slice.devices = std::move(reader).finish();
}

inline CounterSets read_counter_sets(const Cursor& sources, Unsupported& unsupported) {
  CounterSets sets;
  for (const Cursor& set : at_most(32, sources).items()) {
    unsupported.note_other_fields(set, {"name", "counters"});
    sets.names.push_back(set["name"].required().text());
    for (const auto& [name, value] : at_most(256, set["counters"]).members()) {
      sets.counters.push_back({{sets.names.back(), std::string(name)}, read_amount(value["value"])});
    }
  }
  return sets;
}

GPUALLOC_DECL Slice read_slice(const Json& object) {
  const std::string label = peek_label("resourceslice", object);
  const Cursor root(object, {label});
  require_kind(root, "ResourceSlice");
  // Each step narrows down where a malformed slice may have devices.
  Slice slice{.name = read_meta(root).name, .nodes = {.all_nodes = true}};
  std::string driver;
  Unsupported unsupported;
  try {
    const Cursor spec = root["spec"];
    const bool own_nodes = spec["perDeviceNodeSelection"].boolean();
    if (!own_nodes) slice.nodes = read_node_selection(spec);
    slice.generation = spec["pool"]["generation"].integer();
    slice.pool = spec["pool"]["name"].required().text();
    driver = spec["driver"].required().text();
    slice.slice_count = spec["pool"]["resourceSliceCount"].required().integer(1, 1);
    unsupported.note_other_fields(spec, {"driver", "pool", "nodeName", "nodeSelector", "allNodes", "devices",
                                         "perDeviceNodeSelection", "sharedCounters", "partitionTypeAttribute"});
    if (const Cursor sets = spec["sharedCounters"]) {
      slice.counter_sets = std::make_shared<const CounterSets>(read_counter_sets(sets, unsupported));
    }
    read_slice_devices(spec, slice, unsupported);
    if (own_nodes) slice.nodes = {};
    slice.unread = std::move(unsupported.sentence);
  } catch (const Error& error) {
    slice.devices = DeviceReader(driver, 0, unsupported).finish();
    slice.nodes_of_devices.clear();
    slice.listed.clear();
    slice.unread = error.what();
    slice.malformed = true;
  }
  return slice;
}

GPUALLOC_DECL Devices read_lone_device(std::string_view driver, const Json& device) {
  Unsupported unsupported;  // A selector fails by itself on an attribute that is not supported.
  DeviceReader reader(std::string(driver), 1, unsupported);
  reader.add(Cursor(device, {"device"}).required());
  return std::move(reader).finish();
}

GPUALLOC_DECL TaintRule read_taint_rule(const Json& object) {
  const std::string label = peek_label("devicetaintrule", object);
  const Cursor root(object, {label});
  require_kind(root, "DeviceTaintRule");
  TaintRule rule{read_meta(root).name};
  const Cursor selector = root["spec"]["deviceSelector"];
  if (!selector) return rule;
  Unsupported unsupported;
  unsupported.note_other_fields(selector, {"driver", "pool", "device"});
  if (!unsupported.sentence.empty()) throw selector.error("has a field other than driver, pool and device");
  const auto if_given = [](const Cursor& field) { return field ? std::optional(field.text()) : std::nullopt; };
  rule.taint = read_blocking_taint(root["spec"]["taint"].required());
  rule.driver = if_given(selector["driver"]);
  rule.pool = if_given(selector["pool"]);
  rule.device = if_given(selector["device"]);
  return rule;
}

}  // namespace gpualloc::dra::detail
