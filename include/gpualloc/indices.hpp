#pragma once

/// Ring indices and their per-node locks. Needs neither Boost nor JSON.

#include <gpualloc/indices/locks.hpp>
#include <gpualloc/indices/ring.hpp>
