#pragma once

#include <gpualloc/dra/detail/cel/numbers.hpp>
#include <gpualloc/dra/detail/cel/strings.hpp>
#include <span>
#include <string_view>

namespace gpualloc::dra::detail::cel {

inline Value equals(const Call& call) {
  const bool strict = call[0].get<Quantity>() != nullptr || call[0].get<Semver>() != nullptr;
  if (strict && call[0].content.index() != call[1].content.index()) {
    throw Fault(concat("a ", call[0].type_name(), " cannot be compared with a value of type ", call[1].type_name()));
  }
  return {equal(call[0], call[1], call.steps)};
}

inline std::partial_ordering ordered(const Call& call) {
  const std::partial_ordering order = order_of(call[0], call[1]);
  if (order == std::partial_ordering::unordered) throw Fault("NaN cannot be ordered");
  return order;
}

/// The items of a list or the keys of a map.
inline const Values& elements_of(const Value& value) {
  return value.get<Map>() != nullptr ? *value.as<Map>().keys : *value.as<List>().items;
}

inline Value size_of(const Call& call) {
  if (const auto* text = call[0].get<std::string>()) return int_value(offsets_in(*text).size() - 1);
  return int_value(elements_of(call[0]).size());
}

inline Value value_of(const Call& call) {
  if (const auto& value = call[0].as<Optional>().value) return *value;
  throw Fault("the optional has no value");
}

inline Value contains_text(const Call& call) {
  spend_on_search(call);
  return {contains(call.text(0), call.text(1))};
}

/// Every function and operator that evaluates all of its arguments.
inline std::span<const Function> functions() {
  using enum Function::Form;
  using C = const Call&;
  static constexpr Function all[] = {
      {"==", global, 2, 2, equals},
      {"!=", global, 2, 2, [](C call) { return Value{!equal(call[0], call[1], call.steps)}; }},
      {"<", global, 2, 2, [](C call) { return Value{std::is_lt(ordered(call))}; }},
      {"<=", global, 2, 2, [](C call) { return Value{std::is_lteq(ordered(call))}; }},
      {">", global, 2, 2, [](C call) { return Value{std::is_gt(ordered(call))}; }},
      {">=", global, 2, 2, [](C call) { return Value{std::is_gteq(ordered(call))}; }},
      {"in", global, 2, 2,
       [](C call) { return Value{position_in(elements_of(call[1]), call[0], call.steps).has_value()}; }},
      {"+", global, 2, 2, add},
      {"-", global, 2, 2, [](C call) { return arithmetic(call, '-'); }},
      {"*", global, 2, 2, [](C call) { return arithmetic(call, '*'); }},
      {"/", global, 2, 2, [](C call) { return arithmetic(call, '/'); }},
      {"%", global, 2, 2, [](C call) { return arithmetic(call, '%'); }},
      {"-", global, 1, 1, negate},
      {"!", global, 1, 1, [](C call) { return Value{!call[0].as<bool>()}; }},

      {"int", global, 1, 1, to_whole<std::int64_t>},
      {"uint", global, 1, 1, to_whole<std::uint64_t>},
      {"double", global, 1, 1, to_double},
      {"string", global, 1, 1, to_text},
      {"bool", global, 1, 1, to_bool},
      {"type", global, 1, 1, [](C call) { return Value{Type{call[0].type_name()}}; }},
      {"size", either, 1, 1, size_of},

      {"optional.of", global, 1, 1, [](C call) { return optional_value(call[0]); }},
      {"optional.none", global, 0, 0, [](C /*call*/) { return Value{Optional{}}; }},
      {"hasValue", method, 1, 1, [](C call) { return Value{call[0].as<Optional>().value != nullptr}; }},
      {"value", method, 1, 1, value_of},

      {"contains", method, 2, 2, contains_text},
      {"startsWith", method, 2, 2, [](C call) { return Value{call.text(0).starts_with(call.text(1))}; }},
      {"endsWith", method, 2, 2, [](C call) { return Value{call.text(0).ends_with(call.text(1))}; }},
      {"lowerAscii", method, 1, 1, [](C call) { return Value{lower(call.text(0))}; }},
      {"upperAscii", method, 1, 1, upper_ascii},
      {"trim", method, 1, 1, trim_text},
      {"charAt", method, 2, 2, char_at},
      {"indexOf", method, 2, 3, [](C call) { return index_of(call, false); }},
      {"lastIndexOf", method, 2, 3, [](C call) { return index_of(call, true); }},
      {"substring", method, 2, 3, substring},
      {"replace", method, 3, 4, replace},
      {"split", method, 2, 3, split_text},
      {"join", method, 1, 2, join_texts},
      {"matches", either, 2, 2, [](C call) { return Value{!find_matches(call, 1).empty()}; }},
      {"find", method, 2, 2, find_first},
      {"findAll", method, 2, 3, find_all},

      {"quantity", global, 1, 1, to_quantity},
      {"isQuantity", global, 1, 1, [](C call) { return Value{parse_quantity(call.text(0)).has_value()}; }},
      {"sign", global, 1, 1, [](C call) { return int_value(sign_of(call[0].as<Quantity>() <=> Quantity())); }},
      {"add", method, 2, 2, [](C call) { return add_quantities(call, false); }},
      {"sub", method, 2, 2, [](C call) { return add_quantities(call, true); }},
      {"isInteger", method, 1, 1, [](C call) { return Value{call[0].as<Quantity>().is_whole()}; }},
      {"asInteger", method, 1, 1, as_integer},
      {"asApproximateFloat", method, 1, 1, as_float},
      {"compareTo", method, 2, 2, [](C call) { return int_value(compare(call)); }},
      {"isGreaterThan", method, 2, 2, [](C call) { return Value{compare(call) > 0}; }},
      {"isLessThan", method, 2, 2, [](C call) { return Value{compare(call) < 0}; }},
      {"semver", global, 1, 2, to_semver},
      {"isSemver", global, 1, 2, [](C call) { return Value{parse_semver(call).has_value()}; }},
      {"major", method, 1, 1, [](C call) { return int_value(call[0].as<Semver>().numbers[0]); }},
      {"minor", method, 1, 1, [](C call) { return int_value(call[0].as<Semver>().numbers[1]); }},
      {"patch", method, 1, 1, [](C call) { return int_value(call[0].as<Semver>().numbers[2]); }},
  };
  return all;
}

}  // namespace gpualloc::dra::detail::cel
