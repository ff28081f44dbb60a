#pragma once

/// Questions that span a whole cluster: the audit, plans for a dump, and the packing experiments.

#include <gpualloc/reports/audit.hpp>
#include <gpualloc/reports/cluster.hpp>
#include <gpualloc/reports/cluster_trace.hpp>
#include <gpualloc/reports/packing.hpp>
#include <gpualloc/reports/plans.hpp>
#include <gpualloc/reports/simulate.hpp>
#include <gpualloc/reports/trace.hpp>
