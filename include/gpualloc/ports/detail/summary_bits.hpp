#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace gpualloc::detail {

/// Up to 65,536 bits whose lowest set one is found in three steps. Each level has a bit for every word of the level
/// below, set exactly when that word is not zero. `Capacity` 0 keeps the lowest level on the heap.
template <std::size_t Capacity>
class SummaryBits {
 public:
  /// `size` bits, all set.
  explicit SummaryBits(std::size_t size) {
    if constexpr (Capacity == 0) leaves_.resize(words_for(size));
    for (std::size_t word = 0; word < words_for(size); ++word) {
      leaves_[word] = size - (word * 64) >= 64 ? ~Word{0} : bit(size) - 1;
      middle_[word / 64] |= bit(word);
      top_ |= bit(word / 64);
    }
  }

  [[nodiscard]] bool any() const noexcept { return top_ != 0; }
  [[nodiscard]] bool test(std::size_t at) const noexcept { return (leaves_[at / 64] & bit(at)) != 0; }
  [[nodiscard]] std::uint64_t word(std::size_t at) const noexcept { return leaves_[at]; }

  void set(std::size_t at) noexcept {
    leaves_[at / 64] |= bit(at);
    middle_[at / 4096] |= bit(at / 64);
    top_ |= bit(at / 4096);
  }

  void reset(std::size_t at) noexcept {
    leaves_[at / 64] &= ~bit(at);
    if (leaves_[at / 64] == 0) middle_[at / 4096] &= ~bit(at / 64);
    if (middle_[at / 4096] == 0) top_ &= ~bit(at / 4096);
  }

  /// Clears the lowest set bit and returns its position. Requires `any()`. It has no branch: in a nearly full range,
  /// whether a word empties is a coin toss.
  std::size_t pop_lowest() noexcept {
    const std::size_t high = lowest(top_);
    Word middle = middle_[high];
    const std::size_t word = (high * 64) + lowest(middle);
    Word leaf = leaves_[word];
    const std::size_t at = (word * 64) + lowest(leaf);
    leaf &= leaf - 1;
    middle &= middle - Word{leaf == 0};
    top_ &= top_ - Word{middle == 0};
    leaves_[word] = leaf;
    middle_[high] = middle;
    return at;
  }

  static constexpr std::size_t words_for(std::size_t bits) noexcept { return (bits + 63) / 64; }

 private:
  using Word = std::uint64_t;
  static constexpr Word bit(std::size_t at) noexcept { return Word{1} << (at % 64); }
  static constexpr std::size_t lowest(Word word) noexcept { return static_cast<std::size_t>(std::countr_zero(word)); }

  Word top_ = 0;
  std::array<Word, Capacity == 0 ? 16 : (Capacity + 4095) / 4096> middle_{};
  std::conditional_t<Capacity == 0, std::vector<Word>, std::array<Word, (Capacity + 63) / 64>> leaves_{};
};

}  // namespace gpualloc::detail
