#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/cel/numbers.hpp>
#include <gpualloc/dra/detail/devices.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc::dra::detail::cel {

/// One device as CEL sees it. It notes which columns it is asked for.
struct DeviceView {
  const Devices& devices;
  std::size_t position;
  std::vector<std::size_t>& columns_read;

  /// Every domain is found, as an empty map if the device has nothing in it.
  [[nodiscard]] std::optional<Value> find(const DevicePart& part, const std::string& key) const {
    if (part.field == DevicePart::Field::none) return field(key);
    if (!part.domain) return Value{DevicePart{part.field, key}};
    if (part.field == DevicePart::Field::capacity) return capacity(*part.domain, key);
    const auto column = devices.layout->column_of(*part.domain, key);
    const Attribute* attribute = column ? read(*column) : nullptr;
    return attribute == nullptr ? std::nullopt : std::optional(value_of(*attribute));
  }

  /// The part as an ordinary map, which holds only the domains that the device has.
  [[nodiscard]] Value to_map(const DevicePart& part, Steps& steps) const {
    if (part.field == DevicePart::Field::none) return {part};
    Values keys;
    Values values;
    const auto note = [&](const QualifiedName& name) {
      const Value key{part.domain ? name.id : name.domain};
      if (position_in(keys, key, steps)) return;
      values.push_back(*find(part, key.as<std::string>()));
      keys.push_back(key);
    };
    const auto within = [&](const QualifiedName& name) { return !part.domain || name.domain == *part.domain; };
    if (part.field == DevicePart::Field::capacity) {
      for (const Capacity& one : device().capacities) {
        if (within(one.name)) note(one.name);
      }
    } else {
      const std::vector<QualifiedName>& names = devices.layout->attributes;
      steps.spend(names.size());
      for (std::size_t column = 0; column < names.size(); ++column) {
        if (within(names[column]) && read(column) != nullptr) note(names[column]);
      }
    }
    return map_value(std::move(keys), std::move(values));
  }

 private:
  [[nodiscard]] const Device& device() const { return devices.layout->devices[position]; }

  [[nodiscard]] std::optional<Value> field(const std::string& name) const {
    if (name == "attributes") return Value{DevicePart{DevicePart::Field::attributes}};
    if (name == "capacity") return Value{DevicePart{DevicePart::Field::capacity}};
    if (name == "driver") return Value{devices.layout->driver};
    if (name == "allowMultipleAllocations") return Value{device().shareable};
    throw Fault("a device has no field " + quote(name));
  }

  [[nodiscard]] std::optional<Value> capacity(const std::string& domain, const std::string& id) const {
    for (const Capacity& one : device().capacities) {
      if (one.name.id == id && one.name.domain == domain) return Value{one.value};
    }
    return std::nullopt;
  }

  [[nodiscard]] const Attribute* read(std::size_t column) const {
    if (std::ranges::find(columns_read, column) == columns_read.end()) columns_read.push_back(column);
    return devices.columns[column]->at(position);
  }

  static Value value_of(const Attribute& attribute) {
    switch (attribute.type) {
      case Attribute::Type::integer: return {*to_integer<std::int64_t>(attribute.text)};
      case Attribute::Type::boolean: return {attribute.text == "true"};
      case Attribute::Type::string: return {attribute.text};
      case Attribute::Type::version:
        if (auto version = Semver::parse(attribute.text)) return {*std::move(version)};
        throw malformed_version(attribute.text);
      case Attribute::Type::unsupported: break;
    }
    throw not_supported("an attribute of type " + printable(attribute.text));
  }
};

}  // namespace gpualloc::dra::detail::cel
