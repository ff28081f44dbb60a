#pragma once

#include <cstdint>
#include <gpualloc/dpf/chain_planner.hpp>
#include <gpualloc/dpf/detail/service_set.hpp>
#include <optional>
#include <string>

namespace gpualloc {
namespace detail {

/// Empty if no DPFOperatorConfig is observed.
inline std::optional<std::int64_t> high_speed_mtu(const Snapshot& observed) {
  if (!observed.listed("DPFOperatorConfig")) return std::nullopt;
  const Snapshot::Objects configs = observed.list("DPFOperatorConfig");
  if (configs.empty()) return std::nullopt;
  if (configs.size() > 1)
    throw Error({}, concat("there are ", configs.size(), " DPFOperatorConfigs; there must be one"));
  const std::string label = peek_label("DPFOperatorConfig", *configs.front());
  return Cursor(*configs.front(), {label})["spec"]["networking"]["highSpeedMTU"].integer(default_service_mtu);
}

inline void reconcile_chain(ServicePass& pass) {
  const Json set = render_set(pass.input(), "ServiceChainSet");
  if (const auto most = high_speed_mtu(*pass.input().observed)) {
    for (const Cursor& one : pass.input().object["spec"]["template"]["spec"]["template"]["spec"]["switches"].items()) {
      const std::int64_t mtu = one["serviceMTU"].integer(default_service_mtu);
      if (mtu > *most) throw Error({}, concat("MTU ", mtu, " can't be bigger than the high speed MTU ", *most));
    }
  }
  pass.distribute(set);
}

}  // namespace detail

namespace dpf {

GPUALLOC_DECL Planner chain_planner() {
  return Planner(detail::service_reconciler({.kind = "DPUServiceChain",
                                             .finalizer = chain_finalizer,
                                             .field_manager = "dpuservicechaincontroller",
                                             .condition_prefix = "ServiceChainSet",
                                             .child_api_version = api_version,
                                             .child_kinds = {"ServiceChainSet"},
                                             .reconcile = detail::reconcile_chain,
                                             .is_ready = detail::is_set_ready},
                                            {{"operator.dpu.nvidia.com/v1alpha1", "DPFOperatorConfig"}}));
}

}  // namespace dpf
}  // namespace gpualloc
