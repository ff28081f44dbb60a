#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/room/disruption.hpp>
#include <gpualloc/cluster/detail/room/rehearsal.hpp>
#include <gpualloc/kube/action.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// Carrying out a plan. Each room is a reservation under a name of its own, from the start, and so may overlap the pods
// that have yet to leave it. Whatever else is placed meanwhile therefore fits beside every stage of the plan.
namespace gpualloc::detail::room {

inline constexpr std::string_view keepers_namespace = "(held)";

inline bool is_plan(const Hold& hold, const RoomPlan& plan) {
  return std::equal(hold.steps.begin(), hold.steps.end(), plan.steps.begin(), plan.steps.end(),
                    [](const RoomStep& a, const RoomStep& b) { return a == b; });
}

inline bool is_done(const HeldStep& step, const ClusterState& state) {
  if (step.verb == RoomStep::Verb::place) return step.arrived;
  return state.fleet.bound(step.pod) == nullptr && (step.arrived || step.verb == RoomStep::Verb::evict);
}

inline void free_keepers(Scenario& scenario, const Hold& hold) {
  for (const HeldStep& step : hold.steps) {
    if (step.keeper) scenario.remove(*step.keeper);
  }
}

/// Takes the steps that are left in a scenario, and notes the room of each. Returns why one cannot be taken, if so.
inline std::string rehearse(Hold& hold, const ClusterState& state) {
  Scenario scenario(state);
  free_keepers(scenario, hold);
  for (HeldStep& step : hold.steps) {
    const std::optional<Rank> rank = state.pods.rank_of(step.node);
    const std::string who = pod_label(step.pod);
    if (step.verb != RoomStep::Verb::place || !step.arrived) scenario.remove(step.pod);
    if (step.verb == RoomStep::Verb::evict || step.arrived) continue;
    if (!rank) return concat("node ", printable(step.node), " is gone");
    if (step.taker) scenario.remove(*step.taker);
    const bool places = step.verb == RoomStep::Verb::place;
    if (places && !step.pod.uid().empty() && state.store->versions("Pod").is_gone(step.pod)) return who + " is gone";
    for (const Resident& resident : state.pods.listed()[*rank]->pods()) {
      if (places && resident.pod->terminating) scenario.remove(*resident.owner);
    }
    Subject subject =
        places ? subject_of(state, hold.pod, {.scheduler_checks = true}) : replacement_of(state, step.pod, *step.mover);
    subject.is_new = false;
    std::optional<Landing> landing = land(scenario, std::move(subject), *rank, step.devices);
    if (!landing) return concat(who, " no longer fits node ", printable(step.node));
    if (step.keeper) continue;
    PodInfo record = *landing->record;
    record.ns = keepers_namespace;  // So that it counts against no quota.
    record.quota_charge.clear();
    step.keeper = Owner(keepers_namespace, concat(step.pod.ns(), '/', step.pod.name()).substr(0, 255), step.pod.uid());
    step.keeper_record = std::make_shared<const PodInfo>(std::move(record));
    step.room = std::move(landing->allocation);
  }
  return {};
}

inline Result<Hold> hold_of(const RoomPlan& plan, const ClusterState& state, Time deadline) {
  Hold hold{.pod = plan.pod, .deadline = deadline};
  Disruption disruption(state, {true, true});
  for (const RoomStep& step : plan.steps) {
    const std::string who = pod_label(step.pod);
    if (step.verb > RoomStep::Verb::place)
      throw Error({"plan", "steps"}, "a cordon or a taint cannot be held; lift it, and plan again");
    for (const Hold& other : state.holds) {
      const auto has_it = [&](const HeldStep& one) { return one.pod.is(step.pod) && !is_done(one, state); };
      if (other.failure.empty() && std::ranges::any_of(other.steps, has_it))
        return Refusal{Reason::taken, who + ": is in another plan that is held"};
    }
    HeldStep& held = hold.steps.emplace_back(HeldStep{step});
    const Booking* booking = state.fleet.bound(step.pod);
    const bool moves = step.verb == RoomStep::Verb::move;
    const bool is_placed = step.verb == RoomStep::Verb::place && booking != nullptr;
    const auto can_move = [&] {
      return booking != nullptr && node_of(*booking) == step.source &&
             disruption.standing_of(pod_of(*booking)).pin == Pin::none;
    };
    if (is_placed || (moves && !can_move())) {
      return Refusal{Reason::no_fit, concat("the plan no longer holds: ", who, " has changed")};
    }
    if (moves) held.mover = std::static_pointer_cast<const PodInfo>(booking->attachment);
  }
  if (const std::string why = rehearse(hold, state); !why.empty())
    return Refusal{Reason::no_fit, "the plan no longer holds: " + why};
  return hold;
}

inline void keep_room(Hold& hold, ClusterState& state) {
  for (HeldStep& step : hold.steps) {
    if (!step.keeper) continue;
    bool taken = false;
    if (step.taker) state.fleet.each_booking(*step.taker, [&](const Booking& /*booking*/) { taken = true; });
    if (!taken) step.taker.reset();
    if (taken || step.arrived || !hold.failure.empty()) {
      state.fleet.cancel(*step.keeper);
    } else if (state.fleet.allocation(*step.keeper, Stage::reserved) == nullptr) {
      state.fleet.keep(*step.keeper, step.room, step.keeper_record, hold.deadline);
    }
  }
}

inline Action eviction_of(const RoomStep& step) {
  Action action{.verb = Verb::create,
                .api_version = "policy/v1",
                .kind = "Eviction",
                .ns = std::string(step.pod.ns()),
                .name = std::string(step.pod.name()),
                .reason = concat(step.verb == RoomStep::Verb::move ? "move the pod to node " : "make room on node ",
                                 printable(step.node)),
                .precondition = {std::string(step.pod.uid())}};
  action.body["apiVersion"] = action.api_version;
  action.body["kind"] = action.kind;
  action.body["metadata"]["namespace"] = action.ns;
  action.body["metadata"]["name"] = action.name;
  if (!step.pod.uid().empty()) action.body["deleteOptions"]["preconditions"]["uid"] = action.precondition.uid;
  return action;
}

/// All of a preemption's evictions are due together, and a move's once the move before it is done. What is left of the
/// plan is judged again first, and abandoned if it no longer holds.
inline void add_due(Hold& hold, ClusterState& state, bool all, std::vector<Action>& due) {
  if (!hold.failure.empty()) return;
  std::vector<HeldStep*> next;
  bool fresh = false;
  for (HeldStep& step : hold.steps) {
    if (is_done(step, state)) continue;
    const Booking* booking = state.fleet.bound(step.pod);
    const bool running = step.verb != RoomStep::Verb::place && booking != nullptr && !pod_of(*booking).terminating;
    if (running && (all || !step.begun)) next.push_back(&step);
    fresh = !std::exchange(step.begun, true) || fresh;
    if (step.verb == RoomStep::Verb::move) break;
  }
  if (fresh || all) hold.failure = rehearse(hold, state);
  keep_room(hold, state);
  for (const HeldStep* step : next) {
    if (hold.failure.empty()) due.push_back(eviction_of(*step));
  }
}

/// The hold and the number of the step whose room is for the pod; null if there is none.
template <class Holds>
auto room_of(Holds& holds, const kube::Pod& pod) {
  std::pair<decltype(holds.data()), std::size_t> found(nullptr, 0);
  for (auto& hold : holds) {
    for (std::size_t at = 0; hold.failure.empty() && at < hold.steps.size(); ++at) {
      const HeldStep& step = hold.steps[at];
      if (!step.is_for(pod)) continue;
      if (step.taker ? step.taker->is(pod.owner()) : found.first == nullptr) found = {&hold, at};
    }
  }
  return found;
}

}  // namespace gpualloc::detail::room
