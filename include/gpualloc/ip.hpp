#pragma once

/// IPv4 and IPv6 addresses, ranges and range sets, and the calculator that shares a network among clusters.

#include <gpualloc/ip/address.hpp>
#include <gpualloc/ip/allocation.hpp>
#include <gpualloc/ip/exclusion_calculator.hpp>
#include <gpualloc/ip/layout.hpp>
#include <gpualloc/ip/range.hpp>
#include <gpualloc/ip/range_set.hpp>
