#pragma once

#include <algorithm>
#include <boost/container/flat_map.hpp>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace gpualloc {

/// Labels, annotations or resource amounts: a sorted map that can be searched with a `string_view`.
using TextMap = boost::container::flat_map<std::string, std::string, std::less<>>;

namespace detail {

/// Use this rather than a braced list, and `emplace` rather than `merge`: both of those instantiate Boost's adaptive
/// sort, which takes seconds to compile.
inline TextMap single_entry(std::string key, std::string value) {
  TextMap map;
  map.emplace(std::move(key), std::move(value));
  return map;
}

inline std::optional<std::string_view> lookup(const TextMap& map, std::string_view key) {
  // In a small map, comparing lengths first beats a bisection, which compares the text at every step.
  const auto named = [&](const auto& entry) { return entry.first == key; };
  const auto at = map.size() <= 16 ? std::find_if(map.begin(), map.end(), named) : map.find(key);
  return at == map.end() ? std::nullopt : std::optional<std::string_view>(at->second);
}

}  // namespace detail
}  // namespace gpualloc
