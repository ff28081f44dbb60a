#pragma once

#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/cluster/detail/inspect.hpp>
#include <gpualloc/cluster/detail/manifests.hpp>
#include <gpualloc/cluster/detail/pending.hpp>
#include <gpualloc/cluster/detail/usage.hpp>

// The members of `Cluster` that answer people's questions.
namespace gpualloc {
namespace detail {

inline const Json& one_object(const Json& pod) {
  if (!pod.is_object()) throw Cursor(pod, {"pod"}).expected("a Pod");
  return pod;  // NOLINT(bugprone-return-const-ref-from-parameter): it is only passed on.
}

GPUALLOC_DECL Subject worst_subject(const ClusterState& state, const Json& manifests, const Question& question) {
  return Manifests(state, manifests, question).worst_subject();
}

}  // namespace detail

GPUALLOC_DECL Report Cluster::explain(const Json& pod, const Question& question) const {
  return detail::Manifests(*state_, detail::one_object(pod), question).worst_report();
}

GPUALLOC_DECL Capacity Cluster::capacity(const Json& pod, const Question& question) const {
  return std::move(capacity_all(detail::one_object(pod), question).front());
}

GPUALLOC_DECL ManifestReport Cluster::explain_all(const Json& manifests, const Question& question) const {
  return detail::Manifests(*state_, manifests, question).full_report();
}

GPUALLOC_DECL std::vector<Capacity> Cluster::capacity_all(const Json& manifests, const Question& question) const {
  return detail::Manifests(*state_, manifests, question).capacities();
}

GPUALLOC_DECL Pending Cluster::pending(std::string_view ns, std::string_view selector) const {
  return detail::pending_in(*state_, ns, selector);
}

GPUALLOC_DECL Json Cluster::usage(std::string_view selector) const { return detail::usage_of(*state_, selector); }

GPUALLOC_DECL Json Cluster::usage_by_namespace() const { return detail::usage_by_namespace(*state_); }

GPUALLOC_DECL std::vector<Finding> Cluster::unchecked() const {
  detail::Inspection of_backends{.unchecked = detail::unchecked_in(*state_)};
  for (const auto& backend : state_->backends) backend->inspect(of_backends);
  std::ranges::sort(of_backends.unchecked);
  return std::move(of_backends.unchecked);
}

GPUALLOC_DECL detail::Inspection Cluster::inspect(std::string_view audited_apart) const {
  return detail::inspection_of(*state_, audited_apart);
}

}  // namespace gpualloc
