#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/room/exhaustive.hpp>
#include <gpualloc/cluster/detail/room/victims.hpp>
#include <optional>
#include <utility>
#include <vector>

// The searches behind the plans. They are bounded by counted steps and not by the clock, so that answers repeat.
namespace gpualloc::detail::room {

/// The cheapest evictions on any node. Terminating pods count as gone, and `awaited` gets those of that node.
inline Clearing cheapest_evictions(Search& search, Pod& pod, bool evicts, Pods& awaited) {
  Fitting& layout = search.layout;
  Replica& replica = *pod.replica;
  replica.afresh = replica.afresh || replica.quota;
  replica.plain = replica.plain && !replica.afresh;
  struct Lead {
    Cost least;
    Rank rank;
  };
  std::vector<Lead> leads;
  for (Rank rank = 0; rank < layout.size(); ++rank) {
    std::int64_t lowest = evicts ? pod.info->priority : INT32_MIN;
    bool ending = false;
    for (const Resident& resident : layout.state().pods.listed()[rank]->pods()) {
      lowest = std::min<std::int64_t>(lowest, resident.pod->priority);
      ending = ending || resident.pod->terminating;
    }
    if (ending || (evicts && lowest < pod.info->priority))
      leads.push_back({with_victims(no_victims, ending ? 0 : 1, lowest), rank});
  }
  sort_by(leads, [](const Lead& lead) { return static_cast<double>(lead.least[1]); });

  Victims victims(layout, pod, true);
  Clearing best{evicts ? beyond_any : with_victims(no_victims, 1, INT32_MIN)};
  for (const Lead& lead : leads) {
    if (lead.least >= best.cost) continue;
    Site& site = layout.site(lead.rank);
    if (site.closed || victims.least_unread(site, lead.least) >= best.cost || !layout.admits(replica, site)) continue;
    search.gave_up = layout.work() > 4 * effort;
    if (search.gave_up) break;
    Pods ending = layout.loaded(site).pods;
    std::erase_if(ending, [](const Pod* other) { return other->standing.pin != Pin::terminating; });
    for (Pod* other : ending) layout.lift(*other);
    if (auto found = victims.clear(site, best.cost, effort / 2)) {
      best = *std::move(found);
      awaited = ending;
    }
    layout.undo_to(0);
  }
  search.gave_up = search.gave_up || victims.gave_up();
  return best;
}

/// Whether the open nodes together lack CPU, memory or a counted resource for the lifted pods, or devices' memory.
inline bool is_short_in_all(Fitting& layout) {
  for (Rank rank = 0; rank < layout.size(); ++rank) {
    if (!layout.site(rank).plain) return false;
  }
  std::vector<double> host;
  double memory = 0;
  for (Pod* pod : layout.lifted()) {
    Replica& replica = layout.replica_of(*pod);
    if (replica.afresh) continue;
    for (const PodInfo::Use& use : pod->info->uses) {
      if (host.size() <= use.id) host.resize(use.id + 1);
      host[use.id] += static_cast<double>(use.amount);
    }
    const bool is_hamis = replica.count > 0 && replica.judgement->filters()->hami().is_same_everywhere();
    const std::int64_t each = is_hamis ? std::max<std::int64_t>(layout.least_need(replica).memory, 0) : 0;
    memory += static_cast<double>(replica.count) * static_cast<double>(each);
  }
  for (Rank rank = 0; rank < layout.size(); ++rank) {
    const Site& site = layout.site(rank);
    if (site.closed) continue;
    for (std::size_t id = 0; id < host.size(); ++id)
      host[id] -= static_cast<double>(std::max<std::int64_t>(id < site.free.size() ? site.free[id] : INT64_MAX, 0));
    for (const Card& card : site.cards) memory -= static_cast<double>(std::max<std::int64_t>(card.free.memory, 0));
  }
  return memory > 0 || std::ranges::any_of(host, [](double lack) { return lack > 0; });
}

/// Seats a waiting pod with the fewest moves. Each node's fewest pods to go are a bound for it; the most promising
/// nodes get ever longer searches.
inline bool fewest_moves(Search& search, Pod& pod, std::int64_t budget) {
  Fitting& layout = search.layout;
  if (is_short_in_all(layout)) return false;
  struct Lead {
    Clearing clearing;
    double promise;
  };
  std::vector<Lead> leads;
  Victims victims(layout, pod, false);
  for (Rank rank = 0; rank < layout.size(); ++rank) {
    Site& site = layout.site(rank);
    if (site.closed || !layout.admits(*pod.replica, site)) continue;
    search.gave_up = layout.work() > 2 * effort;
    if (search.gave_up) break;
    if (auto found = victims.clear(site, with_victims(no_victims, budget + 1, 0), effort / 50)) {
      double promise = static_cast<double>(found->cost[3]);
      for (const Pod* other : found->victims) promise += other->size + (3 * layout.holes().scarcity(*other));
      leads.push_back({*std::move(found), promise});
    }
  }
  search.gave_up = search.gave_up || victims.gave_up();
  std::int64_t bound = budget + 1;
  for (const Lead& lead : leads) bound = std::min(bound, lead.clearing.cost[3]);

  search.shuffle.anchor(&pod);
  std::int64_t fewest = budget + 1;
  const std::int64_t patience = search.patience();
  const std::int64_t until = layout.work() + patience;
  for (std::int64_t steps = 1000; fewest > bound && layout.work() < until; steps = std::min(2 * steps, patience / 60)) {
    std::erase_if(leads, [&](const Lead& lead) { return lead.clearing.cost[3] >= fewest; });
    sort_by(leads, [](const Lead& lead) { return lead.promise; });
    const auto most = static_cast<std::size_t>(std::max<std::int64_t>(patience / 12 / steps, 5));
    for (Lead& lead : std::span(leads).first(std::min(most, leads.size()))) {
      for (bool found = true; found && lead.clearing.cost[3] < fewest && layout.work() < until;) {
        layout.restore({});
        for (Pod* other : lead.clearing.victims) layout.lift(*other);
        layout.put(pod, lead.clearing.spot);
        found = search.shuffle.settle({static_cast<std::size_t>(fewest)}, steps) && search.keep();
        if (found) fewest = std::ssize(layout.displaced()) - 1;
      }
      lead.promise = search.shuffle.nearest() + (0.2 * search.shuffle.dice().fraction());
    }
  }
  search.gave_up = search.gave_up || fewest > bound;
  return fewest <= budget;
}

/// Seats as many of `leaving` as it can, and then with as few of the others moved as it can. Returns whether it is
/// known if all can be seated.
inline bool empty_out(Search& search, const Pods& leaving, std::size_t budget) {
  Fitting& layout = search.layout;
  Shuffle& shuffle = search.shuffle;
  for (Pod* pod : leaving) layout.lift(*pod);
  const Layout::Seats start = layout.seats();
  const std::size_t own = leaving.size();
  std::size_t left = own;
  std::size_t extra = 0;
  const auto attempt = [&](const Shuffle::Limits& limits, std::int64_t steps) {
    if (!shuffle.settle(limits, steps) || !search.keep()) return false;
    left = layout.lifted().size();
    extra = layout.displaced().size() - own;
    return true;
  };
  search.keep();
  attempt({own, own}, 0);
  if (left == 0) return true;

  const std::int64_t patience = search.patience();
  using enum Exhaustive::Outcome;
  const auto try_all = [&](std::size_t most) {
    layout.restore(start);
    const Exhaustive::Outcome outcome = Exhaustive(search).seat_all_but(most, patience / 20);
    if (outcome == found) left = layout.lifted().size();
    return outcome;
  };
  layout.restore(start);
  std::size_t least = is_short_in_all(layout) ? 1 : 0;
  if (budget == 0) least = std::max(least, Exhaustive(search).fewest_left(patience / 20));
  if (least == 0 && try_all(0) == none && budget == 0) least = 1;
  Exhaustive::Outcome fewer = found;
  while (fewer == found && left > std::max<std::size_t>(least, 1)) fewer = try_all(left - 1);
  if (fewer == none && budget == 0) least = left;

  const std::int64_t until = layout.work() + patience;
  for (int round = 0; (left > least || extra > 0) && layout.work() < until; ++round) {
    const std::int64_t steps = patience / (round < 6 ? 200 : 30);
    if (shuffle.dice().chance(0.5)) {
      search.back_to_best();
    } else {
      layout.restore(start);
    }
    if (left > least && (extra == 0 || round % 3 != 0)) {
      const std::size_t most = own + (round == 0 ? 0 : budget);
      while (left > least && attempt({most, left - 1}, steps)) continue;
      continue;
    }
    Pods others = layout.displaced();
    std::erase_if(others, [](const Pod* pod) { return pod->must_leave(); });
    if (others.empty() || shuffle.recall(*others[shuffle.dice().below(others.size())]))
      attempt({own + extra - 1, left}, steps);
  }
  search.gave_up = left > least || extra > 0;
  return left == 0 || least > 0;
}

/// Seats every waiting pod, and moves nobody.
inline bool seat_all(Search& search) {
  const std::size_t count = search.layout.displaced().size();
  const Exhaustive::Outcome outcome = Exhaustive(search).seat_all_but(0, effort / 100);
  if (outcome != Exhaustive::Outcome::unknown) return outcome == Exhaustive::Outcome::found;
  const std::int64_t until = search.layout.work() + (effort / 20);
  while (search.layout.work() < until) {
    search.layout.restore({});
    if (search.shuffle.settle({count}, effort / 100) && search.keep()) return true;
  }
  return false;
}

}  // namespace gpualloc::detail::room
