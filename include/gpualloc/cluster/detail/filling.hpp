#pragma once

#include <algorithm>
#include <gpualloc/cluster/capacity.hpp>
#include <gpualloc/cluster/detail/judgement.hpp>
#include <gpualloc/cluster/detail/questions.hpp>
#include <gpualloc/core/detail/interruption.hpp>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Counts how many copies of a pod fit, by putting each on the first node, by name, that takes it.
class Filling {
 public:
  /// The copies stay in the scenario, which must outlive it. @throws Error if the pod is malformed.
  Filling(Scenario& scenario, Subject copy, Candidates among, const FillLimits& limits)
      : judgement_(scenario, std::move(copy)), filters_(judgement_.filters().get()), limits_(limits) {
    const Subject& subject = filters_->subject();
    if (subject.is_new) quota_ = QuotaRoom::of(subject.pod, scenario.state(), scenario.changes());
    for (const Rank rank : scenario.open(among)) nodes_.push_back({rank});
  }

  Capacity run() {
    const Subject& subject = filters_->subject();
    const std::string label = printable(subject.label);
    if (subject.denial || quota_.is_fault) {
      return {.reason = subject.denial ? std::nullopt : std::optional(Misfit::quota),
              .message = concat(label, ": ", subject.denial.value_or(quota_.message), "; admission would deny it"),
              .prospect = Prospect::excluded};
    }
    Capacity total{.count = fill(false)};
    for (Filled& node : nodes_) {
      if (!node.closed) close(node, judgement_.judge(node.rank).has_value());
      total.nodes.push_back({filters_->node(node.rank).name, node.count, node.limit});
    }
    total.prospect = overall_prospect();
    total.unchecked = std::move(unchecked_);
    const Filled* first = first_to_run_out();
    if (first != nullptr) total.reason = first->limit.reason;
    const bool doubted = std::ranges::any_of(nodes_, &Filled::doubted);
    const std::int64_t perhaps = doubted && limits_.counts_doubtful ? fill(true) : 0;
    total.message = concat(label, ": ", answer(total, first, perhaps));
    return total;
  }

  [[nodiscard]] const Filters& filters() const noexcept { return *filters_; }

 private:
  struct Filled {
    Rank rank;
    std::int64_t count = 0;
    bool closed = false;                 // No copy elsewhere can make it take more.
    bool doubted = false;                // Only a doubt keeps the next copy off it.
    Prospect prospect = Prospect::fits;  // Of the first copy.
    Prospect next = Prospect::not_now;   // Of the one after the last.
    Ruling limit{};
    std::string lack{};
  };

  /// Returns how many more it placed. With `trusting`, it goes on where only a doubt stopped it.
  std::int64_t fill(bool trusting) {
    const std::int64_t before = placed_;
    if (trusting) {
      for (Filled& node : nodes_) node.closed = !node.doubted;
    }
    for (std::size_t at = 0; at < nodes_.size() && placed_ < std::min(limits_.in_all, quota_.copies);) {
      Filled& node = nodes_[at];
      if (node.closed || judgement_.kept_off_by_others(node.rank)) {
        ++at;
        continue;
      }
      interruption_point();
      const bool served = judgement_.judge(node.rank).has_value();
      const bool passes = trusting ? only_doubts() : !judgement_.barred();
      if (!served || !passes || node.count == limits_.on_a_node) {
        node.closed = true;
        if (!trusting) close(node, served);
        continue;
      }
      if (node.count++ == 0 && !trusting) note_first_copy(node);
      ++placed_;
      if (judgement_.take(node.rank)) at = 0;
    }
    return placed_ - before;
  }

  [[nodiscard]] bool only_doubts() const { return std::ranges::all_of(judgement_.objections(), &Objection::is_doubt); }

  void note_first_copy(Filled& node) {
    if (judgement_.objections().empty()) return;
    node.prospect = Prospect::cannot_tell;
    note_doubts();
  }

  void note_doubts() {
    for (const Objection& one : judgement_.objections()) {
      if (one.is_doubt() && noted_.insert(filters_->of(one).doubt(one).message).second)
        unchecked_.push_back(filters_->of(one).doubt(one));
    }
  }

