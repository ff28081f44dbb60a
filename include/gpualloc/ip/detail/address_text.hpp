#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <gpualloc/core/detail/text.hpp>
#include <gpualloc/core/detail/wide.hpp>
#include <optional>
#include <string>
#include <string_view>

// The system's inet_pton and inet_ntop are not used: their headers leak macros, they differ on leading zeros, and
// inet_ntop gives some IPv6 addresses a dotted tail.

namespace gpualloc::detail {

/// Four decimal numbers without leading zeros.
inline std::optional<std::uint32_t> parse_ipv4(std::string_view text) noexcept {
  std::uint32_t value = 0;
  for (int part = 0; part < 4; ++part) {
    const std::size_t end = part < 3 ? text.find('.') : text.size();
    if (end == std::string_view::npos || (end > 1 && text[0] == '0')) return std::nullopt;
    const auto number = to_integer<std::uint8_t>(text.substr(0, end));
    if (!number) return std::nullopt;
    value = (value << 8U) | *number;
    if (part < 3) text.remove_prefix(end + 1);
  }
  return value;
}

/// The groups on one side of `::`.
struct Ipv6Groups {
  Uint128 value = 0;
  int count = 0;
};

inline std::optional<Ipv6Groups> parse_ipv6_groups(std::string_view text, bool may_end_dotted) noexcept {
  Ipv6Groups groups;
  for (bool more = !text.empty(); more && groups.count <= 8;) {
    const std::size_t end = text.find(':');
    more = end != std::string_view::npos;
    if (const auto dotted = may_end_dotted && !more ? parse_ipv4(text) : std::nullopt) {
      return Ipv6Groups{(groups.value << 32U) | *dotted, groups.count + 2};
    }
    const std::string_view digits = text.substr(0, end);
    const auto group = to_integer<std::uint16_t>(digits, 16);
    if (!group || digits.size() > 4) return std::nullopt;
    groups = {(groups.value << 16U) | *group, groups.count + 1};
    if (more) text.remove_prefix(end + 1);
  }
  return groups;
}

/// Any spelling of RFC 4291, without a zone.
inline std::optional<Uint128> parse_ipv6(std::string_view text) noexcept {
  const std::size_t gap = text.find("::");
  const bool whole = gap == std::string_view::npos;
  const auto head = parse_ipv6_groups(text.substr(0, gap), whole);
  const auto tail = whole ? Ipv6Groups{} : parse_ipv6_groups(text.substr(gap + 2), true);
  if (!head || !tail || (whole ? head->count != 8 : head->count + tail->count > 7)) return std::nullopt;
  return head->count == 0 ? tail->value : (head->value << (16 * (8 - head->count))) | tail->value;
}

inline std::string format_ipv4(std::uint32_t value) {
  return concat(value >> 24U, '.', (value >> 16U) & 255U, '.', (value >> 8U) & 255U, '.', value & 255U);
}

/// RFC 5952, and never a dotted tail.
inline std::string format_ipv6(Uint128 value) {
  const auto group = [&](int at) { return static_cast<std::uint16_t>(value >> (16 * (7 - at))); };
  int gap = -1;
  int gap_length = 1;
  for (int at = 0, run = 0; at < 8; ++at) {
    run = group(at) == 0 ? run + 1 : 0;
    if (run > gap_length) {
      gap = at - run + 1;
      gap_length = run;
    }
  }
  std::string out;
  for (int at = 0; at < 8; ++at) {
    if (at == gap) {
      out += "::";
      at += gap_length - 1;
      continue;
    }
    if (!out.empty() && out.back() != ':') out += ':';
    std::array<char, 4> digits{};
    out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), group(at), 16).ptr);
  }
  return out;
}

}  // namespace gpualloc::detail
