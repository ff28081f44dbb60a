#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace gpualloc {

/// The namespace (empty at cluster scope) and name of an object.
struct ObjectName {
  std::string ns{};
  std::string name{};

  friend auto operator<=>(const ObjectName&, const ObjectName&) = default;
};

namespace detail {

/// A snapshot indexes `spec.nodeName` as a label with this key, which no real label can have.
inline constexpr std::string_view bound_to = ".spec.nodeName";

}  // namespace detail
}  // namespace gpualloc
