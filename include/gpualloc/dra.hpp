#pragma once

/// Dynamic Resource Allocation: CEL selectors, and an allocator of ResourceClaims that says why not.

#include <gpualloc/dra/allocator.hpp>
#include <gpualloc/dra/keys.hpp>
#include <gpualloc/dra/selector.hpp>
#include <gpualloc/dra/verdict.hpp>
