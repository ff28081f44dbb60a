#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/time.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <string>
#include <vector>

namespace gpualloc::tensor_fusion {

struct BillingOptions {
  std::string domain{default_domain};
  bool legacy_status = false;  ///< For v1.34.4's tags and costs.
  Json gpu_infos{};            ///< Prices for models that no ProviderConfig has: `fullModelName` and `costPerHour`.
};

/// One point for a time-series database.
struct BillingLine {
  std::string measurement{};
  TextMap tags{};
  Json fields{};  ///< Counts are integers, and all amounts are floating-point.

  friend bool operator==(const BillingLine&, const BillingLine&) = default;
};

struct Billing {
  std::vector<BillingLine> lines{};  ///< Those of workers, then of nodes, then of pools, each by name.
  std::vector<Finding> findings{};   ///< What has no line because it cannot be read, or no cost for want of a price.
};

/// What the operator's metrics recorder writes for the `period` that ends at `now`. It reads Pods, GPUs, GPUNodes,
/// GPUPools, TensorFusionWorkloads and, if they are listed, ProviderConfigs.
/// @throws Error if one of the others is not listed, `period` is negative or an option is malformed.
GPUALLOC_DECL Billing billing(const Snapshot& observed, Duration period, Time now, const BillingOptions& options = {});

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/billing.ipp>
#endif
