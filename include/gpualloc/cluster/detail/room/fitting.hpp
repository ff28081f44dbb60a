#pragma once

#include <algorithm>
#include <bit>
#include <deque>
#include <gpualloc/cluster/detail/room/layout.hpp>
#include <gpualloc/cluster/detail/room/rehearsal.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc::detail::room {

/// A layout, and whether and where a lifted pod fits in it.
class Fitting : public Layout {
 public:
  using Layout::Layout;

  /// Whether the pod could go to the node if other pods left it.
  bool admits(Replica& replica, const Site& own) {
    std::int8_t& known = replica.admitted[own.rank];
    if (known == 0) known = could_take(replica, own) ? 1 : -1;
    return known > 0;
  }

  /// How many of the node's cards the amounts must find for it.
  static std::int64_t count_on(const Replica& replica, const Site& own) {
    if (replica.count == 0 || (!own.plain && own.cards.empty())) return 0;
    const HamiMatching& hami = replica.judgement->filters()->hami();
    const bool asked =
        hami.is_same_everywhere() || hami.workload_on(own.rank).asks().size() == hami.workload().asks().size();
    return asked ? replica.count : 0;
  }

  /// The open cards that would serve it if they were idle; with `now`, those that do as they are.
  Cards cards_for(Replica& replica, const Site& own, bool now) {
    spend(1);
    Cards found = 0;
    if (replica.count == 0) return found;
    const Selector& ids = replica.ask->request.ids;
    const bool any_id = ids.empty();
    for (std::size_t at = 0; at < own.cards.size(); ++at) {
      const Card& card = own.cards[at];
      const CardNeed& wanted = need(replica, card);
      if ((now && !wanted.is_met(card)) || !wanted.possible || card.device == nullptr) continue;
      if (any_id || ids.admits_id(card.device->id)) found |= card_bit(at);
    }
    return found & ~own.closed_cards;
  }

  /// The first of the node's own resources of which the pod lacks some, and how much.
  static std::optional<PodInfo::Use> host_lack(const Pod& pod, const Site& own) noexcept {
    if (!pod.replica->subject.scheduler_checks) return std::nullopt;
    const std::size_t counted = pod.replica->afresh ? ResourceIds::pods : own.free.size();
    for (const PodInfo::Use& use : pod.info->uses) {
      if (use.id < counted && use.amount > own.free[use.id])
        return PodInfo::Use{use.id, use.amount - std::max<std::int64_t>(own.free[use.id], use.amount - INT64_MAX)};
    }
    if (own.free[ResourceIds::pods] < 1) return PodInfo::Use{ResourceIds::pods, 1 - own.free[ResourceIds::pods]};
    return std::nullopt;
  }
  static std::int64_t use_of(const Pod& pod, ResourceId id) noexcept {
    return id == ResourceIds::pods ? 1 : pod.info->use_of(id);
  }

  /// What would be left of a card, in parts of it. It is negative if the card lacks something.
  double slack(Replica& replica, const Card& card) {
    const CardNeed& wanted = need(replica, card);
    const double memory = static_cast<double>(card.free.memory - wanted.share.memory) * wanted.per_memory;
    const double cores = static_cast<double>(card.free.cores - wanted.share.cores) * wanted.per_core;
    if (wanted.is_met(card)) return memory + cores;
    return std::min(memory, 0.0) + std::min(cores, 0.0) -
           (wanted.idle ? 0.05 * static_cast<double>(card.slots - card.free.slots) : 0.05);
  }

  /// The tightest cards that serve it now, and how loose a fit that is. Empty if the amounts say that it does not fit.
  std::optional<std::pair<Cards, double>> tightest(Pod& pod, const Site& own) {
    if (host_lack(pod, own)) {
      spend(1);
      return std::nullopt;
    }
    Replica& replica = *pod.replica;
    Cards open = cards_for(replica, own, true);
    std::int64_t count = count_on(replica, own);
    if (std::popcount(open) < count) return std::nullopt;
    std::pair<Cards, double> chosen(0, 0.1 * std::min(static_cast<double>(own.free[ResourceIds::cpu]) / own.cpu, 1.0));
    for (; count > 0; --count) {
      std::pair<double, std::size_t> best(1e9, 0);
      for (Cards rest = open; rest != 0; rest &= rest - 1) {
        const auto at = static_cast<std::size_t>(std::countr_zero(rest));
        best = std::min(best, {slack(replica, own.cards[at]), at});
      }
      open &= ~card_bit(best.second);
      chosen = {chosen.first | card_bit(best.second), chosen.second + best.first};
    }
    return chosen;
  }

