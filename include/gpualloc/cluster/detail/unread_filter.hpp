#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/other_sharers.hpp>
#include <gpualloc/cluster/detail/subject.hpp>
#include <gpualloc/scheduling/detail/filter.hpp>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// Whether the card of one of KAI's pods is counted, through the pod that holds it whole.
inline bool is_counted_whole(const PodInfo& pod, const NodeInfo& node) {
  const auto group = lookup(pod.labels, kai_group_label);
  return group && std::ranges::any_of(node.pods(), [&](const Resident& other) {
           return other.pod->ns.ends_with("reservation") && lookup(other.pod->labels, kai_group_label) == group;
         });
}

/// Raises what was not read or judged, of the pod and of each node, and belongs to no other filter.
class UnreadFilter final : public Filter {
 public:
  /// `judged` are the backends that judge this pod, and so know what their own pods hold.
  UnreadFilter(const Subject& subject, bool asks_accelerators, std::vector<std::string_view> judged, bool has_uncounted)
      : Filter(""),
        judged_(std::move(judged)),
        asks_accelerators_(asks_accelerators),
        reads_nodes_(subject.scheduler_checks),
        reads_pods_(has_uncounted && (asks_accelerators || subject.scheduler_checks)) {
    for (const Note& note : subject.doubts) everywhere_.push_back(doubt_that(note));
    for (const Note& note : subject.caveats) everywhere_.emplace_back(doubt_that(note)).cause = Cause::caveat;
  }

  [[nodiscard]] bool has_work() const noexcept { return reads_nodes_ || reads_pods_ || !everywhere_.empty(); }

  void check(const NodeInfo& node, Rank /*rank*/, Objections& found) override {
    found.insert(found.end(), everywhere_.begin(), everywhere_.end());
    if (reads_nodes_ && !node.known().flaw.empty()) found.push_back(doubt_that({"unreadable", node.known().flaw}));
    if (!reads_pods_ || !node.has_uncounted()) return;
    for (const Resident& resident : node.pods()) {
      for (const Uncounted& use : resident.pod->uncounted) {
        const auto who = [&] { return concat(pod_label(*resident.owner), " on ", node.known().title()); };
        if (use.kind == Uncounted::Kind::unreadable) {
          found.push_back(doubt_that({"unreadable", concat("what ", who(), " uses could not be read")}));
        } else if (use.kind == Uncounted::Kind::other_sharer && competes(use.what) &&
                   !is_counted_whole(*resident.pod, node)) {
          found.push_back(
              doubt_that({"other-sharer", concat(who(), " has a share from ", use.what, ", which is not counted")}));
        }
      }
    }
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& /*node*/) const override {
    return doubt(objection).message;
  }

 private:
  [[nodiscard]] bool competes(std::string_view sharer) const {
    return asks_accelerators_ && std::ranges::find(judged_, sharer) == judged_.end();
  }

  std::vector<std::string_view> judged_;
  bool asks_accelerators_;
  bool reads_nodes_;
  bool reads_pods_;
  Objections everywhere_;
};

}  // namespace gpualloc::detail
