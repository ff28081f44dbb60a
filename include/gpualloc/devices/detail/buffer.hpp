#pragma once

#include <algorithm>
#include <cstddef>
#include <gpualloc/core/config.hpp>
#include <vector>

namespace gpualloc::detail {

/// A list of plain values for a hot loop. Unlike a vector's, its `append` is small enough to be inlined always.
template <class T>
class Buffer {
 public:
  void push_back(const T& value) { append() = value; }

  /// A new last item, for the caller to fill in. Building it in place spares a copy that would stall the processor.
  T& append() {
    if (size_ == capacity_) grow();
    return items_[size_++];
  }
  void shrink_to(std::size_t size) noexcept { size_ = size; }
  void clear() noexcept { size_ = 0; }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] const T* data() const noexcept { return items_.data(); }
  [[nodiscard]] const T* begin() const noexcept { return data(); }
  [[nodiscard]] const T* end() const noexcept { return data() + size_; }
  const T& operator[](std::size_t at) const noexcept { return items_[at]; }

 private:
  GPUALLOC_NOINLINE void grow() {
    items_.resize(std::max<std::size_t>(16, 2 * size_));
    capacity_ = items_.size();
  }

  std::vector<T> items_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace gpualloc::detail