  /// The spot of a lifted pod on cards that have the amounts. Empty if the judgement objects; `suspects`, unless null,
  /// then has the node's pods that may be in the way.
  std::optional<Spot> seat(Pod& pod, Site& own, Cards cards, Pods* suspects = nullptr) {
    if (!admits(*pod.replica, own)) return std::nullopt;
    if (pod.replica->plain && own.plain) return Spot{&own, cards};
    interruption_point();
    return pod.replica->afresh ? judge_afresh(pod, loaded(own), cards, suspects)
                               : judge_changed(pod, loaded(own), cards, suspects);
  }

  /// Whether the amounts have room at a spot. At home, a pod need not meet a newcomer's checks.
  bool has_room(Pod& pod, const Spot& spot) {
    if (host_lack(pod, *spot.site)) return false;
    const auto& cards = spot.site->cards;
    if (spot.booking != nullptr) {
      return std::ranges::all_of(spot.booking->charges, [&](const Charge& one) {
        if (static_cast<std::size_t>(one.position) >= cards.size()) return true;
        const Amounts left = cards[static_cast<std::size_t>(one.position)].free - one.amounts;
        return left.slots >= 0 && left.memory >= 0 && left.cores >= 0;
      });
    }
    for (Cards rest = spot.cards; rest != 0; rest &= rest - 1) {
      const Card& card = cards[static_cast<std::size_t>(std::countr_zero(rest))];
      if (!need(*pod.replica, card).is_met(card)) return false;
    }
    return true;
  }

  /// The ids of the devices that a pod has at a spot, sorted.
  std::vector<std::string> ids_at(const Pod& pod, const Spot& spot) { return device_ids(allocation_at(pod, spot)); }

  /// The cluster without what the waiting pods had reserved.
  [[nodiscard]] Scenario start() const {
    Scenario scenario(state());
    for (const Owner& owner : set_aside()) scenario.remove(owner);
    return scenario;
  }

 private:
  bool could_take(Replica& replica, const Site& own) {
    spend(5);
    const Cards possible = cards_for(replica, {.cards = own.cards}, false);
    if (std::popcount(possible) < count_on(replica, own)) return false;
    Judgement& judgement = *replica.judgement;
    const Filters& filters = *judgement.filters();
    judgement.passes_filters(own.rank);
    for (const Objection& one : judgement.objections()) {
      if (one.bars() && one.cause != Objection::Cause::held && !filters.of(one).looks_beyond_node()) return false;
    }
    const NodeSpec& spec = state().fleet.nodes()[own.rank]->spec();
    return replica.picks_cards || filters.hami().prospect(spec, filters.node(own.rank), own.rank) == Prospect::not_now;
  }

  Allocation allocation_at(const Pod& pod, const Spot& spot) {
    if (spot.booking != nullptr) return spot.booking->allocation;
    Allocation made;
    for (Cards rest = spot.cards; rest != 0; rest &= rest - 1) {
      const Card& card = spot.site->cards[static_cast<std::size_t>(std::countr_zero(rest))];
      const Ask& ask = *pod.replica->ask;
      made.grants.push_back(
          {card.device->vendor, card.device->id, need(*pod.replica, card).share, ask.container, ask.role});
    }
    return made;
  }

  /// A lifted pod whose home is closed may have to stay there, so the others must reckon with it.
  static bool has_left(const Pod& other, const Pod& judged) noexcept {
    return other.home.site != nullptr && (&other == &judged || other.at.site != nullptr || !other.must_leave());
  }

