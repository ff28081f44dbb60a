#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/dpf/keys.hpp>
#include <gpualloc/kube/planner.hpp>

namespace gpualloc::dpf {

/// DPUServiceInterface: keeps a ServiceInterfaceSet in every selected cluster, once any virtual network that it names
/// exists with its VPC and isolation class.
GPUALLOC_DECL Planner interface_planner();

}  // namespace gpualloc::dpf

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dpf/impl/interface_planner.ipp>
#endif
