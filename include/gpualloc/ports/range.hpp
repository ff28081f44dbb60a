#pragma once

#include <cstddef>
#include <cstdint>
#include <gpualloc/core/error.hpp>
#include <string>
#include <string_view>

namespace gpualloc {

using Port = std::uint16_t;

/// @throws Error, naming `field`, unless `text` is a decimal number from 1 to 65535.
inline Port parse_port(std::string_view text, const Field& field = {}) {
  const Port port = detail::to_integer<Port>(text).value_or(0);
  if (port == 0) throw Error(field, detail::quote(text) + " is not a port from 1 to 65535");
  return port;
}

/// The ports from `first` to `last`, both included.
class PortRange {
 public:
  /// @throws Error unless 1 <= first <= last <= 65535.
  PortRange(std::int64_t first, std::int64_t last, const Field& field = {})
      : first_(static_cast<Port>(first)), last_(static_cast<Port>(last)) {
    if (first < 1 || first > last || last > 65535) throw malformed(detail::concat(first, '-', last), field);
  }

  /// Reads `40000-41999`. @throws Error, naming `field`.
  static PortRange parse(std::string_view text, const Field& field = {}) {
    const auto ends = detail::split(text, '-');
    const auto first = detail::to_integer<Port>(ends.front());
    const auto last = detail::to_integer<Port>(ends.back());
    if (ends.size() != 2 || !first || !last) throw malformed(text, field);
    return {*first, *last, field};
  }

  [[nodiscard]] constexpr Port first() const noexcept { return first_; }
  [[nodiscard]] constexpr Port last() const noexcept { return last_; }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return std::size_t{last_} - first_ + 1; }
  [[nodiscard]] constexpr bool contains(std::int64_t port) const noexcept { return port >= first_ && port <= last_; }

  friend constexpr bool operator==(const PortRange&, const PortRange&) = default;
  friend std::string to_string(const PortRange& range) { return detail::concat(range.first_, '-', range.last_); }

 private:
  static Error malformed(std::string_view text, const Field& field) {
    return {field, detail::quote(text) + " is not a port range first-last with 1 <= first <= last <= 65535"};
  }

  Port first_;
  Port last_;
};

}  // namespace gpualloc
