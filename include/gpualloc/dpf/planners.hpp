#pragma once

#include <gpualloc/dpf/chain_planner.hpp>
#include <gpualloc/dpf/interface_planner.hpp>
#include <gpualloc/dpf/ipam_planner.hpp>
#include <gpualloc/dpf/nad_planner.hpp>
#include <vector>

namespace gpualloc::dpf {

/// All four, with their default options.
inline std::vector<Planner> planners() { return {chain_planner(), interface_planner(), ipam_planner(), nad_planner()}; }

}  // namespace gpualloc::dpf
