#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <gpualloc/core/detail/text.hpp>
#include <gpualloc/core/time.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc::detail {

inline std::int64_t unix_seconds(Time time) noexcept {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

/// `2026-01-05 10:20:43` in UTC, with `separator` between the date and the time.
inline std::string format_civil(Time time, char separator) {
  const std::chrono::sys_seconds second(std::chrono::seconds(unix_seconds(time)));
  const auto midnight = std::chrono::floor<std::chrono::days>(second);
  const std::chrono::year_month_day date(midnight);
  const std::int64_t clock = (second - midnight).count();
  const auto two = [](std::int64_t number) { return concat(number < 10 ? "0" : "", number); };
  const auto month = static_cast<unsigned>(date.month());
  const auto day = static_cast<unsigned>(date.day());
  return concat(static_cast<int>(date.year()), '-', two(month), '-', two(day), separator, two(clock / 3600), ':',
                two(clock / 60 % 60), ':', two(clock % 60));
}

inline std::string format_rfc3339(Time time) { return format_civil(time, 'T') + 'Z'; }

/// The inverse of `format_civil`. A year beyond what `Time` holds reads as the nearest that it does.
inline std::optional<Time> parse_civil(std::string_view text, char separator) noexcept {
  constexpr std::string_view shape = "0000-00-00 00:00:00";
  if (text.size() != shape.size() || text[10] != separator) return std::nullopt;
  for (std::size_t at = 0; at < shape.size(); ++at) {
    if (at != 10 && (shape[at] == '0' ? !is_digit(text[at]) : text[at] != shape[at])) return std::nullopt;
  }
  const auto two = [&](std::size_t at) { return ((text[at] - '0') * 10) + (text[at + 1] - '0'); };
  const int year = std::clamp((two(0) * 100) + two(2), 1680, 2260);
  const auto date = std::chrono::year(year) / two(5) / two(8);
  const int hour = two(11);
  const int minute = two(14);
  const int second = two(17);
  if (!date.ok() || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  return std::chrono::sys_days(date) + std::chrono::seconds((hour * 3600) + (minute * 60) + second);
}

inline std::optional<Time> parse_rfc3339(std::string_view text) noexcept {
  auto time = parse_civil(text.substr(0, 19), 'T');
  if (!time) return std::nullopt;
  text.remove_prefix(19);
  if (text.size() > 1 && text[0] == '.' && is_digit(text[1])) {
    text.remove_prefix(1);
    for (std::int64_t unit = 100'000'000; !text.empty() && is_digit(text[0]); unit /= 10, text.remove_prefix(1)) {
      *time += Duration((text[0] - '0') * unit);
    }
  }
  if (text == "Z") return time;
  if (text.size() != 6 || (text[0] != '+' && text[0] != '-') || text[3] != ':') return std::nullopt;
  const auto hours = to_integer<unsigned>(text.substr(1, 2));
  const auto minutes = to_integer<unsigned>(text.substr(4, 2));
  if (!hours || !minutes || *hours > 23 || *minutes > 59) return std::nullopt;
  const std::chrono::minutes offset((*hours * 60) + *minutes);
  return text[0] == '+' ? *time - offset : *time + offset;
}

}  // namespace gpualloc::detail
