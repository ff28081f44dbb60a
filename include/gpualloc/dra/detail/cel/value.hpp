#pragma once

#include <array>
#include <compare>
#include <concepts>
#include <cstdint>
#include <gpualloc/core/quantity.hpp>
#include <gpualloc/dra/detail/cel/fault.hpp>
#include <gpualloc/dra/detail/cel/semver.hpp>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace gpualloc::dra::detail::cel {

struct Value;
using Values = std::vector<Value>;

struct List {
  std::shared_ptr<const Values> items;
};
struct Map {
  std::shared_ptr<const Values> keys;
  std::shared_ptr<const Values> values;
};
struct Optional {
  std::shared_ptr<const Value> value{};
};
struct Type {
  std::string_view name;
};

/// `device`, or one of the maps within it, not yet read.
struct DevicePart {
  enum class Field : std::uint8_t { none, attributes, capacity };
  Field field = Field::none;
  std::optional<std::string> domain{};
};

struct Value {
  static constexpr std::array<std::string_view, 13> type_names{"null_type",     "bool",     "int",    "uint", "double",
                                                               "string",        "quantity", "semver", "list", "map",
                                                               "optional_type", "type",     "map"};

  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, Quantity, Semver, List, Map,
               Optional, Type, DevicePart>
      content{};

  template <class T>
  [[nodiscard]] const T* get() const noexcept {
    return std::get_if<T>(&content);
  }

  /// @throws Fault if it is of another type.
  template <class T>
  [[nodiscard]] const T& as() const {
    if (const T* value = get<T>()) return *value;
    throw misplaced();
  }

  [[nodiscard]] Fault misplaced() const { return Fault(concat("no such overload for type ", type_name())); }
  [[nodiscard]] std::string_view type_name() const noexcept { return type_names[content.index()]; }
  [[nodiscard]] bool is_number() const noexcept { return whole() || get<double>() != nullptr; }

  /// An int or a uint.
  [[nodiscard]] std::optional<Int128> whole() const noexcept {
    if (const auto* number = get<std::int64_t>()) return *number;
    if (const auto* number = get<std::uint64_t>()) return *number;
    return std::nullopt;
  }

  /// Any number.
  [[nodiscard]] double real() const { return whole() ? static_cast<double>(*whole()) : as<double>(); }
};

inline Value int_value(std::integral auto number) { return {static_cast<std::int64_t>(number)}; }
inline Value list_value(Values items) { return {List{std::make_shared<const Values>(std::move(items))}}; }
inline Value map_value(Values keys, Values values) {
  return {Map{std::make_shared<const Values>(std::move(keys)), std::make_shared<const Values>(std::move(values))}};
}
inline Value optional_value(std::optional<Value> value) {
  return {Optional{value ? std::make_shared<const Value>(*std::move(value)) : nullptr}};
}

inline std::size_t steps_to_copy(const Value& value) noexcept {
  if (const auto* text = value.get<std::string>()) return 1 + (text->size() / 8);
  if (const auto* version = value.get<Semver>()) return 1 + (version->prerelease.size() / 8);
  const auto* part = value.get<DevicePart>();
  return part != nullptr && part->domain ? 1 + (part->domain->size() / 8) : 1;
}

/// The order of two numbers, strings or bools. @throws Fault for anything else.
inline std::partial_ordering order_of(const Value& a, const Value& b) {
  if (a.whole() && b.whole()) return *a.whole() <=> *b.whole();
  if (a.is_number()) return a.real() <=> b.real();
  if (const bool* flag = a.get<bool>()) return *flag <=> b.as<bool>();
  return a.as<std::string>() <=> b.as<std::string>();
}

inline bool equal(const Value& a, const Value& b, Steps& steps);

inline std::optional<std::size_t> position_in(const Values& items, const Value& wanted, Steps& steps) {
  for (std::size_t at = 0; at < items.size(); ++at) {
    if (equal(wanted, items[at], steps)) return at;
  }
  return std::nullopt;
}

inline bool equal_maps(const Map& a, const Map& b, Steps& steps) {
  if (a.keys->size() != b.keys->size()) return false;
  for (std::size_t at = 0; at < a.keys->size(); ++at) {
    const auto other = position_in(*b.keys, (*a.keys)[at], steps);
    if (!other || !equal((*a.values)[at], (*b.values)[*other], steps)) return false;
  }
  return true;
}

/// Values of different types are unequal, unless both are numbers.
inline bool equal(const Value& a, const Value& b, Steps& steps) {
  steps.spend(steps_to_copy(a));
  if (a.is_number() && b.is_number()) return std::is_eq(order_of(a, b));
  if (a.get<DevicePart>() != nullptr || b.get<DevicePart>() != nullptr) {
    throw not_supported("comparing a device or its maps inside another value");
  }
  if (a.content.index() != b.content.index()) return false;
  if (const auto* text = a.get<std::string>()) return *text == b.as<std::string>();
  if (const auto* flag = a.get<bool>()) return *flag == b.as<bool>();
  if (const auto* quantity = a.get<Quantity>()) return *quantity == b.as<Quantity>();
  if (const auto* version = a.get<Semver>()) return *version == b.as<Semver>();
  if (const auto* type = a.get<Type>()) return type->name == b.as<Type>().name;
  if (const auto* map = a.get<Map>()) return equal_maps(*map, b.as<Map>(), steps);
  if (const auto* list = a.get<List>()) {
    const auto same = [&](const Value& left, const Value& right) { return equal(left, right, steps); };
    return std::ranges::equal(*list->items, *b.as<List>().items, same);
  }
  if (const auto* optional = a.get<Optional>()) {
    const auto& other = b.as<Optional>().value;
    return optional->value && other ? equal(*optional->value, *other, steps) : optional->value == other;
  }
  return true;
}

}  // namespace gpualloc::dra::detail::cel
