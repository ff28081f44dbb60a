#pragma once

#include <cstdint>
#include <gpualloc/core/detail/text.hpp>
#include <gpualloc/core/detail/wide.hpp>
#include <gpualloc/core/time.hpp>
#include <optional>
#include <string_view>

namespace gpualloc::detail {

/// 0 for what is not one of Go's units.
constexpr std::int64_t tf_nanos_per(std::string_view unit) noexcept {
  if (unit == "ns") return 1;
  if (unit == "us" || unit == "µs") return 1'000;
  if (unit == "ms") return 1'000'000;
  if (unit == "s") return 1'000'000'000;
  if (unit == "m") return 60'000'000'000;
  return unit == "h" ? 3'600'000'000'000 : 0;
}

/// A Go duration such as `1h30m`. Empty unless it is well formed and positive.
inline std::optional<Duration> tf_duration(std::string_view text) {
  constexpr std::string_view number = "0123456789.";
  Int128 nanos = 0;
  while (!text.empty()) {
    const std::string_view digits = text.substr(0, text.find_first_not_of(number));
    text.remove_prefix(digits.size());
    const std::string_view unit = text.substr(0, text.find_first_of(number));
    text.remove_prefix(unit.size());
    const Int128 scale = tf_nanos_per(unit);
    const auto parts = split(digits, '.');
    const std::string_view fraction = parts.size() == 2 ? parts[1].substr(0, 9) : "";
    const auto amount = to_integer<std::int64_t>(concat(parts[0], fraction));
    if (scale == 0 || parts.size() > 2 || !amount) return std::nullopt;
    Int128 part = *amount * scale;
    for (std::size_t place = 0; place < fraction.size(); ++place) part /= 10;
    nanos += part;
    if (nanos > INT64_MAX) return std::nullopt;
  }
  return nanos > 0 ? std::optional(Duration(static_cast<std::int64_t>(nanos))) : std::nullopt;
}

}  // namespace gpualloc::detail
