#pragma once

#include <algorithm>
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

inline void drain_stale_sites(ServicePass& pass) {
  for (const Site& site : pass.sites()) {
    if (site.is_stale()) pass.remove_children(site, "the cluster is not selected, and this frees its blocks");
  }
}

/// Another cluster that has a pool, or that may have one unseen when the selected cluster is to get its first. With no
/// record, that one could give out the same addresses.
inline const Site* rival_site(const std::vector<Site>& sites) {
  const auto selected = std::ranges::find_if(sites, &Site::selected);
  if (selected == sites.end()) return nullptr;
  const auto rival = std::ranges::find_if(sites, [&](const Site& site) {
    return &site != &*selected && (site.selected || site.is_stale() || (site.failure && selected->children.empty()));
  });
  return rival == sites.end() ? nullptr : &*rival;
}

inline constexpr std::string_view record_field = "status.dpuClusterAllocations";

/// Whether the pool may be applied in this pass although nothing records it. If not, the pass has failed.
inline bool serve_unrecorded(ServicePass& pass) {
  const Site* rival = rival_site(pass.sites());
  if (rival == nullptr) return true;
  drain_stale_sites(pass);
  pass.fail("unrecorded",
            Error({{}, record_field}, concat("is not kept for this object, so no pool is applied while cluster ",
                                             printable(rival->name), " may have one")));
  return false;
}

/// Writes the allocation to the status, and returns whether the pools may be applied in this pass all the same.
/// That a definition has no such field shows once a pass has written it and it is not there.
inline bool record_allocations(ServicePass& pass, const Json& allocations) {
  Json status;
  status["dpuClusterAllocations"] = allocations;
  const LastPass& last = pass.last_pass();
  const Cursor& object = pass.input().object;
  const bool absent = !object["status"]["dpuClusterAllocations"];
  if (absent && last.concluded() && !IpamSpec(object).layout().quota && rival_site(pass.sites()) == nullptr) {
    pass.record_in_passing(std::move(status));
    // With no record, every pass takes the blocks from the pool.
    std::erase_if(pass.plan().findings, [](const Finding& found) { return found.code == "recovered"; });
    return true;
  }
  constexpr std::string_view problem =
      "was written and did not stay, so the CustomResourceDefinition lacks it. Without it, only one cluster and no "
      "quota can be served, and only once no other cluster can have a pool";
  if (absent && (last.committed() || last.says(problem))) {
    drain_stale_sites(pass);
    pass.fail_to_commit(std::move(status), Error({{}, record_field}, problem));
  } else {
    pass.commit(std::move(status));
  }
  return false;
}

inline void reconcile_ipam(ServicePass& pass) {
  const Pass& input = pass.input();
  require_namespace(input.object, input.options["required_namespace"].text());
  const auto addresses = plan_sites(input, pass.sites());
  if (!addresses) {
    drain_stale_sites(pass);
    const std::string_view message = addresses.refusal().message;
    const std::string_view problem = message.substr(printable(input.label).size() + 2);
    return pass.fail(to_string(addresses.refusal().reason), Error({}, problem));
  }
  for (const Finding& found : addresses->findings()) pass.plan().findings.push_back(found);
  const bool may_apply = addresses->recordable()
                             ? addresses->committed() || record_allocations(pass, addresses->allocations())
                             : serve_unrecorded(pass);
  if (!may_apply) return;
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
