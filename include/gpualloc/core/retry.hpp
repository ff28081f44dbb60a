#pragma once

#include <gpualloc/core/error.hpp>
#include <gpualloc/core/time.hpp>

namespace gpualloc {

/// Growing waits between lookups, for a host that polls instead of watching.
struct RetrySchedule {
  Duration first{};
  double factor = 1;
  double jitter = 0;
  int lookups = 1;  ///< The waits stop growing after this many. Keep looking: giving up would leak the value.

  /// Wait number `attempt`, from 0. `random` is uniform in [0, 1) and only lengthens it.
  /// @throws Error if either is out of range.
  [[nodiscard]] Duration wait(int attempt, double random = 0) const {
    if (attempt < 0) throw Error({"retry schedule", "attempt"}, detail::concat(attempt, " is negative"));
    const bool uniform = random >= 0 && random < 1;
    if (!uniform) throw Error({"retry schedule", "random"}, std::to_string(random) + " is not in [0, 1)");
    double ticks = static_cast<double>(first.count()) * (1 + (jitter * random));
    for (int step = 0; step < attempt && step + 1 < lookups; ++step) ticks *= factor;
    return ticks < 9e18 ? Duration(static_cast<Duration::rep>(ticks)) : Duration::max();
  }
};

}  // namespace gpualloc
