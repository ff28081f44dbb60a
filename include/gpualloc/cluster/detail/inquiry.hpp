#pragma once

#include <gpualloc/cluster/detail/nearest_miss.hpp>
#include <gpualloc/cluster/detail/pod_state.hpp>
#include <gpualloc/cluster/detail/unread.hpp>
#include <gpualloc/cluster/report.hpp>
#include <optional>
#include <string>
#include <utility>

namespace gpualloc::detail {

/// Writes the `Report` on one pod. The state must outlive it.
class Inquiry {
 public:
  /// @throws Error if the pod's request is malformed.
  Inquiry(const ClusterState& state, const kube::Pod& pod)
      : state_(&state),
        self_(pod.meta.name.empty() ? Owner(pod.meta.ns, "(unnamed)") : pod.owner()),
        report_(pod, workload_of(pod, *state.vendors), state.vendors) {
    report_.unread_ = unread_requests(pod, asked(), *state.vendors);
  }

  /// Judges the devices, and nothing else.
  Report devices(Candidates among) && {
    judge(among);
    return std::move(report_);
  }

  Report all(const Subject& subject, const Question& question) && {
    const auto names = nodes_asked(question, state_->fleet);
    const kube::Pod& pod = subject.pod;
    if (subject.stored) report_.state_ = state_of(subject, asked(), *state_);
    if (subject.denial) {
      report_.settled_ = {Prospect::excluded, "admission would deny it: " + without_label(*subject.denial, pod)};
    } else if (subject.stored && pod.stopped()) {
      report_.settled_ = {Prospect::fits, "has finished, and is not placed again"};
    } else if (subject.stored && !pod.node_name.empty()) {
      report_.settled_ = {Prospect::fits,
                          concat("is already bound to ", printable(pod.node_name), ", and is not placed again")};
      if (pod.phase != "Running") note_locks(*state_, pod.node_name, self_, asked(), report_.state_);
    } else {
      judge(names ? Candidates(*names) : std::nullopt);
      std::optional<SchedulerChecks> checks;
      if (question.scheduler_checks) apply(checks.emplace(*state_, pod, subject.root(), &self_));
      conclude(checks ? &*checks : nullptr);
    }
    return std::move(report_);
  }

 private:
  [[nodiscard]] const Workload& asked() const noexcept { return report_.workload_; }

  static std::string without_label(const std::string& message, const kube::Pod& pod) {
    const std::string label = printable(pod.title()) + ": ";
    return message.starts_with(label) ? message.substr(label.size()) : message;
  }

  void judge(Candidates among) {
    static_cast<Explanation&>(report_) = state_->fleet.explain(self_, asked(), among);
    if (only_unread(asked(), report_.unread_) == nullptr) return;
    for (std::size_t at = 0; at < report_.size(); ++at)
      ExplanationAccess::bar(report_, at, {ruling_of({.misfit = Misfit::request_not_read})});
  }

  void apply(const SchedulerChecks& checks) {
    for (std::size_t at = 0; at < report_.size(); ++at)
      ExplanationAccess::bar(report_, at, checks.objections(*state_->fleet.node(report_.spec(at).name)));
  }

  /// The locks of the node that the pod is headed for, or else the nearest miss.
  void conclude(const SchedulerChecks* checks) {
    const std::vector<std::string> best = report_.best();
    const Allocation* held = state_->fleet.allocation(self_, Stage::confirmed);
    if (held != nullptr || !best.empty())
      note_locks(*state_, held != nullptr ? held->node : best.front(), self_, asked(), report_.state_);
    if (!best.empty()) return;
    report_.nearest_miss_ = NearestMissSearch(report_, state_->fleet, asked(), self_, checks).run([&](std::size_t at) {
      return report_.prospect_at(at) == Prospect::not_now;
    });
  }

  const ClusterState* state_;
  Owner self_;
  Report report_;
};

}  // namespace gpualloc::detail
