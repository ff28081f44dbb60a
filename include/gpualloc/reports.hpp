#pragma once

/// Questions that span a whole cluster: plans for a dump, and the packing experiment.

#include <gpualloc/reports/plans.hpp>
#include <gpualloc/reports/simulate.hpp>
#include <gpualloc/reports/trace.hpp>
