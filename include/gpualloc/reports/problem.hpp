#pragma once

#include <cstdint>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/dpf/pool.hpp>
#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <map>
#include <string>
#include <vector>

namespace gpualloc::reports {

/// A finding, and what to do about it.
struct Problem : Finding {
  std::string remedy{};
};

struct Audit {
  std::vector<Problem> problems{};              ///< Sorted.
  std::map<std::string, std::int64_t> kinds{};  ///< How many objects of each the listing has.
  std::vector<Problem> unchecked{};             ///< The accelerators that were not read, and so have no clean bill.
  std::vector<Problem> notes{};                 ///< What may be meant, and may be a mistake.
};

struct AuditOptions {
  tensor_fusion::HostPortOptions ports{};  ///< TensorFusion's ranges, and its domain.
  std::vector<dpf::ClusterPool> pools{};   ///< nv-ipam's pools in other clusters.
};

}  // namespace gpualloc::reports
