#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <gpualloc/dra/detail/cel/fault.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::dra::detail::cel {

/// A version of Semantic Versioning 2.0.0, without its build metadata.
struct Semver {
  std::array<std::uint64_t, 3> numbers{};
  std::string prerelease{};

  static std::optional<Semver> parse(std::string_view text) {
    const auto build = cut(text, '+');
    const auto early = cut(text, '-');
    if ((build && !are_identifiers(*build, false)) || (early && !are_identifiers(*early, true))) return std::nullopt;
    const std::vector<std::string_view> parts = split(text, '.');
    if (parts.size() != 3) return std::nullopt;
    Semver version{.prerelease = std::string(early.value_or(""))};
    for (std::size_t at = 0; at < 3; ++at) {
      const auto number = strict_number(parts[at]);
      if (!number) return std::nullopt;
      version.numbers[at] = *number;
    }
    return version;
  }

  /// Drops a leading `v` and leading zeros, and fills in missing numbers.
  static std::optional<Semver> parse_loosely(std::string_view text) {
    if (text.starts_with('v')) text.remove_prefix(1);
    const std::size_t end = std::min(text.find_first_of("-+"), text.size());
    std::vector<std::string_view> parts = split(text.substr(0, end), '.');
    if (parts.size() > 3 || (parts.size() < 3 && end < text.size())) return std::nullopt;
    for (std::string_view& part : parts) {
      while (part.size() > 1 && part[0] == '0') part.remove_prefix(1);
    }
    parts.resize(3, "0");
    return parse(concat(join(parts, "."), text.substr(end)));
  }

  friend std::strong_ordering operator<=>(const Semver& a, const Semver& b) {
    if (a.numbers != b.numbers) return a.numbers <=> b.numbers;
    if (a.prerelease.empty() || b.prerelease.empty()) return a.prerelease.empty() <=> b.prerelease.empty();
    const std::vector<std::string_view> left = split(a.prerelease, '.');
    const std::vector<std::string_view> right = split(b.prerelease, '.');
    for (std::size_t at = 0; at < std::min(left.size(), right.size()); ++at) {
      if (left[at] == right[at]) continue;
      const auto first = strict_number(left[at]);
      const auto second = strict_number(right[at]);
      if (first && second) return *first <=> *second;
      return first || second ? second.has_value() <=> first.has_value() : left[at] <=> right[at];
    }
    return left.size() <=> right.size();
  }
  friend bool operator==(const Semver&, const Semver&) = default;

 private:
  /// Removes from `text` the first `mark` and what follows it, and returns the latter.
  static std::optional<std::string_view> cut(std::string_view& text, char mark) {
    const std::size_t at = text.find(mark);
    if (at == std::string_view::npos) return std::nullopt;
    const std::string_view rest = text.substr(at + 1);
    text = text.substr(0, at);
    return rest;
  }

  static std::optional<std::uint64_t> strict_number(std::string_view text) {
    return text.size() > 1 && text[0] == '0' ? std::nullopt : to_integer<std::uint64_t>(text);
  }

  static bool are_identifiers(std::string_view text, bool strict_numbers) {
    const auto allowed = [](char one) {
      return is_digit(one) || one == '-' || (lower(one) >= 'a' && lower(one) <= 'z');
    };
    return std::ranges::all_of(split(text, '.'), [&](std::string_view part) {
      if (part.empty() || !std::ranges::all_of(part, allowed)) return false;
      return !strict_numbers || !std::ranges::all_of(part, is_digit) || strict_number(part).has_value();
    });
  }
};

}  // namespace gpualloc::dra::detail::cel
