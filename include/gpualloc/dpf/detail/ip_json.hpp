#pragma once

// Addresses and ranges as DPF and nv-ipam spell them.

#include <cstdint>
#include <gpualloc/ip/range.hpp>
#include <gpualloc/kube/detail/cursor.hpp>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

inline IpAddress<> read_address(const Cursor& text) { return text.required().parse(IpAddress<>::parse); }
inline IpPrefix<> read_prefix(const Cursor& text) { return text.required().parse(IpPrefix<>::parse); }

/// `{"startIP": ..., "endIP": ...}`
inline IpRange<> read_range(const Cursor& range) {
  const IpAddress<> first = read_address(range["startIP"]);
  return range["endIP"].required().parse(
      [&](std::string_view text, const Field&) { return IpRange<>::between(first, IpAddress<>::parse(text)); });
}

inline std::vector<IpRange<>> read_ranges(const Cursor& list) {
  std::vector<IpRange<>> ranges;
  for (const Cursor& item : list.items()) ranges.push_back(read_range(item));
  return ranges;
}

inline Json range_json(const IpRange<>& range) {
  Json out;
  out["startIP"] = to_string(range.first);
  out["endIP"] = to_string(range.last);
  return out;
}

inline Json ranges_json(std::span<const IpRange<>> ranges) {
  Json list = Json::array();
  for (const IpRange<>& range : ranges) list.push_back(range_json(range));
  return list;
}

/// A whole number that may be absent.
inline std::optional<std::int64_t> read_optional(const Cursor& number) {
  return number ? std::optional(number.integer()) : std::nullopt;
}

}  // namespace gpualloc::detail
