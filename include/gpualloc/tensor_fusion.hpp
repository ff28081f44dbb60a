#pragma once

/// TensorFusion's host ports and indices.

#include <gpualloc/tensor_fusion/claims.hpp>
#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <gpualloc/tensor_fusion/leader.hpp>
