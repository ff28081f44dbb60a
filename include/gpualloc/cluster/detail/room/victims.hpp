#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <gpualloc/cluster/detail/room/fitting.hpp>
#include <optional>
#include <vector>

namespace gpualloc::detail::room {

/// kube-scheduler's: violations of budgets, the highest priority, the sum of the shifted priorities, and the victims.
using Cost = std::array<std::int64_t, 4>;
inline constexpr std::int64_t priority_shift = std::int64_t{1} << 31;
inline constexpr Cost no_victims{0, -priority_shift, 0, 0};
inline constexpr Cost beyond_any{INT64_MAX, 0, 0, 0};

constexpr Cost with_victims(const Cost& cost, std::int64_t count, std::int64_t priority) noexcept {
  if (count == 0) return cost;
  return {cost[0], std::max(cost[1], priority), cost[2] + (count * (priority + priority_shift)), cost[3] + count};
}

struct Clearing {
  Cost cost = beyond_any;
  Pods victims{};
  Spot spot{};
};

/// Finds the cheapest pods to take off one node so that a lifted pod fits there, by branch and bound: it takes the
/// first thing that is lacking, and tries each of its holders, barring from a later branch those already tried.
class Victims {
 public:
  /// With `evicting`, pods go by their priority. Otherwise any that may move does, and all cost the same.
  Victims(Fitting& layout, Pod& pod, bool evicting) noexcept : layout_(&layout), pod_(&pod), evicting_(evicting) {}

  /// Whether some search stopped short.
  [[nodiscard]] bool gave_up() const noexcept { return gave_up_; }

  [[nodiscard]] bool may_go(const Pod& other) const noexcept {
    if (evicting_) return other.standing.evictable() && other.info->priority < pod_->info->priority;
    return other.standing.pin == Pin::none && (other.standing.budget == nullptr || other.standing.budget->left > 0);
  }

  /// A bound for a node whose pods have not been read, from `one`, the least that one victim costs there.
  Cost least_unread(const Site& own, const Cost& one) {
    Replica& replica = *pod_->replica;
    const std::int64_t count = Fitting::count_on(replica, own);
    if (one[3] == 0 || count == 0) return one;
    std::int64_t fewest = INT32_MAX;
    for (const Card& card : own.cards) {
      const CardNeed& need = layout_->need(replica, card);
      if (need.possible)
        fewest = std::min(fewest, need.idle && own.plain && count == 1 ? card.slots - card.free.slots : 1);
    }
    return with_victims(no_victims, std::max<std::int64_t>(fewest, 1), one[1]);
  }

  /// Empty unless it finds one that costs less than `limit`, in `steps`.
  std::optional<Clearing> clear(Site& own, const Cost& limit, std::int64_t steps) {
    site_ = &layout_->loaded(own);
    best_ = {limit};
    until_ = layout_->work() + steps;
    count_ = Fitting::count_on(*pod_->replica, own);
    find_cards(layout_->cards_for(*pod_->replica, own, false), no_victims);
    return best_.spot.site == nullptr ? std::nullopt : std::optional(std::move(best_));
  }

 private:
  [[nodiscard]] std::int64_t priority_of(const Pod& other) const noexcept {
    return evicting_ ? other.info->priority : 0;
  }
  [[nodiscard]] bool is_free(const Pod& other) const noexcept { return !other.barred && may_go(other); }

  bool is_hopeless(const Cost& least) {
    layout_->spend(2);
    gave_up_ = gave_up_ || layout_->work() > until_;
    return least >= best_.cost || layout_->work() > until_;
  }

  /// The least that it costs to have `wanted` more of those cards serve.
  Cost least_for(Cards cards, std::int64_t wanted, const Cost& cost) {
    boost::container::small_vector<std::int64_t, 8> counts;
    boost::container::small_vector<std::int64_t, 8> priorities;
    std::int64_t widest = 1;
    std::int64_t lowest = INT32_MAX;
    for (; cards != 0; cards &= cards - 1) {
      const auto at = static_cast<std::size_t>(std::countr_zero(cards));
      const Card& card = site_->cards[at];
      const CardNeed& need = layout_->need(*pod_->replica, card);
      Card emptied = card;
      Amounts most{1, 1, 1};
      std::int64_t priority = need.idle ? INT32_MIN : INT32_MAX;
      for (const Pod* other : site_->pods) {
        if ((other->at.cards & card_bit(at)) == 0 || !is_free(*other)) continue;
        const Amounts& held = std::ranges::find(other->home.booking->charges, at, [](const Charge& one) {
                                return static_cast<std::size_t>(one.position);
                              })->amounts;
        emptied.free += held;
        most = {std::max(most.slots, held.slots), std::max(most.memory, held.memory), std::max(most.cores, held.cores)};
        widest = std::max<std::int64_t>(widest, std::popcount(other->at.cards));
        lowest = std::min(lowest, priority_of(*other));
        priority = need.idle ? std::max(priority, priority_of(*other)) : std::min(priority, priority_of(*other));
      }
      layout_->spend(1);
      if (!need.is_met(emptied)) continue;
      const auto pods_for = [](std::int64_t lack, std::int64_t each) {
        return lack <= 0 ? 0 : ((lack - 1) / each) + 1;
      };
      const std::int64_t count = std::max({pods_for((need.idle ? card.slots : 1) - card.free.slots, most.slots),
                                           pods_for(need.memory - card.free.memory, most.memory),
                                           pods_for(need.cores - card.free.cores, most.cores)});
      counts.insert(std::upper_bound(counts.begin(), counts.end(), count), count);
      priorities.insert(std::upper_bound(priorities.begin(), priorities.end(), priority), priority);
    }
    if (std::ssize(counts) < wanted) return beyond_any;
    const auto last = static_cast<std::size_t>(wanted - 1);
    std::int64_t sum = 0;
    for (std::size_t at = 0; at <= last; ++at) sum += counts[at];
    Cost least = with_victims(cost, std::max(counts[last], (sum + widest - 1) / widest), lowest);
    least[1] = std::max(least[1], priorities[last]);
    return least;
  }

