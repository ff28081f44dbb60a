#pragma once

#include <algorithm>
#include <cstddef>

namespace gpualloc::detail {

/// How many pods have lately left, against how many have come. "Lately" is about as many arrivals as the nodes hold.
class Turnover {
 public:
  void arrive(std::size_t nodes) noexcept {
    const double kept = 1 - (1 / (256 + (8 * static_cast<double>(nodes))));
    arrivals_ = (arrivals_ * kept) + 1;
    departures_ *= kept;
  }
  void depart() noexcept { departures_ += 1; }

  /// 0 while none leaves, and 1 from one departure for two arrivals: a cluster that refuses many still churns.
  [[nodiscard]] double churn() const noexcept { return std::min(1.0, 2 * departures_ / std::max(arrivals_, 1.0)); }

 private:
  double arrivals_ = 0;
  double departures_ = 0;
};

}  // namespace gpualloc::detail
