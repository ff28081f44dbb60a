#pragma once

#include <gpualloc/kube/json.hpp>
#include <string>

namespace gpualloc::dpf {

/// An nv-ipam IPPool or CIDRPool, rendered or observed, and the DPU cluster that it is in.
struct ClusterPool {
  std::string cluster{};
  Json pool{};
};

}  // namespace gpualloc::dpf