  /// `untried` are the cards that this branch may still clear.
  void find_cards(Cards untried, const Cost& cost) {
    const Cards serving = layout_->cards_for(*pod_->replica, *site_, true);
    const std::int64_t wanted = count_ - std::popcount(serving);
    if (wanted <= 0) return find_rest(cost);
    for (untried &= ~serving; !is_hopeless(least_for(untried, wanted, cost));) {
      const auto at = static_cast<std::size_t>(std::countr_zero(untried));
      untried &= untried - 1;
      clear_card(at, untried, cost);
    }
  }

  void clear_card(std::size_t at, Cards untried, const Cost& cost) {
    const CardNeed need = layout_->need(*pod_->replica, site_->cards[at]);
    if (need.is_met(site_->cards[at])) return find_cards(untried, cost);
    if (is_hopeless(least_for(card_bit(at), 1, cost))) return;
    Pods holders;
    for (Pod* other : site_->pods) {
      if ((other->at.cards & card_bit(at)) != 0 && (!need.idle || holders.empty())) holders.push_back(other);
    }
    branch(std::move(holders), cost, false, [&](const Cost& more) { clear_card(at, untried, more); });
  }

  /// The node's own resources, and then whatever the judgement objects to.
  void find_rest(const Cost& cost) {
    Pods holders;
    const auto lack = Fitting::host_lack(*pod_, *site_);
    if (lack) {
      std::int64_t most = 1;
      std::int64_t lowest = INT32_MAX;
      Int128 all = 0;
      for (Pod* other : site_->pods) {
        const std::int64_t use = is_free(*other) ? Fitting::use_of(*other, lack->id) : 0;
        if (use == 0) continue;
        holders.push_back(other);
        most = std::max(most, use);
        lowest = std::min(lowest, priority_of(*other));
        all += use;
      }
      if (all < lack->amount || is_hopeless(with_victims(cost, ((lack->amount - 1) / most) + 1, lowest))) return;
    } else if (is_hopeless(cost)) {
      return;
    } else if (const auto spot = layout_->seat(*pod_, *site_, layout_->tightest(*pod_, *site_)->first, &holders)) {
      best_ = {cost, taken_, *spot};
      return;
    }
    branch(std::move(holders), cost, lack && pod_->replica->plain && site_->plain,
           [&](const Cost& more) { find_rest(more); });
  }

  /// With `by_amounts`, of pods that differ only in their cards it tries one.
  template <class Next>
  void branch(Pods holders, const Cost& cost, bool by_amounts, Next next) {
    std::erase_if(holders, [&](const Pod* other) { return !is_free(*other); });
    sort_by(holders, [&](const Pod* other) { return static_cast<double>(priority_of(*other)) - (other->size / 1024); });
    layout_->spend(std::ssize(holders));
    for (Pod* other : holders) {
      if (other->barred) continue;
      Cost more = with_victims(cost, 1, priority_of(*other));
      if (other->standing.budget != nullptr && other->standing.budget->left <= 0) ++more[0];
      if (more < best_.cost) {
        const std::size_t mark = layout_->log().size();
        layout_->lift(*other);
        taken_.push_back(other);
        next(more);
        taken_.pop_back();
        layout_->undo_to(mark);
      }
      for (Pod* twin : holders) {
        twin->barred = twin->barred || twin == other ||
                       (by_amounts && priority_of(*twin) == priority_of(*other) &&
                        twin->standing.budget == other->standing.budget && twin->info->uses == other->info->uses);
      }
    }
    for (Pod* other : holders) other->barred = false;
  }

  Fitting* layout_;
  Pod* pod_;
  bool evicting_;
  bool gave_up_ = false;
  Site* site_ = nullptr;
  std::int64_t count_ = 0;
  std::int64_t until_ = 0;
  Pods taken_;
  Clearing best_;
};

}  // namespace gpualloc::detail::room
