#pragma once

#include <gpualloc/dpf/detail/service_pass.hpp>
#include <gpualloc/dpf/ipam.hpp>
#include <gpualloc/dpf/ipam_planner.hpp>
#include <gpualloc/dpf/validation.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {
namespace detail {

inline Result<dpf::IpamPlan> plan_sites(const Pass& input, const std::vector<Site>& sites) {
  std::vector<std::string> selected;
  dpf::IpamOptions options{.relocate = input.options["relocate"].boolean()};
  for (const Site& site : sites) {
    if (site.selected) selected.push_back(site.name);
    if (site.failure || site.is_stale()) options.draining.push_back(site.name);
    for (const Json* pool : site.children) options.pools.push_back({site.name, *pool});
  }
  return dpf::plan_ipam(input.object.json(), selected, options);
}

inline void reconcile_ipam(ServicePass& pass) {
  const Pass& input = pass.input();
  require_namespace(input.object, input.options["required_namespace"].text());
  const auto addresses = plan_sites(input, pass.sites());
  if (!addresses) {
    for (const Site& site : pass.sites()) {
      if (site.is_stale()) pass.remove_children(site, "the cluster is not selected, and this frees its blocks");
    }
    const std::string_view message = addresses.refusal().message;
    const std::string_view problem = message.substr(printable(input.label).size() + 2);
    return pass.fail(to_string(addresses.refusal().reason), Error({}, problem));
  }
  for (const Finding& found : addresses->findings()) pass.plan().findings.push_back(found);
  if (!addresses->committed()) {
    Json status;
    status["dpuClusterAllocations"] = addresses->allocations();
    return pass.commit(std::move(status));
  }
  for (Site& site : pass.sites()) {
    if (site.selected) site.desired = addresses->pool(site.name);
  }
  pass.distribute();
}

inline bool is_pool_ready(const Json& pool, bool /*changing*/) {
  const Json& allocations = member_of(member_of(pool, "status"), "allocations");
  return allocations.is_array() && !allocations.empty();
}

}  // namespace detail

namespace dpf {

GPUALLOC_DECL Planner ipam_planner() {
  detail::Reconciler reconciler = detail::service_reconciler({.kind = "DPUServiceIPAM",
                                                              .finalizer = ipam_finalizer,
                                                              .field_manager = "dpuserviceipamcontroller",
                                                              .condition_prefix = "DPUIPAMObject",
                                                              .child_api_version = pool_api_version,
                                                              .child_kinds = {"CIDRPool", "IPPool"},
                                                              .owner_labels = detail::ipam_owner,
                                                              .reconcile = detail::reconcile_ipam,
                                                              .is_ready = detail::is_pool_ready,
                                                              .holders = detail::block_holders});
  reconciler.options["relocate"] = false;
  reconciler.options["required_namespace"] = "";
  reconciler.check_options = [](const detail::Cursor& options) {
    static_cast<void>(options["relocate"].boolean());
    static_cast<void>(options["required_namespace"].text());
  };
  return Planner(std::move(reconciler));
}

}  // namespace dpf
}  // namespace gpualloc
