#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/nearest_miss.hpp>
#include <gpualloc/cluster/detail/pod_state.hpp>
#include <gpualloc/cluster/detail/questions.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Why a node that is not in the scenario might turn a "no" into a "yes", if one might.
inline std::optional<Note> missing_nodes(const ClusterState& state, Candidates among) {
  for (const std::string& name : state.unreadable_nodes) {
    if (!among || std::ranges::find(*among, name) != among->end())
      return Note{"unreadable", concat("node ", printable(name), " could not be read")};
  }
  if (state.pods.listed().empty() && !state.store->shown("Node"))
    return Note{"missing-kind", "the input has no Node objects"};
  return std::nullopt;
}

/// What an answer about a pod takes for granted. `node` is one that it fits, or null.
inline std::vector<Note> notes_on(const Filters& filters, const ClusterState& state, const KnownNode* node) {
  const Subject& subject = filters.subject();
  std::vector<Note> notes = subject.notes;
  const bool shared = !filters.hami().workload().asks().empty();
  const std::string& scheduler = subject.pod.scheduler;
  if (shared && subject.scheduler_checks && !subject.for_hami) {
    notes.push_back(
        {"other-scheduler", concat("it is not for ", quote(state.hami.config().scheduler_name),
                                   ", but is judged by HAMi's rules on the nodes that have HAMi's register")});
  } else if (subject.scheduler_checks && !subject.for_hami && !scheduler.empty() && scheduler != "default-scheduler") {
    notes.push_back({"other-scheduler", concat("its scheduler is ", quote(scheduler),
                                               ", whose own rules, such as queues and gangs, are not judged")});
  }
  for (const auto& [resource, amount] : filters.requests()) {
    const std::string_view sharing = node != nullptr && amount > 1000 ? sharing_of(*node, resource) : "";
    if (sharing.empty()) continue;
    notes.push_back(
        {"replicas", concat(node->title(), " shares ", printable(resource), " by ", sharing,
                            ": several may be one GPU, and its plugin may refuse a container more than one")});
  }
  const auto assume_none = [&](std::string_view kind, std::string_view so) {
    if (!state.store->shown(kind))
      notes.push_back({"missing-kind", concat("the input has no ", kind, " objects, so ", so)});
  };
  assume_none("Pod", "every node counts as idle");
  if (shared || subject.is_new) assume_none("ResourceQuota", "no quota applies");
  if (subject.is_new && !subject.stored) assume_none("LimitRange", "none adds to its resources");
  return notes;
}

/// Writes the `Report` on one pod.
class Reporter {
 public:
  /// @throws Error if the pod is malformed.
  static Report write(Scenario& scenario, Subject subject, Candidates among, bool in_full) {
    const ClusterState& state = scenario.state();
    const Owner self = subject.self();
    Report report;
    if (in_full && subject.stored) report.state_ = state_of(subject, state);
    if (subject.denial) {
      report.settled_ = {Prospect::excluded, "admission would deny it: " + *subject.denial};
    } else if (const auto why = in_full ? settled(subject.pod, subject.stored, state) : std::nullopt) {
      report.settled_ = {Prospect::fits, why->message};
      if (why->reason == Reason::already_bound && subject.pod.phase != "Running")
        note_locks(state.hami, subject.pod.node_name, self, asks_of(subject.pod, state.vendors()), report.state_);
    }
    report.label_ = printable(subject.label);
    if (report.settled_) {
      report.notes_ = std::move(subject.notes);
      return report;
    }

    scenario.remove(self);
    if (!state.holds.empty()) open_held_room(scenario, subject.pod, !in_full);
    Judgement judgement(scenario, std::move(subject));
    const std::vector<Rank> ranks = scenario.open(among);
    judge_all(judgement, ranks, report);
    report.missing_nodes_ = missing_nodes(state, among);
    report.unread_ = judgement.filters()->unread();
    if (in_full) conclude(judgement, ranks, self, report);
    return report;
  }

 private:
  static void judge_all(Judgement& judgement, const std::vector<Rank>& ranks, Report& report) {
    const HamiMatching& hami = judgement.filters()->hami();
    const Nodes devices = judgement.scenario().devices();
    const NodeInfos nodes = judgement.scenario().nodes();
    const bool reads_nodes = judgement.filters()->subject().scheduler_checks;
    ExplanationAccess::begin(report, judgement.scenario().state().fleet.specs(), ranks.size(), hami.lowest_wins());
    for (const Rank rank : ranks) {
      prefetch_ahead(devices, rank);
      if (reads_nodes && rank + 8 < nodes.size()) {
        prefetch(nodes[rank + 8], sizeof(NodeInfo));
        prefetch(&nodes[rank + 4]->known(), sizeof(KnownNode));
      }
      const std::optional<double> score = judgement.judge(rank);
      ExplanationAccess::add(report, *devices[rank], score, hami.scratch(rank), judgement.objections());
    }
    report.filters_ = judgement.filters();
    ExplanationAccess::set_wording(report, report.filters_);
  }

  /// The notes, the locks of the node that the pod is headed for, and the nearest miss.
  static void conclude(Judgement& judgement, const std::vector<Rank>& ranks, const Owner& self, Report& report) {
    const ClusterState& state = judgement.scenario().state();
    const Filters& filters = *judgement.filters();
    const std::optional<std::size_t> first = ExplanationAccess::first_best(report);
    const KnownNode* best = first ? &filters.node(ranks[*first]) : nullptr;
    report.notes_ = notes_on(filters, state, best);
    if (const Allocation* held = state.fleet.allocation(self, Stage::confirmed)) {
      note_locks(state.hami, held->node, self, filters.hami().workload(), report.state_);
    } else if (best != nullptr) {
      note_locks(state.hami, best->name, self, filters.hami().workload_on(ranks[*first]), report.state_);
    }
    if (best == nullptr && report.prospect() == Prospect::not_now)
      report.nearest_miss_ = nearest_miss(report, ranks, judgement);
  }
};

}  // namespace gpualloc::detail