  /// With the judgement that was prepared, on copies of the node, and with the filters told who has moved.
  std::optional<Spot> judge_changed(Pod& pod, Site& own, Cards cards, Pods* suspects) {
    spend(60 + (4 * std::ssize(displaced())));
    NodeState devices = *state().fleet.nodes()[own.rank];
    NodeInfo node = *state().pods.listed()[own.rank];
    NodeAccess::clear(devices);
    for (const Pod* other : own.pods) {
      if (other->at.booking != nullptr) {
        NodeAccess::charge(devices, other->at.booking->allocation, other->at.booking->charges);
      } else {
        devices.add(allocation_at(*other, other->at));
      }
    }
    for (const Resident& resident : state().pods.listed()[own.rank]->pods()) {
      if (std::ranges::any_of(set_aside(), [&](const Owner& one) { return one.is(*resident.owner); }))
        node.remove(resident);
    }
    for (const Pod* other : displaced()) {
      if (other->home.site == &own) node.remove({other->owner, other->info});
      if (other->at.site == &own) node.add({other->owner, other->info});
    }
    Judgement& judgement = *pod.replica->judgement;
    const auto tell = [&](bool undo) {
      for (const auto& filter : judgement.filters()->all()) {
        for (const Pod* other : filter->looks_beyond_node() ? std::span(displaced()) : std::span<Pod* const>()) {
          const Site* left = has_left(*other, pod) ? other->home.site : nullptr;
          const Site* from = undo ? other->at.site : left;
          const Site* to = undo ? left : other->at.site;
          const Resident resident{other->owner, other->info};
          if (from != nullptr) filter->remove(resident, judgement.filters()->node(from->rank), from->rank);
          if (to != nullptr) filter->add(resident, judgement.filters()->node(to->rank), to->rank);
        }
      }
    };
    tell(false);
    const std::optional<Spot> spot = judge(judgement, pod, own, cards, devices, node, suspects);
    tell(true);
    return spot;
  }

  /// With a new judgement, in a scenario that has every change so far.
  std::optional<Spot> judge_afresh(Pod& pod, Site& own, Cards cards, Pods* suspects) {
    Scenario scenario = start();
    for (const Pod* other : displaced()) {
      if (has_left(*other, pod)) scenario.remove(*other->owner);
    }
    for (const Pod* other : displaced()) {
      if (other->at.site == nullptr) continue;
      spend(1000 + size());
      land(scenario, other->replica->subject, other->at.site->rank, ids_at(*other, other->at));
    }
    spend(1000 + size());
    Judgement judgement(scenario, pod.replica->subject);
    NodeState devices = *scenario.devices()[own.rank];
    return judge(judgement, pod, own, cards, devices, *scenario.nodes()[own.rank], suspects);
  }

  std::optional<Spot> judge(Judgement& judgement, const Pod& pod, Site& own, Cards cards, NodeState& devices,
                            const NodeInfo& node, Pods* suspects) {
    const bool picked = cards != 0 && pod.replica->picks_cards && own.plain;
    const Cards shut = picked ? ~cards : own.closed_cards;
    for (std::size_t at = 0; at < own.cards.size(); ++at) {
      if ((shut & card_bit(at)) != 0) NodeAccess::states(devices)[at].healthy = false;
    }
    const bool served = judgement.judge(devices, node, own.rank).has_value();
    const Filters& filters = *judgement.filters();
    if (served && !judgement.barred()) {
      if (picked) return Spot{&own, cards};
      Booking& made = judged_.emplace_back(Booking{filters.hami().allocation(devices, own.rank)});
      made.charges = charges_of(made.allocation.grants);
      NodeAccess::locate(devices, made.allocation, made.charges);
      return spot_of(own, made);
    }
    if (suspects == nullptr) return std::nullopt;
    const auto objection = std::ranges::find_if(judgement.objections(), &Objection::bars);
    const bool of_devices = objection == judgement.objections().end();
    if (!of_devices && objection->cause != Objection::Cause::held) return std::nullopt;
    const std::vector<Owner> holders =
        of_devices ? std::vector<Owner>() : filters.of(*objection).holders(*objection, node);
    for (Pod* other : own.pods) {
      const bool has_devices =
          other->at.cards != 0 || (other->at.booking != nullptr && !other->at.booking->charges.empty());
      const auto is_it = [&](const Owner& holder) { return holder.is(*other->owner); };
      // A scenario knows a pod that has moved by another name.
      if (of_devices ? has_devices : std::ranges::any_of(holders, is_it) || (pod.replica->afresh && other->displaced))
        suspects->push_back(other);
    }
    return std::nullopt;
  }

  std::deque<Booking> judged_;  // What the judgement chose, for the spots that point to it.
};

}  // namespace gpualloc::detail::room
