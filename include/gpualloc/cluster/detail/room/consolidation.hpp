#pragma once

#include <algorithm>
#include <bit>
#include <gpualloc/cluster/detail/room/searches.hpp>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail::room {

/// Closes as many nodes or cards as a budget of moves can empty. It closes them one by one, the cheapest first; then,
/// over and over, it opens a few again and closes others.
class Consolidation {
 public:
  Consolidation(Search& search, Goal goal, std::size_t budget)
      : search_(&search), layout_(&search.layout), budget_(budget) {
    for (Rank rank = 0; rank < layout_->size(); ++rank) {
      Site& site = layout_->loaded(layout_->site(rank));
      if (goal == Goal::nodes) add({&site, 0});
      for (std::size_t at = 0; goal == Goal::devices && at < site.cards.size(); ++at) {
        if (site.cards[at].device != nullptr) add({&site, card_bit(at)});
      }
    }
    const Holes holes(layout_->state(), goal == Goal::nodes);
    sort_by(units_, [&](const Unit& unit) {
      double scarcity = 0;
      for (const Pod* pod : occupants(unit)) scarcity += holes.scarcity(*pod);
      return unit.moves + (unit.size / 64) + (20 * scarcity);
    });
  }

  void run() {
    search_->keep();
    std::vector<Unit*> tried;
    for (Unit& unit : units_) {
      if (unit.moves == 0) set_closed(unit, true);
    }
    vacant_ = closed_;
    const std::int64_t until = layout_->work() + effort + (std::int64_t{2000} * layout_->size());
    for (Unit& unit : units_) {
      if (unit.moves > 0 && layout_->work() < until) close(unit, 300);
      if (unit.closed || tried.size() < 200 + closed_) tried.push_back(&unit);
    }
    const Score bound = best_possible();
    Score best(static_cast<std::int64_t>(vacant_) * -1, 0);
    Score current = best;
    Layout::Seats seats;
    std::vector<bool> closed;
    closed.reserve(tried.size());
    for (const Unit* unit : tried) closed.push_back(unit->moves == 0);
    Dice& dice = search_->shuffle.dice();
    for (bool valid = true;; valid = rebuild(tried)) {
      const Score now(-static_cast<std::int64_t>(closed_), std::ssize(layout_->displaced()));
      if (valid && now < best) {
        valid = search_->keep();
        if (valid) best = now;
      }
      if (best <= bound || layout_->work() >= until) break;
      if (valid && (now <= current || dice.chance(now.first == best.first       ? 0.3
                                                  : now.first == best.first + 1 ? 0.05
                                                                                : 0))) {
        current = now;
        seats = layout_->seats();
        for (std::size_t at = 0; at < tried.size(); ++at) closed[at] = tried[at]->closed;
      }
      for (std::size_t at = 0; at < tried.size(); ++at) set_closed(*tried[at], closed[at]);
      layout_->restore(seats);
    }
    search_->gave_up = best > bound;
  }

  /// Of the layout as it is: the names of what was in use and is not, and how many that were not in use now are.
  [[nodiscard]] std::pair<std::vector<std::string>, std::int64_t> balance() const {
    std::pair<std::vector<std::string>, std::int64_t> all;
    for (const Unit& unit : units_) {
      const bool vacant = occupants(unit).empty();
      if (unit.moves == 0 && !vacant) ++all.second;
      if (unit.moves == 0 || !vacant) continue;
      const auto at = static_cast<std::size_t>(std::countr_zero(unit.card));
      all.first.push_back(unit.card == 0 ? layout_->name_of(*unit.site) : unit.site->cards[at].device->id);
    }
    std::sort(all.first.begin(), all.first.end());
    return all;
  }

  /// The pods that may not move, and alone keep a node or card that the budget could otherwise empty.
  [[nodiscard]] const Pods& obstacles() const noexcept { return obstacles_; }

 private:
  using Score = std::pair<std::int64_t, std::int64_t>;  // What is vacant, negated, and the moves.

  struct Unit {
    Site* site;
    Cards card;        // 0 for a whole node.
    double moves = 0;  // A pod of several cards counts in part for each.
    double size = 0;
    bool closed = false;
  };

