#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/quantity.hpp>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// An amount of a resource in thousandths, which is as exactly as the API server stores one.
using Milli = Int128;

/// What the commonest suffixes multiply by, in thousandths; 0 for any other.
constexpr std::int64_t milli_of_suffix(std::string_view suffix) noexcept {
  if (suffix.empty()) return 1000;
  if (suffix == "m") return 1;
  if (suffix.size() != 2 || suffix[1] != 'i') return 0;
  const std::size_t power = std::string_view("KMGT").find(suffix[0]);
  return power == std::string_view::npos ? 0 : std::int64_t{1'024'000} << (10 * power);
}

/// Rounded away from zero. @throws Error with no field, if `text` is no quantity.
inline Milli parse_milli(std::string_view text) {
  std::int64_t number = 0;
  std::size_t digits = 0;
  for (; digits < text.size() && digits < 18 && is_digit(text[digits]); ++digits)
    number = (number * 10) + (text[digits] - '0');
  const std::int64_t scale = milli_of_suffix(text.substr(digits));
  if (digits > 0 && scale != 0 && (scale <= 1000 || number < (1 << 23))) return Milli{number} * scale;

  constexpr Int128 per_milli = 1'000'000;
  const Int128 nanos = nanos_of(Quantity(text));
  return (nanos + (nanos < 0 ? 1 - per_milli : per_milli - 1)) / per_milli;
}

/// An amount that is not negative in whole units, rounded up, and at most the largest 64-bit number.
constexpr std::int64_t whole_units(Milli amount) noexcept {
  if (amount < INT64_MAX - 999) return (static_cast<std::int64_t>(amount) + 999) / 1000;
  return static_cast<std::int64_t>(std::min<Milli>((amount + 999) / 1000, INT64_MAX));
}

/// `2`, `1500m`, or with `binary` the largest suffix that loses nothing: `16Gi`.
inline std::string format_milli(Milli amount, bool binary = false) {
  if (amount < 0) return '-' + format_milli(-amount, binary);
  if (amount % 1000 != 0 && amount < INT64_MAX) return concat(static_cast<std::int64_t>(amount), 'm');
  std::int64_t number = whole_units(amount);
  std::size_t steps = 0;
  for (; binary && number != 0 && number % 1024 == 0; number /= 1024) ++steps;
  return steps == 0 ? concat(number) : concat(number, " KMGTPE"[steps], 'i');
}

}  // namespace gpualloc::detail
