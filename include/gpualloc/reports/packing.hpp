#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// The terms and the results of the packing experiments.
namespace gpualloc {

/// One run of the packing experiment. Every figure is in percent.
struct Packing {
  /// The GPU capacity that is allocated, for each whole percent of it that has arrived, from 0 to 130.
  std::vector<double> allocated{};
  /// Of the pods that had arrived by 100% and by 130%, those rejected: all, and those that want several GPUs.
  double rejected_100 = 0;
  double rejected_130 = 0;
  double large_rejected_100 = 0;
  double large_rejected_130 = 0;
  std::size_t pods = 0;  ///< How many were offered.

  [[nodiscard]] double a100() const { return allocated.at(100); }
  [[nodiscard]] double a130() const { return allocated.at(130); }
};

/// The terms of the experiment in which pods also leave.
struct Churn {
  double load = 1;     ///< What the pods would hold on average if all were placed, as a part of the GPUs.
  bool queue = false;  ///< Whether a pod that does not fit waits for up to an hour, rather than being lost at once.
  double moves = 0;    ///< For each arrival, how many running pods may be moved to make room.
  std::int64_t most_nodes = 400;  ///< Of more nodes, every second, third or later one is taken.
};

/// One run of that experiment, over the hours that are measured. Shares are in percent.
struct SteadyState {
  double allocated = 0;  ///< The time average, of the GPU capacity.
  double offered = 0;    ///< The same if every pod had been placed as it came.
  double lost = 0;       ///< Of the pods.
  /// The same for each size of pod, smallest first: `0` GPUs, a `share` of one, `1`, `2` and so on.
  std::vector<std::pair<std::string, double>> lost_by_size{};
  double moves = 0;          ///< For each 100 arrivals.
  double wait = 0;           ///< The mean of the pods that were placed, in seconds.
  std::size_t pods = 0;      ///< How many arrived.
  std::size_t nodes = 0;     ///< How many were taken.
  std::size_t left_out = 0;  ///< The trace's pods that fit none of those even when it is empty.
  std::size_t undated = 0;   ///< The trace's other pods that have no lifetime, so that one was drawn.
};

}  // namespace gpualloc
