#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/satisfied.hpp>
#include <gpualloc/kube/plan.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <map>
#include <string>
#include <string_view>

// A write can succeed and change nothing: the API server drops a field that the definition lacks, or a webhook puts
// the old value back. The next plan then has the same write, and so would every later one.
namespace gpualloc::detail {

inline constexpr std::string_view not_stored_code = "not-stored";
inline constexpr std::string_view not_stored_problem =
    "was written and did not stay; its CustomResourceDefinition may lack the field, or something else changes it";

/// Whether `action` is `made` again: a patch of the same version, which that one has not moved, or the very same write.
inline bool repeats(const Action& action, const Action& made) {
  const bool rewrites = action.verb == Verb::apply || action.verb == Verb::patch || action.verb == Verb::patch_status;
  if (!rewrites || action.counts_retry || action.verb != made.verb) return false;
  if (action.name != made.name || action.ns != made.ns || action.kind != made.kind || action.cluster != made.cluster)
    return false;
  const std::string& version = action.precondition.resource_version;
  return action.body == made.body || (!version.empty() && version == made.precondition.resource_version);
}

/// Fails `plan` if it repeats a write of `previous`, naming the field. The write stays, to be tried with back-off.
inline void report_repeated_writes(Plan& plan, const Plan& previous, const Snapshot& observed) {
  std::multimap<std::string_view, const Action*> by_name;
  for (const Action& made : previous.actions) by_name.emplace(made.name, &made);
  for (const Action& action : plan.actions) {
    const auto [first, last] = by_name.equal_range(action.name);
    if (std::none_of(first, last, [&](const auto& made) { return repeats(action, *made.second); })) continue;
    const Json* stored = observed.listed(action.kind, action.cluster)
                             ? observed.find(action.kind, {action.ns, action.name}, action.cluster)
                             : nullptr;
    std::string label = object_label(action.kind, action.ns, action.name);
    if (!action.cluster.empty()) label += " in cluster " + action.cluster;
    const std::string field = stored == nullptr ? "" : first_change(*stored, action.body);
    plan.findings.push_back(finding(not_stored_code, {label, field}, not_stored_problem));
    if (!plan.error) plan.error = plan.findings.back().message;
  }
}

}  // namespace gpualloc::detail
