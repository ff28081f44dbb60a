#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/planner.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>

namespace gpualloc::tensor_fusion {

/// SchedulingConfigTemplate: checks the template, and holds back its deletion while a pool uses it.
/// `pool_planner().affected` names the pools to plan again when it changes.
GPUALLOC_DECL Planner scheduling_template_planner(const Keys& keys = Keys());

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/scheduling_template_planner.ipp>
#endif
