#pragma once

#include <atomic>
#include <cstdint>
#include <gpualloc/core/detail/wide.hpp>
#include <gpualloc/core/error.hpp>

namespace gpualloc {

/// Hands out 1, 2, ... size, 1, ... from one atomic counter. It remembers nothing, so an index comes round again
/// while it may still be in use: `IndexLocks` makes that safe. Lock-free; threads may share it.
/// `RingIndexAllocator<128>` fixes the size at compile time; `RingIndexAllocator<>` takes it at run time.
template <std::uint32_t Size = 0>
class RingIndexAllocator {
 public:
  RingIndexAllocator() noexcept
    requires(Size != 0)
      : size_(Size) {}

  /// @throws Error unless `size` is from 1 to 2^31 - 1.
  explicit RingIndexAllocator(std::int64_t size = 128)
    requires(Size == 0)
      : size_(checked(size)), inverse_(~std::uint64_t{0} / size_) {}

  [[nodiscard]] std::uint32_t next() noexcept {
    const std::uint64_t turn = turns_.fetch_add(1, std::memory_order_relaxed);
    if constexpr (Size != 0) {
      return static_cast<std::uint32_t>(turn % Size) + 1;
    } else {
      // turn % size_ without a division: the quotient below is exact or one short.
      const auto quotient = static_cast<std::uint64_t>((detail::Uint128{turn} * inverse_) >> 64U);
      const std::uint64_t rest = turn - (quotient * size_);
      return static_cast<std::uint32_t>(rest >= size_ ? rest - size_ : rest) + 1;
    }
  }

  [[nodiscard]] std::uint32_t size() const noexcept { return size_; }

  /// Starts again at 1.
  void reset() noexcept { turns_.store(0, std::memory_order_relaxed); }

 private:
  static std::uint32_t checked(std::int64_t size) {
    if (size < 1 || size > INT32_MAX) {
      throw Error({"index ring", "size"}, detail::concat(size, " is not from 1 to ", INT32_MAX));
    }
    return static_cast<std::uint32_t>(size);
  }

  std::atomic<std::uint64_t> turns_{0};
  std::uint32_t size_;
  std::uint64_t inverse_ = 0;
};

}  // namespace gpualloc
