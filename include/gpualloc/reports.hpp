#pragma once

/// Questions that span a whole dump of a cluster.

#include <gpualloc/reports/plans.hpp>
