#pragma once

#include <algorithm>
#include <bit>
#include <gpualloc/cluster/detail/room/search.hpp>
#include <span>
#include <vector>

namespace gpualloc::detail::room {

/// Tries every way to seat the lifted pods with nobody else moved. Unlike annealing, it can show that there is none.
class Exhaustive {
 public:
  enum class Outcome : std::uint8_t { found, none, unknown };

  explicit Exhaustive(Search& search) : search_(&search), layout_(&search.layout) {
    if (layout_->lifted().size() > most_pods) return;
    // One that asks for no cores goes first, since a card whose cores are spent refuses it. Replicas stay together.
    Pods lifted = layout_->lifted();
    for (Pod* pod : lifted) layout_->replica_of(*pod);
    sort_by(lifted, [](const Pod* pod) { return (pod->replica->asks_no_cores() ? -1e6 : 0) - pod->size; });
    for (Pod* pod : lifted) {
      const auto is_alike = [&](const Pod* other) { return other->replica == pod->replica; };
      const auto last = std::find_if(pods_.rbegin(), pods_.rend(), is_alike);
      pods_.insert(last == pods_.rend() ? pods_.end() : last.base(), pod);
      names_cards_ = names_cards_ || (pod->replica->ask != nullptr && !pod->replica->ask->request.ids.empty());
      const auto is_twin = [&](const Pod* other) { return is_alike(other) && other->home.site == pod->home.site; };
      if (pod->replica->seeks_company && !std::ranges::all_of(lifted, is_twin)) sociable_.push_back(pod);
    }
  }

  /// Looks for a way that leaves at most `left` without a place, which the search then keeps.
  Outcome seat_all_but(std::size_t left, std::int64_t steps) {
    if (layout_->lifted().size() > most_pods) return Outcome::unknown;
    end_ = pods_.size();
    keeps_ = true;
    return run(0, left, steps);
  }

  /// How many are left at least: those that find no place even with only their own replicas to compete with.
  std::size_t fewest_left(std::int64_t steps) {
    std::size_t sum = 0;
    keeps_ = false;
    for (std::size_t begin = 0; begin < pods_.size(); begin = end_) {
      for (end_ = begin; end_ < pods_.size() && pods_[end_]->replica == pods_[begin]->replica;) ++end_;
      const auto share = steps / std::ssize(pods_);
      for (std::size_t left = 0; run(begin, left, share + layout_->size()) == Outcome::none; ++left) ++sum;
    }
    return sum;
  }

 private:
  static constexpr std::size_t most_pods = 256;  // Each is a level of recursion.

  Outcome run(std::size_t begin, std::size_t left, std::int64_t steps) {
    const auto own = std::span(pods_).subspan(begin, end_ - begin);
    sure_ = std::ranges::find_first_of(own, sociable_) == own.end();
    until_ = layout_->work() + steps;
    const std::size_t mark = layout_->log().size();
    if (!seat_from(begin, left, 0)) return sure_ && layout_->work() < until_ ? Outcome::none : Outcome::unknown;
    if (!keeps_) layout_->undo_to(mark);
    return Outcome::found;
  }

  /// A pod starts at the node where the replica before it went, which is the `first` of those that had room.
  bool seat_from(std::size_t at, std::size_t left, std::size_t first) {
    if (at == end_) {
      sure_ = false;  // Unless it is kept, the amounts have misled.
      return !keeps_ || search_->keep();
    }
    Pod& pod = *pods_[at];
    const std::vector<Site*>& sites = search_->shuffle.roomy(pod);
    if (at == 0 || pods_[at - 1]->replica != pod.replica) first = 0;
    for (; first < sites.size() && layout_->work() < until_; ++first) {
      Site& site = *sites[first];
      const auto fit = site.closed ? std::nullopt : layout_->tightest(pod, site);
      if (!fit) continue;
      const bool picks = pod.replica->picks_cards && site.plain;
      std::vector<Cards> choices;
      if (picks) add_choices(site, layout_->cards_for(*pod.replica, site, true), 0, std::popcount(fit->first), choices);
      for (const Cards cards : picks ? choices : std::vector{fit->first}) {
        const std::optional<Spot> spot = layout_->seat(pod, site, cards);
        if (!spot) continue;
        sure_ = sure_ && (picks || spot->cards == 0);
        const std::size_t mark = layout_->log().size();
        layout_->put(pod, *spot);
        if (seat_from(at + 1, left, first)) return true;
        layout_->undo_to(mark);
      }
    }
    return left > 0 && layout_->work() < until_ && seat_from(at + 1, left - 1, first);
  }

  /// Each set of `wanted` more of the `open` cards. Cards in the same state count once.
  void add_choices(const Site& site, Cards open, Cards taken, int wanted, std::vector<Cards>& choices) {
    if (wanted == 0) return choices.push_back(taken);
    while (std::popcount(open) >= wanted && layout_->work() < until_) {
      layout_->spend(2);
      const auto at = static_cast<std::size_t>(std::countr_zero(open));
      open &= open - 1;
      add_choices(site, open, taken | card_bit(at), wanted - 1, choices);
      for (std::size_t twin = at + 1; !names_cards_ && twin < site.cards.size(); ++twin) {
        if (site.cards[twin].kind == site.cards[at].kind && site.cards[twin].free == site.cards[at].free)
          open &= ~card_bit(twin);
      }
    }
  }

  Search* search_;
  Fitting* layout_;
  Pods pods_;
  bool names_cards_ = false;
  Pods sociable_;        // The order of the moves can decide whether these fit.
  std::size_t end_ = 0;  // Of the pods that are being seated.
  bool keeps_ = false;
  bool sure_ = true;
  std::int64_t until_ = 0;
};

}  // namespace gpualloc::detail::room
