#pragma once

#include <cstddef>
#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/reports/trace.hpp>
#include <memory>
#include <string_view>
#include <vector>

namespace gpualloc {

class Fleet;

namespace detail {
class Experiment;
}  // namespace detail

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

/// The experiment of Weng et al. (USENIX ATC 2023), on a `Fleet`. The pods are shuffled and thinned or padded until
/// they ask for 130% of the GPUs, then offered one by one to an empty cluster. A pod that fits must be placed, any
/// other is rejected for good, and nothing leaves. Ties between nodes go by an order that is drawn once for the run. It
/// is immutable, so threads may run it at once.
class Simulation {
 public:
  /// @throws Error if an amount is out of range, no node has a GPU, no pod asks for one, or a run would be too long.
  GPUALLOC_DECL explicit Simulation(Trace trace);

  /// One run under `hami` (HAMi's binpack for nodes and devices), `best-fit`, `fgd` or `adaptive`.
  /// FGD is given the mix of the whole trace in advance, as published. @throws Error for another name.
  [[nodiscard]] GPUALLOC_DECL Packing run(std::string_view strategy, std::uint64_t seed) const;

  /// The same on an empty fleet with a strategy of your own. The pods are still on it afterwards.
  GPUALLOC_DECL Packing run(Fleet& fleet, std::uint64_t seed) const;

 private:
  std::shared_ptr<const detail::Experiment> experiment_;
};

}  // namespace gpualloc

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/reports/impl/simulate.ipp>
#endif
