#pragma once

/// NVIDIA DPF: address plans for DPUServiceIPAM objects, nv-ipam's pools, and the four service reconcilers.

#include <gpualloc/dpf/conflicts.hpp>
#include <gpualloc/dpf/ipam.hpp>
#include <gpualloc/dpf/keys.hpp>
#include <gpualloc/dpf/nodes.hpp>
#include <gpualloc/dpf/planners.hpp>
#include <gpualloc/dpf/pool.hpp>
#include <gpualloc/dpf/selection.hpp>
#include <gpualloc/dpf/validation.hpp>
