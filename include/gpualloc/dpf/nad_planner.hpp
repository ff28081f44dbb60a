#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/dpf/keys.hpp>
#include <gpualloc/kube/planner.hpp>

namespace gpualloc::dpf {

/// DPUServiceNAD: keeps a NetworkAttachmentDefinition, with its CNI configuration, in every selected cluster.
GPUALLOC_DECL Planner nad_planner();

}  // namespace gpualloc::dpf

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dpf/impl/nad_planner.ipp>
#endif
