#pragma once

/// Host ports. Needs neither Boost nor JSON.

#include <gpualloc/ports/allocator.hpp>
#include <gpualloc/ports/bitmap.hpp>
#include <gpualloc/ports/range.hpp>
