#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/ip/detail/sort.hpp>
#include <gpualloc/ip/range.hpp>
#include <limits>
#include <optional>

namespace gpualloc::detail {

/// Counts of blocks reach 2^128. They stop here, far above any quota.
inline constexpr std::int64_t countless = std::numeric_limits<std::int64_t>::max();

constexpr std::int64_t add_counts(std::int64_t one, std::int64_t other) noexcept {
  return one > countless - other ? countless : one + other;
}

/// Blocks of one size, laid end to end. Every sum stays within the word, even for a grid of all addresses.
template <class Family>
class Grid {
 public:
  using Word = typename Family::Word;
  using Range = IpRange<Family>;

  Grid() = default;

  /// As many blocks as fit in `room`, from its start. Requires room for one.
  Grid(const Range& room, Word size) noexcept
      : size_(size), shift_((size & (size - 1)) == 0 ? bit_width(size) - 1 : -1) {
    *this = over(room);
  }

  /// The same blocks, laid from the start of another room.
  [[nodiscard]] Grid over(const Range& room) const noexcept {
    Grid moved = *this;
    moved.extent_ = {room.first, {room.first.value + round_down(span(room) - (size_ - 1)) + (size_ - 1)}};
    return moved;
  }

  [[nodiscard]] const Range& extent() const noexcept { return extent_; }
  [[nodiscard]] Word block_size() const noexcept { return size_; }
  [[nodiscard]] bool holds_a_block(const Range& range) const noexcept { return span(range) >= size_ - 1; }

  /// How many blocks fit in `range`, measured from its own start.
  [[nodiscard]] std::int64_t count(const Range& range) const noexcept {
    if (!holds_a_block(range)) return 0;
    const Uint128 more = quotient(span(range) - (size_ - 1));
    return more >= static_cast<Uint128>(countless) ? countless : static_cast<std::int64_t>(more) + 1;
  }

  /// The first `blocks` blocks from `start`. Requires that they exist.
  [[nodiscard]] Range run(IpAddress<Family> start, std::int64_t blocks) const noexcept {
    return {start, {start.value + (static_cast<Word>(blocks) * size_) - 1}};
  }

  /// Requires an address of the grid.
  [[nodiscard]] Range block_at(IpAddress<Family> address) const noexcept {
    return run({extent_.first.value + round_down(address.value - extent_.first.value)}, 1);
  }

  /// The blocks that share an address with `range`.
  [[nodiscard]] std::optional<Range> touching(const Range& range) const noexcept {
    if (!extent_.intersects(range)) return std::nullopt;
    const Range cut = clipped(range);
    return Range{block_at(cut.first).first, block_at(cut.last).last};
  }

  /// The blocks that lie wholly in `range`. Inlined, since an optional that is returned through memory stalls the
  /// processor when it is read back.
  [[nodiscard]] GPUALLOC_ALWAYS_INLINE std::optional<Range> inside(const Range& range) const noexcept {
    if (!extent_.intersects(range)) return std::nullopt;
    Range cut = clipped(range);
    if (!holds_a_block(cut)) return std::nullopt;
    cut.first = block_at({cut.first.value + (size_ - 1)}).first;
    if (!holds_a_block(cut)) return std::nullopt;
    return over(cut).extent_;
  }

  /// Whether `range` is nothing but whole blocks.
  [[nodiscard]] bool aligns(const Range& range) const noexcept { return inside(range) == range; }

 private:
  static Word span(const Range& range) noexcept { return range.last.value - range.first.value; }

  [[nodiscard]] Range clipped(const Range& range) const noexcept {
    return {{std::max(range.first.value, extent_.first.value)}, {std::min(range.last.value, extent_.last.value)}};
  }

  [[nodiscard]] Word quotient(Word length) const noexcept {
    if (shift_ >= 0) return length >> shift_;
    if constexpr (sizeof(Word) > sizeof(std::uint64_t)) {  // Dividing 128 bits is a library call.
      if ((length | size_) >> 64U == 0) return static_cast<std::uint64_t>(length) / static_cast<std::uint64_t>(size_);
    }
    return length / size_;
  }

  [[nodiscard]] Word round_down(Word length) const noexcept {
    return shift_ >= 0 ? length & ~(size_ - 1) : quotient(length) * size_;
  }

  Range extent_;
  Word size_ = 1;
  int shift_ = 0;  // The size as a power of two, or -1.
};

}  // namespace gpualloc::detail
