#pragma once

/// `Fleet` and its strategies. Needs no JSON.

#include <gpualloc/placement/adaptive.hpp>
#include <gpualloc/placement/best_fit.hpp>
#include <gpualloc/placement/by_name.hpp>
#include <gpualloc/placement/explanation.hpp>
#include <gpualloc/placement/fgd.hpp>
#include <gpualloc/placement/fleet.hpp>
#include <gpualloc/placement/group_member.hpp>
#include <gpualloc/placement/strategy.hpp>
