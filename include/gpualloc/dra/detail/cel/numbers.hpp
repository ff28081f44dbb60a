#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <gpualloc/dra/detail/cel/call.hpp>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

// CEL's arithmetic and conversions, and Kubernetes' quantities and versions.
namespace gpualloc::dra::detail::cel {

template <class Whole>
Value checked(Int128 number) {
  if (number < std::numeric_limits<Whole>::min() || number > std::numeric_limits<Whole>::max()) {
    throw Fault("integer overflow");
  }
  return {static_cast<Whole>(number)};
}

inline Int128 whole_arithmetic(char sign, Int128 a, Int128 b) {
  if (sign == '+') return a + b;
  if (sign == '-') return a - b;
  if (sign == '*') {
    if (a > INT64_MAX && b > INT64_MAX) throw Fault("integer overflow");  // Even 128 bits are too few.
    return a * b;
  }
  if (b == 0) throw Fault("division by zero");
  if (a == INT64_MIN && b == -1) throw Fault("integer overflow");
  return sign == '/' ? a / b : a % b;
}

inline Value arithmetic(const Call& call, char sign) {
  if (const auto* a = call[0].get<std::int64_t>()) {
    return checked<std::int64_t>(whole_arithmetic(sign, *a, call.integer(1)));
  }
  if (const auto* a = call[0].get<std::uint64_t>()) {
    return checked<std::uint64_t>(whole_arithmetic(sign, *a, call[1].as<std::uint64_t>()));
  }
  const double a = call[0].as<double>();
  const double b = call[1].as<double>();
  switch (sign) {
    case '+': return {a + b};
    case '-': return {a - b};
    case '*': return {a * b};
    case '/': return {a / b};
    default: throw call[0].misplaced();
  }
}

inline Value add(const Call& call) {
  if (const auto* text = call[0].get<std::string>()) return {*text + call.text(1)};
  const auto* list = call[0].get<List>();
  if (list == nullptr) return arithmetic(call, '+');
  Values items;
  for (const Values* part : {list->items.get(), call[1].as<List>().items.get()}) {
    for (const Value& item : *part) {
      call.steps.spend(steps_to_copy(item));
      items.push_back(item);
    }
  }
  return list_value(std::move(items));
}

inline Value negate(const Call& call) {
  if (const auto* real = call[0].get<double>()) return {-*real};
  return checked<std::int64_t>(-Int128{call.integer(0)});
}

/// A signed number may start with a plus, which `from_chars` does not take.
inline std::string_view without_plus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

template <class Whole>
Value to_whole(const Call& call) {
  constexpr bool is_signed = std::numeric_limits<Whole>::is_signed;
  if (const auto number = call[0].whole()) return checked<Whole>(*number);
  if (const auto* real = call[0].get<double>()) {
    const bool within = is_signed ? std::abs(*real) < 0x1p63 : *real >= 0 && *real < 0x1p64;
    if (!within) throw Fault("integer overflow");
    return {static_cast<Whole>(*real)};
  }
  const std::string_view text = call.text(0);
  if (const auto number = to_integer<Whole>(is_signed ? without_plus(text) : text)) return {*number};
  throw Fault(quote(text) + " is not a whole number");
}

inline Value to_double(const Call& call) {
  if (call[0].is_number()) return {call[0].real()};
  const std::string_view text = without_plus(call.text(0));
  double real = 0;
  const auto [stop, status] = std::from_chars(text.data(), text.data() + text.size(), real);
  if (status != std::errc{} || stop != text.data() + text.size()) throw Fault(quote(text) + " is not a number");
  return {real};
}

inline Value to_bool(const Call& call) {
  if (call[0].get<bool>() != nullptr) return call[0];
  if (const auto flag = to_boolean(call.text(0))) return {*flag};
  throw Fault(quote(call.text(0)) + " is not a bool");
}

inline Value to_text(const Call& call) {
  if (const auto* flag = call[0].get<bool>()) return {std::string(*flag ? "true" : "false")};
  if (const auto* number = call[0].get<std::int64_t>()) return {std::to_string(*number)};
  if (const auto* number = call[0].get<std::uint64_t>()) return {std::to_string(*number)};
  const auto* real = call[0].get<double>();
  if (real == nullptr) return {call.text(0)};
  if (std::isnan(*real)) return {std::string("NaN")};
  if (std::isinf(*real)) return {std::string(*real > 0 ? "+Inf" : "-Inf")};
  std::array<char, 32> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), *real, std::chars_format::general).ptr;
  return {std::string(digits.data(), end)};
}

inline Fault huge_quantity() { return not_supported("a quantity beyond 64 bits"); }

inline std::optional<Quantity> parse_quantity(std::string_view text) {
  if (contains(text, " ")) return std::nullopt;
  try {
    return Quantity(text);
  } catch (const Error& error) {
    if (error.problem().ends_with("range")) throw huge_quantity();
    return std::nullopt;
  }
}

inline Value to_quantity(const Call& call) {
  if (const auto quantity = parse_quantity(call.text(0))) return {*quantity};
  throw Fault(quote(call.text(0)) + " is not a quantity such as 2, 500m, 3k or 1.5Gi");
}

inline Value add_quantities(const Call& call, bool subtract) {
  const auto& a = call[0].as<Quantity>();
  const Quantity b = call[1].get<Quantity>() != nullptr ? call[1].as<Quantity>() : Quantity(call.integer(1));
  try {
    return {subtract ? a - b : a + b};
  } catch (const Error&) {
    throw huge_quantity();
  }
}

inline Value as_integer(const Call& call) {
  const auto& quantity = call[0].as<Quantity>();
  if (!quantity.is_whole()) throw Fault(to_string(quantity) + " is not a whole number");
  return {quantity.value()};
}

inline Value as_float(const Call& call) {
  return {static_cast<double>(static_cast<long double>(nanos_of(call[0].as<Quantity>())) / 1e9L)};
}

inline std::optional<Semver> parse_semver(const Call& call) {
  return call.has(1) && call[1].as<bool>() ? Semver::parse_loosely(call.text(0)) : Semver::parse(call.text(0));
}

inline Fault malformed_version(std::string_view text) { return Fault(quote(text) + " is not a version such as 8.0.0"); }

inline Value to_semver(const Call& call) {
  if (auto version = parse_semver(call)) return {*std::move(version)};
  throw malformed_version(call.text(0));
}

inline int sign_of(std::strong_ordering order) noexcept {
  if (std::is_eq(order)) return 0;
  return std::is_lt(order) ? -1 : 1;
}

/// Of two quantities or two versions.
inline int compare(const Call& call) {
  if (const auto* version = call[0].get<Semver>()) return sign_of(*version <=> call[1].as<Semver>());
  return sign_of(call[0].as<Quantity>() <=> call[1].as<Quantity>());
}

}  // namespace gpualloc::dra::detail::cel
