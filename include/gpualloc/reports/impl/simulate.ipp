#pragma once

#include <cstdint>
#include <gpualloc/reports/detail/churning.hpp>
#include <gpualloc/reports/detail/filling.hpp>
#include <gpualloc/reports/simulate.hpp>
#include <memory>
#include <string_view>

namespace gpualloc {

GPUALLOC_DECL Simulation::Simulation(Trace trace)
    : experiment_(std::make_shared<const detail::Experiment>(std::move(trace))) {}

GPUALLOC_DECL const Trace& Simulation::trace() const noexcept { return experiment_->trace(); }

GPUALLOC_DECL Packing Simulation::run(std::string_view strategy, std::uint64_t seed) const {
  Fleet fleet;
  if (strategy == "fgd") {
    fleet.set_strategy(strategy::Fgd(experiment_->workloads()));
  } else {
    set_strategy(fleet, strategy);
  }
  return run(fleet, seed);
}

GPUALLOC_DECL Packing Simulation::run(Fleet& fleet, std::uint64_t seed) const {
  return detail::run_filling(*experiment_, fleet, seed);
}

GPUALLOC_DECL SteadyState Simulation::churn(std::string_view strategy, const Churn& terms, std::uint64_t seed) const {
  Fleet fleet;
  set_strategy(fleet, strategy);
  return churn(fleet, terms, seed);
}

GPUALLOC_DECL SteadyState Simulation::churn(Fleet& fleet, const Churn& terms, std::uint64_t seed) const {
  return detail::Churning(*experiment_, terms, fleet, seed).run();
}

}  // namespace gpualloc
