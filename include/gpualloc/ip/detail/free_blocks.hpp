#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/ip/detail/grid.hpp>
#include <span>

namespace gpualloc::detail {

/// Hands out the lowest blocks of a grid that touch nothing taken. It steps over each taken range at once.
template <class Family>
class FreeBlocks {
 public:
  using Range = IpRange<Family>;

  /// `taken` is sorted by start, may overlap, and must outlive this object.
  FreeBlocks(const Grid<Family>& grid, std::span<const Range> taken) noexcept
      : grid_(grid), taken_(taken), gap_(grid.extent()) {
    find_gap(grid.extent().first);
  }

  [[nodiscard]] bool empty() const noexcept { return left_ == 0; }

  /// The next run of up to `wanted` blocks, which it lowers by their number. Requires that some are left.
  /// A `countless` wish is never met.
  Range take(std::int64_t& wanted) noexcept {
    if (wanted < left_) {
      const Range run = grid_.run(gap_.first, wanted);
      gap_.first.value = run.last.value + 1;
      left_ = left_ == countless ? grid_.count(gap_) : left_ - wanted;
      wanted = 0;
      return run;
    }
    const Range run = left_ == countless ? grid_.over(gap_).extent() : grid_.run(gap_.first, left_);
    if (wanted != countless) wanted -= left_;
    left_ = 0;
    if (run.last != grid_.extent().last) find_gap({run.last.value + 1});
    return run;
  }

 private:
  /// Finds the first free block at or after `start`, which begins a block, and how far the free ones reach.
  void find_gap(IpAddress<Family> start) noexcept {
    const IpAddress<Family> end = grid_.extent().last;
    for (; !taken_.empty() && taken_.front().first.value <= grid_.run(start, 1).last.value;
         taken_ = taken_.subspan(1)) {
      const IpAddress<Family> last = taken_.front().last;
      if (last.value < start.value) continue;
      const IpAddress<Family> spoilt = last.value >= end.value ? end : grid_.block_at(last).last;
      if (spoilt == end) return;
      start.value = spoilt.value + 1;
    }
    gap_ = {start, end};
    if (!taken_.empty()) gap_.last.value = std::min<typename Family::Word>(end.value, taken_.front().first.value - 1);
    left_ = grid_.count(gap_);
  }

  Grid<Family> grid_;
  std::span<const Range> taken_;  // Those not yet passed.
  Range gap_;                     // Free, and starts a block.
  std::int64_t left_ = 0;         // The blocks in the gap; 0 when the grid is used up.
};

}  // namespace gpualloc::detail
