#pragma once

#include <cstdint>
#include <gpualloc/kube/detail/cursor.hpp>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// 64-bit FNV-1a.
constexpr std::uint64_t tf_fnv(std::string_view bytes) noexcept {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

inline std::string tf_hex(std::uint64_t number) {
  std::string text(16, '0');
  for (std::size_t at = text.size(); at-- > 0; number >>= 4U) text[at] = hex_digits[number & 15U];
  return text;
}

/// As the operator stores a hash: 16 hex digits.
inline std::string tf_hash(std::string_view bytes) { return tf_hex(tf_fnv(bytes)); }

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

}  // namespace gpualloc::detail
