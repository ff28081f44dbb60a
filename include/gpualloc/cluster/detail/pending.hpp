#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/questions.hpp>
#include <gpualloc/cluster/pending.hpp>
#include <gpualloc/core/detail/interruption.hpp>
#include <gpualloc/kube/detail/selector_text.hpp>
#include <map>
#include <string>
#include <tuple>
#include <utility>

namespace gpualloc::detail {

/// Equal for waiting pods that get one answer, as the replicas of a workload do; empty for one that has its own.
inline std::string likeness_of(const Subject& subject, const ClusterState& state) {
  const Cursor root = subject.root();
  bool own = !subject.pod.nominated_node.empty() || root["spec"]["resourceClaims"];
  state.fleet.each_booking(subject.self(), [&](const Booking& /*booking*/) { own = true; });
  Json spec = root["spec"].json();
  Json claims = Json::array();
  for (const Cursor& volume : root["spec"]["volumes"].items()) {
    own = own || volume["ephemeral"];
    if (volume["persistentVolumeClaim"]) claims.push_back(volume["persistentVolumeClaim"].json());
  }
  if (own) return {};
  spec["volumes"] = std::move(claims);
  return concat(subject.pod.meta.ns, dump(root["metadata"]["labels"].json()),
                dump(root["metadata"]["annotations"].json()), dump(spec), subject.caveats.size());
}

inline Pending pending_in(const ClusterState& state, std::string_view ns, std::string_view selector_text) {
  const ObjectSelector selector = parse_selector(selector_text);
  using Cause = std::tuple<Prospect, std::string, std::string>;
  std::map<std::string, Cause> answered;
  const auto cause_of = [&](Subject subject) {
    const std::string likeness = likeness_of(subject, state);
    if (const auto known = answered.find(likeness); known != answered.end()) return known->second;
    const Report report = report_on(Scenario(state), std::move(subject), std::nullopt, true);
    const Note cause = report.cause();
    Cause found{report.prospect(), cause.code, cause.message};
    if (!likeness.empty()) answered.emplace(likeness, found);
    return found;
  };

  std::map<Cause, std::vector<Owner>> by_cause;
  std::size_t count = 0;
  for (const auto& [owner, waiting] : state.waiting) {
    interruption_point();
    if (!ns.empty() && owner.ns() != ns) continue;
    if (!selector.matches(Cursor(waiting.object, {})["metadata"]["labels"].text_map())) continue;
    ++count;
    try {
      by_cause[cause_of(subject_of(state, waiting.object, {.scheduler_checks = true}))].push_back(owner);
    } catch (const Error& error) {
      const std::string problem = concat(printable(error.field()), ": ", error.problem());
      by_cause[{Prospect::cannot_tell, "unreadable", problem}].push_back(owner);
    }
  }

  Pending all;
  for (auto& [cause, pods] : by_cause) {
    const auto smaller = [size = pods.size()](const PendingGroup& other) { return other.pods.size() < size; };
    const auto place = std::ranges::find_if(all.groups, smaller);
    all.groups.insert(place, {{std::get<1>(cause), std::get<2>(cause)}, std::get<0>(cause), std::move(pods)});
  }
  all.message = count == 0 ? "no pod waits"
                           : concat(counted(count, "pod"), count == 1 ? " waits, for " : " wait, for ",
                                    counted(all.groups.size(), "cause"));
  return all;
}

}  // namespace gpualloc::detail
