#pragma once

#include <cstdint>
#include <gpualloc/kube/detail/cursor.hpp>
#include <gpualloc/tensor_fusion/claims.hpp>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// 64-bit FNV-1a.
constexpr std::uint64_t tf_fnv(std::string_view bytes) noexcept {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

/// As the operator stores a hash: 16 hex digits.
inline std::string tf_hash(std::string_view bytes) {
  std::string text(16, '0');
  std::uint64_t hash = tf_fnv(bytes);
  for (std::size_t at = text.size(); at-- > 0; hash >>= 4U) text[at] = hex_digits[hash & 15U];
  return text;
}

/// A number that looks random and depends only on `text`. The last step is that of SplitMix64.
constexpr std::uint64_t tf_scatter(std::string_view text) noexcept {
  std::uint64_t bits = tf_fnv(text);
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31U);
}

inline bool tf_is_blank(const Json& value) { return value.is_string() && value.get_ref<const std::string&>().empty(); }

/// Without the members that Go's `omitempty` leaves out: null, and empty lists and text.
inline Json tf_pruned(const Json& value) {
  if (!value.is_structured()) return value;
  Json kept = value.is_array() ? Json::array() : Json::object();
  for (auto at = value.begin(); at != value.end(); ++at) {
    if (value.is_array()) {
      kept.push_back(tf_pruned(*at));
    } else if (!at->is_null() && !(at->is_array() && at->empty()) && !tf_is_blank(*at)) {
      kept[at.key()] = tf_pruned(*at);
    }
  }
  return kept;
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
    Int128 scale = 0;
    for (const auto& [name, size] :
         std::initializer_list<std::pair<std::string_view, std::int64_t>>{{"ns", 1},
                                                                          {"us", 1'000},
                                                                          {"µs", 1'000},
                                                                          {"ms", 1'000'000},
                                                                          {"s", 1'000'000'000},
                                                                          {"m", 60'000'000'000},
                                                                          {"h", 3'600'000'000'000}}) {
      if (unit == name) scale = size;
    }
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
