#pragma once

/// Devices, requests, grants, and the matcher with its policy concept. Needs no JSON.

#include <gpualloc/devices/checks.hpp>
#include <gpualloc/devices/choosers.hpp>
#include <gpualloc/devices/device.hpp>
#include <gpualloc/devices/grant.hpp>
#include <gpualloc/devices/matcher.hpp>
#include <gpualloc/devices/misfit.hpp>
#include <gpualloc/devices/node_state.hpp>
#include <gpualloc/devices/policy.hpp>
#include <gpualloc/devices/preferences.hpp>
#include <gpualloc/devices/quota.hpp>
#include <gpualloc/devices/request.hpp>
#include <gpualloc/devices/search.hpp>
#include <gpualloc/devices/verdict.hpp>
#include <gpualloc/devices/workload.hpp>