  static Pods occupants(const Unit& unit) {
    Pods pods;
    for (Pod* pod : unit.site->pods) {
      if (unit.card == 0 ? !pod->standing.is_fixture() : (pod->at.cards & unit.card) != 0) pods.push_back(pod);
    }
    return pods;
  }

  void add(Unit unit) {
    const Pods pods = occupants(unit);
    if (pods.size() > budget_) return;
    bool pinned = false;
    for (Pod* pod : pods) {
      const double cards = unit.card == 0 ? 1 : std::popcount(pod->at.cards);
      unit.moves += 1 / cards;
      unit.size += pod->size / cards;
      if (pod->standing.pin == Pin::none) continue;
      pinned = true;
      if ((pod->at.cards & (unit.card - 1)) == 0 || unit.card == 0) obstacles_.push_back(pod);
    }
    if (!pinned) units_.push_back(unit);
  }

  /// If every pod found a place.
  [[nodiscard]] Score best_possible() const {
    std::vector<const Unit*> cheapest;
    cheapest.reserve(units_.size());
    for (const Unit& unit : units_) cheapest.push_back(&unit);
    sort_by(cheapest, [](const Unit* unit) { return unit->moves; });
    double moves = 0;
    std::int64_t count = 0;
    for (const Unit* unit : cheapest) {
      if (moves + unit->moves > static_cast<double>(budget_) + 1e-6) break;
      moves += unit->moves;
      ++count;
    }
    return {-count, static_cast<std::int64_t>(moves + 1 - 1e-6)};
  }

  void set_closed(Unit& unit, bool closed) noexcept {
    if (std::exchange(unit.closed, closed) == closed) return;
    closed_ = closed ? closed_ + 1 : closed_ - 1;
    if (unit.card == 0) unit.site->closed = closed;
    unit.site->closed_cards ^= unit.card;
  }

  /// It changes nothing unless all its pods find a place.
  void close(Unit& unit, std::int64_t steps) {
    layout_->spend(4);
    const Pods pods = occupants(unit);
    const auto at_home = std::count_if(pods.begin(), pods.end(), [](const Pod* pod) { return !pod->displaced; });
    if (layout_->displaced().size() + static_cast<std::size_t>(at_home) > budget_) return;
    const std::size_t mark = layout_->log().size();
    set_closed(unit, true);
    bool lifted = true;
    for (Pod* pod : pods) {
      lifted = lifted && search_->shuffle.may_lift(*pod, budget_);
      if (lifted) layout_->lift(*pod);
    }
    if (pods.empty() || (lifted && search_->shuffle.settle({budget_}, steps))) return;
    layout_->undo_to(mark);
    set_closed(unit, false);
  }

  /// False if the layout is then of no use.
  bool rebuild(std::vector<Unit*> units) {
    Dice& dice = search_->shuffle.dice();
    layout_->spend(100 + (4 * std::ssize(units)));
    const double share = (0.5 + (3 * dice.fraction())) / static_cast<double>(closed_ + 1);
    const bool anew = dice.chance(0.03);
    for (Unit* unit : units) {
      if (unit->closed && (dice.chance(share) || (anew && unit->moves > 0))) set_closed(*unit, false);
    }
    for (Pod* pod : Pods(layout_->displaced())) {
      if (pod->displaced && !pod->must_leave()) search_->shuffle.recall(*pod);
    }
    if (!search_->shuffle.settle({budget_}, 2000)) return false;
    const double noise = 2 * dice.fraction();
    const double bulk = dice.fraction();
    sort_by(units, [&](const Unit* unit) {
      return unit->closed ? 0 : (unit->moves + 0.3 + (bulk * unit->size)) * (1 + (noise * dice.fraction()));
    });
    const std::int64_t steps = dice.chance(0.15) ? 6000 : dice.chance(0.5) ? 600 : 0;
    int failures = 0;
    for (Unit* unit : units) {
      if (unit->closed) continue;
      close(*unit, failures < 6 ? steps : 0);
      failures += unit->closed ? 0 : 1;
    }
    return true;
  }

  Search* search_;
  Fitting* layout_;
  std::size_t budget_;
  std::vector<Unit> units_;  // Those that can be emptied, or are empty.
  Pods obstacles_;
  std::size_t closed_ = 0;
  std::size_t vacant_ = 0;  // At the start.
};

}  // namespace gpualloc::detail::room
