#pragma once

#include <cstddef>
#include <cstdint>
#include <gpualloc/ports/detail/summary_bits.hpp>
#include <gpualloc/ports/range.hpp>
#include <optional>
#include <vector>

namespace gpualloc {

/// The free and taken ports of one inclusive range. Always hands out the lowest free port, and knows no owners.
/// `PortBitmap<2000>` holds up to 2,000 ports with no heap; `PortBitmap<>` is sized at run time, and only its
/// constructor allocates memory. Not thread-safe.
template <std::size_t Capacity = 0>
class PortBitmap {
 public:
  /// @throws Error if the range is invalid or larger than `Capacity`.
  PortBitmap(std::int64_t first, std::int64_t last) : PortBitmap(PortRange(first, last, {"port bitmap", "range"})) {}
  explicit PortBitmap(PortRange range)
      : free_(size_of(range)), free_count_(static_cast<std::uint32_t>(range.size())), range_(range) {}

  /// Takes the lowest free port, in constant time. Empty if every port is taken.
  [[nodiscard]] std::optional<Port> allocate() noexcept {
    if (!free_.any()) return std::nullopt;
    --free_count_;
    return static_cast<Port>(range_.first() + free_.pop_lowest());
  }

  /// Takes `port`. False, with nothing changed, if it is taken or outside the range.
  [[nodiscard]] bool take(Port port) noexcept {
    if (!is_free(port)) return false;
    free_.reset(offset(port));
    --free_count_;
    return true;
  }

  /// Frees `port`. False, with nothing changed, if it was not taken.
  [[nodiscard]] bool release(Port port) noexcept {
    if (!range_.contains(port) || free_.test(offset(port))) return false;
    free_.set(offset(port));
    ++free_count_;
    return true;
  }

  [[nodiscard]] bool is_free(Port port) const noexcept { return range_.contains(port) && free_.test(offset(port)); }
  [[nodiscard]] std::size_t free_count() const noexcept { return free_count_; }
  [[nodiscard]] PortRange range() const noexcept { return range_; }

  /// The taken ports: `first + i` is bit `i % 64` of word `i / 64`.
  [[nodiscard]] std::vector<std::uint64_t> words() const {
    std::vector<std::uint64_t> taken(free_.words_for(range_.size()));
    for (std::size_t at = 0; at < taken.size(); ++at) taken[at] = ~free_.word(at);
    taken.back() &= ~std::uint64_t{0} >> ((taken.size() * 64) - range_.size());
    return taken;
  }

 private:
  static_assert(Capacity <= 65536);

  static std::size_t size_of(PortRange range) {
    if (Capacity != 0 && range.size() > Capacity) {
      throw Error({"port bitmap", "range"}, detail::concat(to_string(range), " has more than ", Capacity, " ports"));
    }
    return range.size();
  }
  [[nodiscard]] std::size_t offset(Port port) const noexcept { return std::size_t{port} - range_.first(); }

  detail::SummaryBits<Capacity> free_;  // Bit i is set exactly when port first + i is free.
  std::uint32_t free_count_;
  PortRange range_;
};

}  // namespace gpualloc
