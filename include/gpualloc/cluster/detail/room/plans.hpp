#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/pod_state.hpp>
#include <gpualloc/cluster/detail/room/consolidation.hpp>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

// From the searches to plans, and their words.
namespace gpualloc::detail::room {

inline std::size_t checked_budget(std::int64_t budget) {
  if (budget < 0 || budget > 10'000) throw Error({"plan", "budget"}, concat(budget, " is not from 0 to 10000"));
  return static_cast<std::size_t>(budget);
}

inline Rank rank_named(const ClusterState& state, std::string_view name, const Field& field) {
  const std::optional<Rank> rank = state.pods.rank_of(name);
  if (!rank) throw Error(field, quote(name) + " is not a node");
  return *rank;
}

inline void add_new(std::vector<Note>& notes, const std::vector<Note>& more) {
  for (const Note& note : more) {
    if (notes.size() < 100 && std::find(notes.begin(), notes.end(), note) == notes.end()) notes.push_back(note);
  }
}

inline RoomPlan blank_plan(const ClusterState& state) {
  RoomPlan plan;
  if (!state.store->shown("Pod"))
    plan.notes.push_back({"missing-kind", "the input has no Pod objects, so every node counts as idle"});
  if (!state.store->shown("PodDisruptionBudget"))
    plan.notes.push_back({"missing-kind", "the input has no PodDisruptionBudget objects, so none protects a pod"});
  return plan;
}

inline void add_steps(RoomPlan& plan, const Layout& layout, const std::vector<Move>& moves) {
  for (const auto& [pod, landing] : moves) {
    const Site* home = pod->home.site;
    plan.steps.push_back({home == nullptr ? RoomStep::Verb::place : RoomStep::Verb::move, *pod->owner,
                          landing.allocation.node, landing.devices,
                          home == nullptr ? std::string() : layout.name_of(*home)});
    const bool had_shares = home != nullptr && !pod->home.booking->charges.empty();
    if (home == nullptr || had_shares || pod->replica->subject.for_hami || landing.allocation.grants.empty()) continue;
    add_new(plan.notes,
            {{"other-scheduler",
              concat(pod_label(*pod->owner), " was not placed by HAMi, and can go to node ",
                     printable(landing.allocation.node), " only if HAMi's webhook claims its replacement")}});
  }
  std::set<std::string> left;
  for (const Move& move : moves) {
    const Site* home = move.pod->home.site;
    if (home != nullptr && !layout.state().pods.listed()[home->rank]->known().unschedulable)
      left.insert(layout.name_of(*home));
  }
  for (const RoomStep& step : plan.steps) {
    if (step.verb == RoomStep::Verb::move) left.erase(step.node);
  }
  plan.to_cordon.assign(left.begin(), left.end());
}

inline Note gave_up() { return {"gave-up", "the search ran out of steps, so a complete plan may exist"}; }

/// Runs `attempt(careful)`, which gives no plan if the amounts misled it, and then once more without trusting them.
template <class Attempt>
RoomPlan with_care(Attempt attempt) {
  std::optional<RoomPlan> plan = attempt(false);
  if (!plan) plan = attempt(true);
  return plan ? *std::move(plan)
              : RoomPlan{.gave_up = true, .message = "plan: the search gave up", .unchecked = {gave_up()}};
}

/// The plans for one pod that waits. The state must outlive it.
class RoomFor {
 public:
  /// @throws Error if the pod is malformed.
  RoomFor(const ClusterState& state, const Json& pod, Question question)
      : state_(&state),
        scenario_(scenario_for(state, question)),
        open_(scenario_.open(question.nodes)),
        among_(question.nodes) {
    question.scheduler_checks = true;
    subject_ = worst_subject(state, pod, question);
    subject_.perhaps_tolerated.clear();
    scenario_.remove(subject_.self());
  }

  /// The plan, if it takes no search: the pod fits as things are, or is not one to place.
  std::optional<RoomPlan> without_search() {
    RoomPlan plan = begin();
    if (subject_.denial) return said(std::move(plan), "admission would deny it: " + *subject_.denial);
    if (const auto why = settled(subject_.pod, subject_.stored, *state_)) {
      plan.complete = true;
      return said(std::move(plan), why->message);
    }
    if (!subject_.root()["spec"]["schedulingGates"].json().empty())
      return said(std::move(plan), "it has scheduling gates, so no room would start it");
    Judgement judgement(scenario_, subject_);
    const std::optional<Rank> best = best_node(judgement, open_);
    if (!best || !place(plan, scenario_, *best, {})) return std::nullopt;
    return said(std::move(plan), concat("fits on ", name(*best), " as things are"));
  }

  /// On the node where the fewest must be lifted. What Kubernetes or an autoscaler put there for a reason is not.
  std::optional<RoomPlan> by_lifting() {
    Judgement judgement(scenario_, subject_);
    const Filters& filters = *judgement.filters();
    std::optional<RoomPlan> best;
    for (const Rank rank : open_) {
      if (!judgement.judge(rank)) continue;
      const KnownNode& node = filters.node(rank);
      std::vector<RoomStep> steps;
      const auto lift = [&](const Objection& one) {
        if (one.reason == Misfit::node_cordoned)
          steps.push_back({RoomStep::Verb::uncordon, subject_.self(), node.name});
        if (one.reason != Misfit::taint) return one.reason == Misfit::node_cordoned || !one.bars();
        const kube::Taint& taint = node.taints[one.item];
        if (taint.key == "node.kubernetes.io/unschedulable") return node.unschedulable;
        steps.push_back(
            {RoomStep::Verb::untaint, subject_.self(), node.name, {}, {}, concat(taint.key, ':', taint.effect)});
        return !contains(taint.key, "kubernetes.io/") && !taint.key.starts_with("karpenter.sh/") &&
               !taint.key.ends_with("ByClusterAutoscaler");
      };
      if (!std::ranges::all_of(judgement.objections(), lift) || steps.empty()) continue;
      const bool cordon = steps.size() == 1 && steps.front().verb == RoomStep::Verb::uncordon;
      if (best && steps.size() + 1 >= best->steps.size() && !cordon) continue;
      const std::string what = steps.back().verb == RoomStep::Verb::uncordon ? "cordon is"
                               : steps.size() == 1                           ? "taint is"
                               : node.unschedulable                          ? "cordon and taints are"
                                                                             : "taints are";
      best = said(begin(), concat("fits on ", name(rank), " once its ", what, " lifted"));
      best->complete = true;
      best->steps = std::move(steps);
      const Allocation allocation = filters.hami().allocation(*scenario_.devices()[rank], rank);
      best->steps.push_back({RoomStep::Verb::place, subject_.self(), node.name, device_ids(allocation)});
      if (cordon) break;
    }
    return best;
  }

  /// Without `evicts`, it only waits for the pods that are terminating.
  RoomPlan by_evicting(bool evicts) {
    const bool never = subject_.root()["spec"]["preemptionPolicy"].text() == "Never";
    return with_care([&](bool careful) -> std::optional<RoomPlan> {
      Search search(*state_, {}, open_, careful, false);
      Pod& pod = search.layout.add(subject_);
      Pods awaited;
      Clearing best = cheapest_evictions(search, pod, evicts && !never, awaited);
      RoomPlan plan = begin();
      plan.gave_up = search.gave_up;
      if (best.spot.site == nullptr) {
        if (!evicts) return plan;
        if (never) return failed(std::move(plan), "its preemptionPolicy is Never, so it evicts nobody");
        name_obstacles(plan, search, pod, true);
        return failed(std::move(plan), search.gave_up ? "the search for victims gave up"
                                                      : "evicting pods of a lower priority makes room on no node");
      }
      const Rank rank = best.spot.site->rank;
      Scenario scenario = scenario_;
      std::sort(best.victims.begin(), best.victims.end(),
                [](const Pod* a, const Pod* b) { return *a->owner < *b->owner; });
      for (const Pod* other : awaited) scenario.remove(plan.awaited.emplace_back(*other->owner));
      for (const Pod* other : best.victims) {
        scenario.remove(*other->owner);
        plan.steps.push_back({RoomStep::Verb::evict, *other->owner, search.layout.name_of(*best.spot.site)});
      }
      if (!place(plan, std::move(scenario), rank, search.layout.ids_at(pod, best.spot))) return std::nullopt;
      plan.violations = best.cost[0];
      std::string words = concat("fits on ", name(rank));
      if (!best.victims.empty())
        words += concat(" after evicting ", counted(best.victims.size(), "pod"), " of priority ", best.cost[1],
                        best.victims.size() > 1 ? " or less" : "");
      if (plan.violations > 0) words += concat(", ", plan.violations, " against a PodDisruptionBudget");
      if (!awaited.empty())
        words += concat(" once ", counted(awaited.size(), "terminating pod"),
                        awaited.size() == 1 ? " is gone" : " are gone");
      return said(std::move(plan), words + (search.gave_up ? "; the search for cheaper victims gave up" : ""));
    });
  }

  RoomPlan by_moving(std::size_t budget, const Movable& movable) {
    if (RoomPlan waiting = by_evicting(false); waiting.complete) return waiting;
    return with_care([&](bool careful) -> std::optional<RoomPlan> {
      Search search(*state_, movable, scenario_.open(std::nullopt), careful, false);
      Pod& pod = search.layout.add(subject_);
      for (Rank rank = 0; rank < search.layout.size(); ++rank) {
        if (!std::binary_search(open_.begin(), open_.end(), rank)) pod.replica->admitted[rank] = -1;
      }
      RoomPlan plan = begin();
      plan.complete = fewest_moves(search, pod, static_cast<std::int64_t>(budget));
      plan.gave_up = search.gave_up;
      if (!plan.complete) {
        search.layout.restore({});
        name_obstacles(plan, search, pod, false);
        const std::string most = "at most " + counted(budget, "move");
        return failed(std::move(plan), search.gave_up ? concat("the search for a plan of ", most, " gave up")
                                                      : concat("no plan of ", most, " makes room"));
      }
      const auto moves = search.moves();
      if (!moves) return std::nullopt;
      add_steps(plan, search.layout, *moves);
      return said(std::move(plan),
                  concat("fits on ", name(pod.at.site->rank), " after ", counted(moves->size() - 1, "move")));
    });
  }

 private:
  [[nodiscard]] std::string name(Rank rank) const { return printable(state_->fleet.nodes()[rank]->name()); }

  [[nodiscard]] RoomPlan begin() const {
    RoomPlan plan = blank_plan(*state_);
    plan.pod = subject_.object;
    return plan;
  }

  [[nodiscard]] RoomPlan said(RoomPlan plan, const std::string& words) const {
    plan.message = concat(printable(subject_.label), ": ", words);
    return plan;
  }

  /// Where it is not for lack of room that the pod waits, that says more.
  [[nodiscard]] RoomPlan failed(RoomPlan plan, const std::string& words) const {
    const Report report = report_on(scenario_, subject_, among_, false);
    const Prospect prospect = report.prospect();
    if (prospect != Prospect::never_fits) plan.unchecked = report.unchecked();
    if (plan.gave_up && prospect == Prospect::not_now) plan.unchecked.push_back(gave_up());
    if (prospect == Prospect::not_now) return said(std::move(plan), words);
    return said(std::move(plan),
                prospect == Prospect::cannot_tell ? concat(words, ", as far as can be told") : report.cause().message);
  }

  bool place(RoomPlan& plan, Scenario scenario, Rank rank, const std::vector<std::string>& ids) const {
    const std::optional<Landing> landing = land(scenario, subject_, rank, ids);
    if (landing)
      plan.steps.push_back({RoomStep::Verb::place, subject_.self(), landing->allocation.node, landing->devices});
    return plan.complete = landing.has_value();
  }

  /// The pods that may not go, on the first few nodes that would admit the pod.
  static void name_obstacles(RoomPlan& plan, Search& search, Pod& pod, bool evicting) {
    Fitting& layout = search.layout;
    const Victims victims(layout, pod, evicting);
    Stayers stayers;
    for (Rank rank = 0, named = 0; rank < layout.size() && named < 20; ++rank) {
      Site& site = layout.site(rank);
      if (site.closed || !layout.admits(*pod.replica, site)) continue;
      ++named;
      const auto lack = Fitting::host_lack(pod, site);
      for (const Pod* other : layout.loaded(site).pods) {
        const bool in_the_way =
            lack ? Fitting::use_of(*other, lack->id) > 0 : other->at.cards != 0 || !other->standing.is_fixture();
        if (!in_the_way || victims.may_go(*other)) continue;
        const bool outranks = evicting && other->standing.evictable();
        stayers.add(*other->owner, outranks
                                       ? Note{"priority", concat("has a priority of ", pod.info->priority, " or more")}
                                       : note_of(other->standing.pin));
      }
    }
    plan.staying = stayers.list();
  }

  const ClusterState* state_;
  Scenario scenario_;
  std::vector<Rank> open_;
  Candidates among_;
  Subject subject_{};
};

/// The nodes that say the most of why a lifted pod has no place, since wording thousands is slow: some that would admit
/// it, some with room, and some that are in doubt.
inline std::vector<std::string> telling_nodes(Search& search, Pod& pod) {
  constexpr std::size_t most = 128;
  Fitting& layout = search.layout;
  Judgement& judgement = *pod.replica->judgement;
  std::vector<std::string> names;
  std::size_t admitting = 0;
  std::size_t doubtful = 0;
  for (Rank rank = 0; rank < layout.size(); ++rank) {
    const Site& site = layout.site(rank);
    if (site.closed) continue;
    if (admitting < most && layout.admits(*pod.replica, site)) {
      ++admitting;
      names.push_back(layout.name_of(site));
    } else if (doubtful < most && !judgement.passes_filters(rank) &&
               std::ranges::any_of(judgement.objections(), &Objection::is_doubt)) {
      ++doubtful;
      names.push_back(layout.name_of(site));
    }
  }
  const std::vector<Site*>& roomy = search.shuffle.roomy(pod);
  for (const Site* site : std::span(roomy).first(std::min(most, roomy.size()))) names.push_back(layout.name_of(*site));
  return names;
}

/// Why a pod that may move has found no place, once the others have moved.
inline Note why_unplaced(Search& search, Pod& pod, const std::vector<Rank>& drained, std::vector<Note>& unchecked) {
  Scenario scenario = search.outcome();
  for (const Rank rank : drained) scenario.close(rank);
  scenario.remove(*pod.owner);
  const bool samples = pod.displaced && search.layout.size() > 512;
  const std::vector<std::string> names = samples ? telling_nodes(search, pod) : std::vector<std::string>();
  const Report report =
      report_on(std::move(scenario), pod.replica->subject, samples ? Candidates(names) : std::nullopt, false);
  if (report.prospect() == Prospect::cannot_tell) unchecked = report.unchecked();
  if (report.prospect() == Prospect::fits) return {"no-order", "fits elsewhere, but no order of the moves was found"};
  const Note cause = report.cause();
  return {cause.code,
          concat("has nowhere to go: ", report.prospect() == Prospect::cannot_tell ? "" : "it ", cause.message)};
}

inline std::optional<RoomPlan> drain(const ClusterState& state, const std::vector<Rank>& drained, std::size_t budget,
                                     const Movable& movable, bool careful) {
  Scenario rest(state);
  for (const Rank rank : drained) rest.close(rank);
  const std::vector<Rank> open = rest.open(std::nullopt);
  Search search(state, movable, open, careful, true);
  Fitting& layout = search.layout;
  RoomPlan plan = blank_plan(state);
  Stayers stayers;
  Pods leaving;
  Pods unplaced;
  std::set<Rank> occupied;
  std::size_t left = 0;
  for (const Rank rank : drained) {
    for (Pod* pod : layout.loaded(layout.site(rank)).pods) {
      const auto admits = [&](Rank other) { return layout.admits(layout.replica_of(*pod), layout.site(other)); };
      if (pod->standing.pin == Pin::none) {
        (std::ranges::any_of(open, admits) ? leaving : unplaced).push_back(pod);
      } else if (pod->standing.pin == Pin::terminating) {
        plan.awaited.push_back(*pod->owner);
      } else if (!pod->standing.is_fixture()) {
        stayers.add(*pod->owner, note_of(pod->standing.pin));
        occupied.insert(rank);
        ++left;
      }
    }
  }
  const bool decided = empty_out(search, leaving, budget);
  const auto moves = search.moves();
  if (!moves) return std::nullopt;
  add_steps(plan, layout, *moves);

  bool surely_not = left > 0;
  unplaced.insert(unplaced.end(), layout.lifted().begin(), layout.lifted().end());
  std::map<const Replica*, Note> reasons;
  for (Pod* pod : unplaced) {
    Note& reason = reasons[&layout.replica_of(*pod)];
    if (reason.code.empty()) {
      std::vector<Note> doubts;
      reason = why_unplaced(search, *pod, drained, doubts);
      surely_not = surely_not || (doubts.empty() && (decided || !pod->displaced));
      add_new(plan.unchecked, doubts);
    }
    stayers.add(*pod->owner, reason);
    occupied.insert(pod->home.site->rank);
  }
  for (const Rank rank : drained) {
    if (!occupied.contains(rank)) plan.freed.push_back(layout.name_of(layout.site(rank)));
  }
  if (!decided) plan.unchecked.push_back(gave_up());
  if (surely_not) plan.unchecked.clear();  // The answer is "no" whatever they hide.
  left += unplaced.size();
  plan.staying = stayers.list();
  plan.complete = left == 0;
  plan.gave_up = search.gave_up;
  const std::string nodes = drained.size() == 1 ? "node " + printable(layout.name_of(layout.site(drained.front())))
                                                : counted(drained.size(), "node");
  const std::string made = counted(moves->size(), "move");
  plan.message = plan.complete ? concat(nodes, " can be emptied, with ", made)
                               : concat(nodes, ": ", counted(left, "pod"), left == 1 ? " stays" : " stay", " after ",
                                        made, search.gave_up ? "; the search for a better plan gave up" : "");
  return plan;
}

inline std::optional<RoomPlan> consolidate(const ClusterState& state, std::size_t budget, Goal goal,
                                           const Movable& movable, bool careful) {
  Search search(state, movable, Scenario(state).open(std::nullopt), careful, false);
  Consolidation consolidation(search, goal, budget);
  consolidation.run();
  const auto moves = search.moves();
  if (!moves) return std::nullopt;
  RoomPlan plan = blank_plan(state);
  add_steps(plan, search.layout, *moves);
  std::int64_t taken = 0;
  std::tie(plan.freed, taken) = consolidation.balance();
  Stayers stayers;
  for (const Pod* pod : consolidation.obstacles()) stayers.add(*pod->owner, note_of(pod->standing.pin));
  plan.staying = stayers.list();
  plan.complete = !moves->empty();
  plan.gave_up = search.gave_up;
  if (goal == Goal::devices)
    plan.notes.push_back(
        {"shared-only", "only the devices in HAMi's registers are made idle, not DRA's or a device plugin's"});
  const char* const noun = goal == Goal::nodes ? "node" : "device";
  const std::string most = "at most " + counted(budget, "move");
  if (plan.complete) {
    plan.message =
        concat(counted(moves->size(), "move"), moves->size() == 1 ? " frees " : " free ",
               counted(plan.freed.size(), noun), taken > 0 ? concat(", using ", taken, " that had been free") : "");
  } else {
    plan.message = search.gave_up ? concat("the search for a plan of ", most, " that frees a ", noun, " gave up")
                                  : concat("no plan of ", most, " frees a ", noun);
  }
  return plan;
}

}  // namespace gpualloc::detail::room
