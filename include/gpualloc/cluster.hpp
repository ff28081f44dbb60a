#pragma once

/// Kubernetes objects in; admissions, explanations and placements out.

#include <gpualloc/cluster/capacity.hpp>
#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/cluster/extender.hpp>
#include <gpualloc/cluster/manifest_report.hpp>
#include <gpualloc/cluster/pending.hpp>
#include <gpualloc/cluster/placement.hpp>
#include <gpualloc/cluster/prospect.hpp>
#include <gpualloc/cluster/question.hpp>
#include <gpualloc/cluster/report.hpp>
#include <gpualloc/cluster/room.hpp>
#include <gpualloc/cluster/scenario.hpp>
#include <gpualloc/vendors/hami.hpp>