  /// Records what the next copy would lack on the node that was judged last.
  void close(Filled& node, bool served) {
    node.closed = true;
    const NodeSpec& spec = judgement_.scenario().devices()[node.rank]->spec();
    const bool took_some = node.count > 0;
    // A node that took a copy has the hardware, which spares weighing its devices.
    Filters::Outcome next = filters_->weigh(spec, served || took_some, judgement_.objections());
    if (took_some && !served) next = {Prospect::not_now};
    node.next = took_some && next.prospect != Prospect::cannot_tell ? Prospect::not_now : next.prospect;
    if (!took_some) node.prospect = next.prospect;
    if (next.prospect == Prospect::cannot_tell) note_doubts();
    node.doubted = next.prospect == Prospect::cannot_tell && served && judgement_.barred();

    if (next.objection != nullptr && next.objection->bars()) {
      node.limit = filters_->ruling(*next.objection, node.rank);
      node.lack = filters_->of(*next.objection).lack(*next.objection);
      return;
    }
    if (!served) {
      node.limit = main_miss(filters_->hami().scratch(node.rank).misses, spec);
      filters_->hami().find_cause(node.limit, spec, filters_->node(node.rank), node.rank);
    } else if (placed_ == quota_.copies) {
      node.limit = {.reason = Misfit::quota, .message = quota_.message};
      node.next = Prospect::not_now;
      if (!took_some) node.prospect = Prospect::not_now;
    } else {
      node.limit = {"", Misfit::pod_count, 1, 0, concat("pods: no more than ", node.count, " are counted on a node")};
    }
    node.lack = traits_of(*node.limit.reason).lack;
  }

  [[nodiscard]] Prospect overall_prospect() const {
    Prospect best = Prospect::never_fits;
    for (const Filled& node : nodes_) best = better(best, node.prospect);
    return quota_.copies == 0 && (nodes_.empty() || best == Prospect::cannot_tell) ? Prospect::not_now : best;
  }

  /// The quota, or else what stops the most of the nodes that come closest to taking one more.
  [[nodiscard]] const Filled* first_to_run_out() const {
    std::map<std::pair<Prospect, std::string_view>, std::int64_t> stopped;
    for (const Filled& node : nodes_) ++stopped[{node.next, node.lack}];
    const auto first = std::ranges::min_element(nodes_, {}, [&](const Filled& node) {
      return std::tuple(node.next, node.limit.reason != Misfit::quota, -stopped[{node.next, node.lack}],
                        node.limit.reason);
    });
    return first == nodes_.end() ? nullptr : &*first;
  }

  std::string answer(Capacity& total, const Filled* first, std::int64_t perhaps) const {
    if (quota_.copies == 0) {
      total.reason = Misfit::quota;
      return "no more fit now, for lack of the namespace's quota; it " + quota_.message;
    }
    if (first == nullptr) return "has no node to go to";
    if (total.prospect == Prospect::cannot_tell) {
      const std::int64_t most = total.count + perhaps;
      return concat(in_words(total.prospect), most > 0 ? concat(", though up to ", most, " more may fit") : "", ": ",
                    total.unchecked.front().message);
    }
    if (total.count == 0 && !filters_->unread().empty() && total.prospect == Prospect::never_fits) {
      total.reason = Misfit::request_not_read;
      return concat(in_words(total.prospect), "; ",
                    without_label(filters_->unread().front().message, filters_->subject().pod));
    }
    if (total.prospect == Prospect::not_now) return "no more fit now, for lack of " + first->lack;
    if (total.count == 0) return std::string(in_words(total.prospect));
    const auto used = std::ranges::count_if(total.nodes, [](const NodeCapacity& node) { return node.count > 0; });
    return concat(total.count, total.count == 1 ? " more fits, on " : " more fit, on ", counted(used, "node"),
                  "; the first to run out is ", first->lack,
                  perhaps > 0 ? concat("; up to ", perhaps, " more may fit where it cannot be told") : "");
  }

  Judgement judgement_;
  const Filters* filters_;
  FillLimits limits_;
  QuotaRoom quota_;
  std::vector<Filled> nodes_;
  std::int64_t placed_ = 0;
  std::vector<Note> unchecked_;
  std::set<std::string> noted_;
};

}  // namespace gpualloc::detail
