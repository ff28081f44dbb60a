#pragma once

#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/cluster/detail/room/holding.hpp>
#include <gpualloc/cluster/detail/room/plans.hpp>
#include <gpualloc/cluster/detail/room/sizing.hpp>

// `Scenario`, and the members of `Cluster` that make room.
namespace gpualloc {
namespace detail {

GPUALLOC_DECL void open_held_room(Scenario& scenario, const kube::Pod& pod, bool alone) {
  const auto [hold, at] = room::room_of(scenario.state().holds, pod);
  if (hold == nullptr) return;
  room::free_keepers(scenario, *hold);
  const std::optional<Rank> own = scenario.state().pods.rank_of(hold->steps[at].node);
  for (Rank rank = 0; alone && own && rank < scenario.size(); ++rank) {
    if (rank != *own) scenario.close(rank);
  }
}

GPUALLOC_DECL std::optional<Result<Allocation>> claim_held_room(ClusterState& state, const Subject& pod,
                                                                Candidates among, Time now) {
  const auto [hold, at] = room::room_of(state.holds, pod.pod);
  if (hold == nullptr || now >= hold->deadline || settled(pod.pod, is_stamped(pod.pod), state)) return std::nullopt;
  HeldStep& step = hold->steps[at];
  const Owner owner = pod.pod.owner();
  const std::optional<Rank> rank = state.pods.rank_of(step.node);
  if (!rank || state.fleet.bound(owner) != nullptr) return std::nullopt;
  const auto wait = [&](std::string_view why) {
    return Refusal{Reason::no_fit, concat(pod_label(owner), ": its room is held on node ", printable(step.node), why)};
  };
  const auto is_done = [&](const HeldStep& one) { return room::is_done(one, state); };
  if (!std::ranges::all_of(std::span(hold->steps).first(at), is_done)) return wait(", and is not free yet");
  if (among && std::ranges::find(*among, step.node) == among->end()) return wait(", which is no candidate");

  Scenario scenario(state);
  scenario.remove(owner);
  room::free_keepers(scenario, *hold);
  const Filters filters(scenario, pod);
  const auto objects = [](DeviceFilter* backend) { return backend->objection_to_placing().has_value(); };
  if (std::ranges::any_of(filters.backends(), objects)) return std::nullopt;
  std::optional<room::Landing> landing = room::land(scenario, pod, *rank, step.devices);
  if (!landing) {
    const auto is_ending = [](const Resident& resident) { return resident.pod->terminating; };
    const bool clearing =
        state.fleet.bound(step.pod) != nullptr || std::ranges::any_of(state.pods.listed()[*rank]->pods(), is_ending);
    return clearing ? std::optional<Result<Allocation>>(wait(", and is not free yet")) : std::nullopt;
  }
  state.fleet.keep(owner, landing->allocation, landing->record, after(now, state.hami.config().reservation));
  step.taker = owner;
  room::keep_room(*hold, state);
  return std::move(landing->allocation);
}

GPUALLOC_DECL void keep_held_room(ClusterState& state) {
  for (Hold& hold : state.holds) room::keep_room(hold, state);
}

GPUALLOC_DECL void account_for_holds(const ClusterState& state, std::vector<Finding>& findings) {
  if (state.holds.empty()) return;
  const std::string keeper = concat("pod ", room::keepers_namespace, '/');
  std::erase_if(findings, [&](const Finding& one) {
    return one.code == "overcommitted" &&
           std::ranges::any_of(one.others, [&](const std::string& pod) { return pod.starts_with(keeper); });
  });
  for (const Hold& hold : state.holds) {
    if (!hold.failure.empty())
      findings.push_back(
          finding("abandoned", {pod_label(hold.steps.back().pod)}, "its plan no longer holds: " + hold.failure));
  }
}

GPUALLOC_DECL std::vector<Action> follow_holds(ClusterState& state, Time now, bool all) {
  std::vector<Action> due;
  for (Hold& hold : state.holds) {
    if (now >= hold.deadline) hold.failure = "its time is up";
    room::keep_room(hold, state);
    room::add_due(hold, state, all, due);
  }
  std::erase_if(state.holds, [&](const Hold& hold) { return now >= hold.deadline; });
  return due;
}

GPUALLOC_DECL Seating seat_together(const ClusterState& state, std::vector<Subject> members, Candidates among) {
  std::vector<Subject*> by_name;
  for (Subject& member : members) {
    const auto before = [&](const Subject* other) { return other->self() < member.self(); };
    by_name.insert(std::partition_point(by_name.begin(), by_name.end(), before), &member);
  }
  for (const bool careful : {false, true}) {
    room::Search search(state, {}, Scenario(state).open(among), careful, false);
    std::map<const room::Pod*, std::size_t> numbers;
    for (const Subject* member : by_name) {
      room::Pod& pod = search.layout.add(*member);
      if (pod.replica->afresh) return {};  // `place` reserves no backend's devices.
      numbers[&pod] = static_cast<std::size_t>(member - members.data());
    }
    if (!room::seat_all(search)) return {};
    const auto moves = search.moves();
    if (!moves) continue;
    Seating seating(members.size());
    for (const auto& [pod, landing] : *moves) seating[numbers[pod]] = {landing.allocation, landing.record};
    return seating;
  }
  return {};
}

namespace room {

/// A pod that is on a node is judged as one that is not.
inline Subject unbound_subject(const ClusterState& state, const Json& pod, bool is_copy = false) {
  Subject subject = subject_of(state, pod, {.admit = peek_meta(pod, "uid").empty(), .scheduler_checks = true}, is_copy);
  if (subject.stored) subject.pod.node_name.clear();
  return subject;
}

}  // namespace room
}  // namespace detail

GPUALLOC_DECL RoomPlan Cluster::plan_preemption(const Json& pod, const Question& question) const {
  detail::room::RoomFor room(*state_, pod, question);
  std::optional<RoomPlan> plan = room.without_search();
  return plan ? *std::move(plan) : room.by_evicting(true);
}

GPUALLOC_DECL RoomPlan Cluster::plan_moves(const Json& pod, std::int64_t budget, const Movable& movable,
                                           const Question& question) const {
  const std::size_t most = detail::room::checked_budget(budget);
  detail::room::RoomFor room(*state_, pod, question);
  std::optional<RoomPlan> plan = room.without_search();
  return plan ? *std::move(plan) : room.by_moving(most, movable);
}

GPUALLOC_DECL RoomPlan Cluster::plan_fix(const Json& pod, std::int64_t budget, const Movable& movable,
                                         const Question& question) const {
  const std::size_t most = detail::room::checked_budget(budget);
  detail::room::RoomFor room(*state_, pod, question);
  std::optional<RoomPlan> plan = room.without_search();
  if (!plan) plan = room.by_lifting();
  if (plan) return *std::move(plan);
  RoomPlan moving = room.by_moving(most, movable);
  if (moving.complete) return moving;
  RoomPlan evicting = room.by_evicting(true);
  if (evicting.complete || evicting.message == moving.message) return evicting;
  moving.message += ", and" + evicting.message.substr(evicting.message.rfind(": ") + 1);
  if (evicting.gave_up && !std::exchange(moving.gave_up, true)) moving.unchecked.push_back(detail::room::gave_up());
  return moving;
}

GPUALLOC_DECL RoomPlan Cluster::plan_drain(std::span<const std::string> nodes, std::int64_t budget,
                                           const Movable& movable) const {
  const std::size_t most = detail::room::checked_budget(budget);
  if (nodes.empty()) throw Error({"drain", "nodes"}, "no node is named");
  for (const std::string& name : nodes) detail::room::rank_named(*state_, name, {"drain", "nodes"});
  const std::vector<detail::Rank> drained = state_->pods.ranks_of(nodes);
  return detail::room::with_care(
      [&](bool careful) { return detail::room::drain(*state_, drained, most, movable, careful); });
}

GPUALLOC_DECL RoomPlan Cluster::plan_consolidation(std::int64_t budget, Goal goal, const Movable& movable) const {
  const std::size_t most = detail::room::checked_budget(budget);
  return detail::room::with_care(
      [&](bool careful) { return detail::room::consolidate(*state_, most, goal, movable, careful); });
}

GPUALLOC_DECL Result<std::vector<Action>> Cluster::hold(const RoomPlan& plan, Time now, Duration span) {
  if (span <= Duration()) throw Error({"hold", "span"}, "is not above 0");
  if (!ready()) return *unready("plan");
  std::vector<Action> due;
  if (plan.steps.empty()) return due;
  std::vector<detail::Hold>& holds = state_->holds;
  const auto is_it = [&](const detail::Hold& one) { return detail::room::is_plan(one, plan); };
  auto known = std::ranges::find_if(holds, is_it);
  if (known == holds.end() || now >= known->deadline || !known->failure.empty()) {
    release(plan);
    Result<detail::Hold> made = detail::room::hold_of(plan, *state_, detail::after(now, span));
    if (!made) return made.refusal();
    known = holds.insert(holds.end(), *std::move(made));
  }
  detail::room::add_due(*known, *state_, true, due);
  if (!known->failure.empty()) return Refusal{Reason::no_fit, "the plan no longer holds: " + known->failure};
  return due;
}

GPUALLOC_DECL bool Cluster::release(const RoomPlan& plan) {
  const auto known =
      std::ranges::find_if(state_->holds, [&](const auto& one) { return detail::room::is_plan(one, plan); });
  if (known == state_->holds.end()) return false;
  if (known->failure.empty()) {
    known->failure = "it was released";
    detail::room::keep_room(*known, *state_);
  }
  state_->holds.erase(known);
  return true;
}

GPUALLOC_DECL Sizing Cluster::size(std::string_view like, std::string_view ns) const {
  return detail::room::Sizer(*state_, detail::room::rank_named(*state_, like, {"size", "like"})).run(ns);
}

GPUALLOC_DECL Scenario::Scenario(const Cluster& cluster)
    : changes_(std::make_shared<const detail::Scenario>(*cluster.state_)), version_(cluster.state_->version) {}

GPUALLOC_DECL detail::Scenario Scenario::branch() const {
  if (changes_->state().version != version_) throw Error({"scenario"}, "its cluster has changed; make a new one");
  return *changes_;
}

GPUALLOC_DECL void Scenario::remove(const Owner& pod) {
  detail::Scenario next = branch();
  if (!next.remove(pod)) throw Error({"scenario", "remove"}, detail::pod_label(pod) + " is on no node");
  changes_ = std::make_shared<const detail::Scenario>(std::move(next));
}

GPUALLOC_DECL void Scenario::close(std::string_view node) {
  detail::Scenario next = branch();
  next.close(detail::room::rank_named(next.state(), node, {"scenario", "close"}));
  changes_ = std::make_shared<const detail::Scenario>(std::move(next));
}

GPUALLOC_DECL Result<Allocation> Scenario::place(const Json& pod, Candidates among) {
  detail::Scenario next = branch();
  const detail::Subject subject = detail::room::unbound_subject(next.state(), pod);
  const Owner owner = subject.pod.owner();
  next.remove(owner);
  std::optional<detail::Rank> best;
  if (!subject.denial) {
    detail::Judgement judgement(next, subject);
    best = detail::best_node(judgement, next.open(among));
  }
  auto landing = best ? detail::room::land(next, subject, *best, {}, &owner) : std::nullopt;
  if (!landing) {
    return Refusal{Reason::no_fit,
                   detail::concat(detail::pod_label(owner), ": ",
                                  best ? "its namespace's quota has no room" : explain(pod, among).cause().message)};
  }
  changes_ = std::make_shared<const detail::Scenario>(std::move(next));
  return std::move(landing->allocation);
}

GPUALLOC_DECL Report Scenario::explain(const Json& pod, Candidates among) const {
  detail::Scenario next = branch();
  detail::Subject subject = detail::room::unbound_subject(next.state(), pod);
  subject.stored = subject.stored && next.state().fleet.bound(subject.self()) == nullptr;
  return detail::report_on(std::move(next), std::move(subject), among, true);
}

GPUALLOC_DECL Capacity Scenario::capacity(const Json& pod, Candidates among) const {
  detail::Scenario next = branch();
  return detail::fill_with(next, detail::room::unbound_subject(next.state(), pod, true), among);
}

}  // namespace gpualloc
