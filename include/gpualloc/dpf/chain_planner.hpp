#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/dpf/keys.hpp>
#include <gpualloc/kube/planner.hpp>

namespace gpualloc::dpf {

/// DPUServiceChain: keeps a ServiceChainSet in every selected cluster. If a DPFOperatorConfig is observed, no switch's
/// MTU may exceed its high-speed MTU.
GPUALLOC_DECL Planner chain_planner();

}  // namespace gpualloc::dpf

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dpf/impl/chain_planner.ipp>
#endif
