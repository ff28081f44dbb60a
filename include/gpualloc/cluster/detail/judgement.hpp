#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/filters.hpp>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Whether one pod fits each node of a scenario. Every answer and every placement goes by it: kube-scheduler's filters,
/// then the backends, then the score.
class Judgement {
 public:
  /// The scenario must outlive it, and change only through `take`. @throws Error if the pod is malformed.
  Judgement(Scenario& scenario, Subject subject)
      : scenario_(&scenario), filters_(std::make_shared<Filters>(scenario, std::move(subject))) {
    if (filters_->subject().scheduler_checks) find_nominees();
  }

  [[nodiscard]] const std::shared_ptr<Filters>& filters() const noexcept { return filters_; }
  [[nodiscard]] const Scenario& scenario() const noexcept { return *scenario_; }

  /// What was held against the node that was judged last.
  [[nodiscard]] const Objections& objections() const noexcept { return objections_; }
  [[nodiscard]] bool barred() const noexcept { return std::ranges::any_of(objections_, &Objection::bars); }

  /// The node's score; empty if HAMi's devices cannot serve. The pod fits if they can and the node is not `barred`.
  std::optional<double> judge(Rank rank) { return judge(*scenario_->devices()[rank], *scenario_->nodes()[rank], rank); }

  /// The same for changed copies of the node.
  std::optional<double> judge(const NodeState& devices, const NodeInfo& node, Rank rank) {
    const std::optional<double> score = filters_->hami().assess(devices, rank);
    if (filters_->all().empty()) return score;
    raise_objections(node, rank);
    if (score) std::erase_if(objections_, [](const Objection& one) { return !one.doubts_fit; });
    return score;
  }

  /// The same without HAMi's devices, for a search that judges those itself.
  bool passes_filters(Rank rank) {
    raise_objections(*scenario_->nodes()[rank], rank);
    return !barred();
  }

  /// Whether the pods on other nodes keep it off this one. It is much quicker than `judge`.
  bool kept_off_by_others(Rank rank) {
    objections_.clear();
    for (const auto& filter : filters_->all()) {
      if (filter->looks_beyond_node()) filter->check(*scenario_->nodes()[rank], rank, objections_);
    }
    return std::ranges::any_of(objections_, [](const Objection& one) { return !one.is_doubt(); });
  }

  /// Has `take` add the pod under this name, and not as a copy.
  void name(Owner owner) {
    newcomer_ = std::make_shared<const Newcomer>(
        Newcomer{std::move(owner), filters_->info(scenario_->state().pods.ids()), !filters_->backends().empty()});
  }

  /// Puts a copy of the pod on the node that was judged last. Returns whether that may have opened another node to it.
  bool take(Rank rank) {
    if (!newcomer_) {
      const kube::Meta& meta = filters_->subject().pod.meta;
      name({meta.ns, (meta.name.empty() ? meta.generate_name : meta.name).substr(0, 240) + " (a copy)"});
    }
    scenario_->add(rank, newcomer_, filters_->hami().allocation(*scenario_->devices()[rank], rank));
    filters_->hami().read_quotas();
    for (DeviceFilter* backend : filters_->backends()) backend->take(rank);
    bool opened = false;
    for (const auto& filter : filters_->all())
      opened = filter->add({&newcomer_->owner, newcomer_->pod.get()}, filters_->node(rank), rank) || opened;
    return opened;
  }

 private:
  /// kube-scheduler keeps room for the nominated pods that are at least as important.
  void find_nominees() {
    const ClusterState& state = scenario_->state();
    const Subject& subject = filters_->subject();
    for (const auto& entry : state.nominees) {
      const Owner& owner = entry.first;
      const Nominee& nominee = entry.second;
      const auto is_it = [&](const Owner& other) { return other.is(owner); };
      bool counted = false;
      state.fleet.each_booking(owner, [&](const Booking& /*booking*/) { counted = true; });
      const auto rank = state.pods.rank_of(nominee.node);
      if (!rank || counted || nominee.pod->priority < subject.pod.priority) continue;
      if ((!subject.is_copy && is_it(subject.self())) || std::ranges::any_of(scenario_->removed(), is_it)) continue;
      nominees_[*rank].push_back({&owner, nominee.pod.get()});
    }
  }

  void run_filters(const NodeInfo& node, Rank rank, Objections& found) {
    const bool unknown_bars = filters_->subject().scheduler_checks;
    const auto& all = filters_->all();
    for (std::size_t filter = 0, at = 0; filter < all.size(); ++filter) {
      all[filter]->check(node, rank, found);
      for (; at < found.size(); ++at) {
        found[at].filter = static_cast<std::uint8_t>(filter);
        if (!unknown_bars && found[at].reason == Misfit::unchecked) found[at].cause = Objection::Cause::caveat;
      }
    }
  }

  /// A node must pass both with its nominees and without them, since they may never come.
  void raise_objections(const NodeInfo& node, Rank rank) {
    objections_.clear();
    const auto nominees = nominees_.empty() ? nominees_.end() : nominees_.find(rank);
    if (nominees == nominees_.end()) return run_filters(node, rank, objections_);

    NodeInfo crowded = node;
    for (const Resident& nominee : nominees->second) {
      crowded.add(nominee);
      for (const auto& filter : filters_->all()) filter->add(nominee, node.known(), rank);
    }
    run_filters(crowded, rank, objections_);
    for (const Resident& nominee : nominees->second) {
      for (const auto& filter : filters_->all()) filter->remove(nominee, node.known(), rank);
    }
    Objections alone;
    run_filters(node, rank, alone);
    std::erase_if(alone, [&](const Objection& one) {
      return std::ranges::find(objections_, one.filter, &Objection::filter) != objections_.end();
    });
    for (const Objection& one : alone)
      objections_.insert(std::ranges::upper_bound(objections_, one.filter, {}, &Objection::filter), one);
  }

  Scenario* scenario_;
  std::shared_ptr<Filters> filters_;
  std::unordered_map<Rank, std::vector<Resident>> nominees_;
  std::shared_ptr<const Newcomer> newcomer_;
  Objections objections_;
};

/// The node with the best score of those that the pod fits.
inline std::optional<Rank> best_node(Judgement& judgement, const std::vector<Rank>& ranks) {
  const double sign = judgement.filters()->hami().lowest_wins() ? -1 : 1;
  std::optional<Rank> best;
  double best_score = 0;
  for (const Rank rank : ranks) {
    const std::optional<double> score = judgement.judge(rank);
    if (!score || judgement.barred() || (best && *score * sign <= best_score)) continue;
    best = rank;
    best_score = *score * sign;
  }
  return best;
}

}  // namespace gpualloc::detail
