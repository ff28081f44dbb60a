#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/objects.hpp>
#include <gpualloc/dra/keys.hpp>
#include <gpualloc/kube/action.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The writes that record an allocation on a claim.
namespace gpualloc::dra::detail {

inline Action write_to(const Claim& claim, Verb verb, bool at_its_version, std::string reason) {
  Action action{verb, claim.api_version, "ResourceClaim", claim.meta.ns, claim.meta.name, {}, std::move(reason)};
  Json& metadata = action.body["metadata"] = Json::object();
  if (!claim.meta.uid.empty()) metadata["uid"] = claim.meta.uid;
  if (at_its_version && !claim.meta.resource_version.empty()) metadata["resourceVersion"] = claim.meta.resource_version;
  action.precondition = precondition_in(metadata);
  return action;
}

inline void add_consumer(Json& consumers, const Consumer& consumer) {
  Json& entry = consumers.emplace_back();
  if (!consumer.api_group.empty()) entry["apiGroup"] = consumer.api_group;
  entry["resource"] = consumer.resource;
  entry["name"] = consumer.name;
  entry["uid"] = consumer.uid;
}

/// The finalizer and then the status, as kube-scheduler writes them. The first is conditional on the claim's version.
/// That changes the version, so a second carries only the UID; the API server refuses to change an allocation.
inline void add_writes(const Claim& claim, const Json& allocation, const std::optional<Owner>& pod,
                       std::vector<Action>& actions) {
  const bool adds_pod = pod && !claim.is_reserved_for(*pod);
  if (claim.allocation && !adds_pod) return;
  const bool adds_finalizer =
      !claim.allocation && std::ranges::find(claim.finalizers, keys::finalizer) == claim.finalizers.end();
  if (adds_finalizer) {
    actions.push_back(write_to(claim, Verb::patch, true, "keep the claim while it holds devices"));
    (actions.back().body["metadata"]["finalizers"] = claim.finalizers).push_back(keys::finalizer);
  }
  actions.push_back(write_to(claim, Verb::patch_status, !adds_finalizer,
                             claim.allocation ? "let one more pod use the claim" : "record the claim's devices"));
  Json& status = actions.back().body["status"];
  if (!claim.allocation) status["allocation"] = allocation;
  if (!adds_pod) return;
  for (const Consumer& consumer : claim.reserved_for) add_consumer(status["reservedFor"], consumer);
  add_consumer(status["reservedFor"], {"", "pods", std::string(pod->name()), std::string(pod->uid())});
}

}  // namespace gpualloc::dra::detail
