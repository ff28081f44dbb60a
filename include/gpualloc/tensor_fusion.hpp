#pragma once

/// TensorFusion's host ports, indices, GPU allocator and reconcile planners.

#include <gpualloc/tensor_fusion/billing.hpp>
#include <gpualloc/tensor_fusion/claims.hpp>
#include <gpualloc/tensor_fusion/gpu_allocator.hpp>
#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <gpualloc/tensor_fusion/leader.hpp>
#include <gpualloc/tensor_fusion/planners.hpp>
#include <gpualloc/tensor_fusion/pod_state.hpp>
