#pragma once

#include <cstddef>
#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/reports/packing.hpp>
#include <gpualloc/reports/trace.hpp>
#include <memory>
#include <string_view>
#include <vector>

namespace gpualloc {

class Fleet;

namespace detail {
class Experiment;
}  // namespace detail

/// Two packing experiments on a `Fleet`. In both, a pod that fits must be placed, and ties between nodes go by an order
/// that is drawn once for the run. It is immutable, so threads may run it at once.
class Simulation {
 public:
  /// @throws Error if an amount is out of range, no node has a GPU, no pod asks for one, or a run would be too long.
  GPUALLOC_DECL explicit Simulation(Trace trace);

  /// Its nodes and pods.
  [[nodiscard]] GPUALLOC_DECL const Trace& trace() const noexcept;

  /// The experiment of Weng et al. (USENIX ATC 2023). The pods are shuffled and thinned or padded until they ask for
  /// 130% of the GPUs, then offered one by one to an empty cluster. None leaves, and a rejected one is gone for good.
  /// One run under `hami` (HAMi's binpack for nodes and devices), `best-fit`, `fgd` or `adaptive`.
  /// FGD is given the mix of the whole trace in advance, as published. @throws Error for another name.
  [[nodiscard]] GPUALLOC_DECL Packing run(std::string_view strategy, std::uint64_t seed) const;

  /// The same on an empty fleet with a strategy of your own. The pods are still on it afterwards.
  GPUALLOC_DECL Packing run(Fleet& fleet, std::uint64_t seed) const;

  /// The experiment with departures. Pods drawn from the trace arrive at random for 18 hours, of which the last 12 are
  /// measured. Each stays for its lifetime, held to between a minute and six hours; without one, for a random time of
  /// about an hour. `fgd` learns its mix here, as on a cluster. The arrivals depend on the seed and the load alone.
  /// @throws Error if a term is out of range, no pod that wants a GPU fits, or the run would be too long.
  [[nodiscard]] GPUALLOC_DECL SteadyState churn(std::string_view strategy, const Churn& terms,
                                                std::uint64_t seed) const;
  GPUALLOC_DECL SteadyState churn(Fleet& fleet, const Churn& terms, std::uint64_t seed) const;

 private:
  std::shared_ptr<const detail::Experiment> experiment_;
};

}  // namespace gpualloc

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/reports/impl/simulate.ipp>
#endif
