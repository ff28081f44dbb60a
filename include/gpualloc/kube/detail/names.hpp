#pragma once

// What the API server accepts as a name, a label key and a label value.

#include <algorithm>
#include <gpualloc/core/detail/text.hpp>
#include <string_view>

namespace gpualloc::detail {

/// Empty, or up to 63 letters, digits, `-`, `_` and `.` that start and end with a letter or digit.
inline bool is_label_value(std::string_view text) {
  const auto plain = [](char letter) { return is_digit(letter) || (lower(letter) >= 'a' && lower(letter) <= 'z'); };
  const auto inner = [&](char letter) { return plain(letter) || letter == '-' || letter == '_' || letter == '.'; };
  return text.empty() ||
         (text.size() <= 63 && plain(text.front()) && plain(text.back()) && std::ranges::all_of(text, inner));
}

/// A lower-case DNS name, as most objects are named.
inline bool is_dns_name(std::string_view text) {
  const auto is_part = [](std::string_view part) {
    return !part.empty() && part.front() != '-' && part.back() != '-' &&
           part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
  };
  return text.size() <= 253 && std::ranges::all_of(split(text, '.'), is_part);
}

inline bool is_label_key(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string_view name = slash == std::string_view::npos ? text : text.substr(slash + 1);
  return !name.empty() && is_label_value(name) &&
         (slash == std::string_view::npos || is_dns_name(text.substr(0, slash)));
}

}  // namespace gpualloc::detail
