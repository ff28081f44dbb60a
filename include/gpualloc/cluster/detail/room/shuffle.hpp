#pragma once

#include <algorithm>
#include <bit>
#include <gpualloc/cluster/detail/room/fitting.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace gpualloc::detail::room {

/// Finds places for the lifted pods. Each goes where it fits most tightly. For those that fit nowhere it anneals: one
/// pod is forced into a place, those in its way are lifted and placed again, and the change is kept unless it leaves
/// much more without a place.
class Shuffle {
 public:
  struct Limits {
    std::size_t displaced = 0;  // The most pods that may be away from home.
    std::size_t left = 0;       // How many of those that must leave may stay without a place.
  };

  /// With `one_at_a_time`, each replacement is ready before the next pod goes, so a budget is never used up.
  Shuffle(Fitting& layout, bool one_at_a_time) noexcept : layout_(&layout), one_at_a_time_(one_at_a_time) {}

  [[nodiscard]] Dice& dice() noexcept { return dice_; }

  /// A pod that keeps its node, and is never pushed out.
  void anchor(Pod* pod) noexcept { anchor_ = pod; }

  [[nodiscard]] bool may_lift(const Pod& pod, std::size_t most_displaced) const noexcept {
    if (pod.displaced) return &pod != anchor_;
    return pod.standing.pin == Pin::none && layout_->displaced().size() < most_displaced &&
           (one_at_a_time_ || pod.standing.budget == nullptr || pod.standing.budget->left > 0);
  }

  /// Returns whether the layout is then within the limits, and its moves have an order.
  bool settle(const Limits& limits, std::int64_t steps) {
    limits_ = limits;
    for (Pod* pod : layout_->displaced()) layout_->replica_of(*pod);
    place_lifted(std::nullopt);
    if (is_settled() && has_order()) return true;
    heat_ = 0.03 + (0.15 * dice_.fraction());
    weight_ = limits.left > 0 ? 0.4 * dice_.fraction() : 0.3 + (0.9 * dice_.fraction());
    double now = lowest_ = energy();
    for (const std::int64_t until = layout_->work() + steps; layout_->work() < until;) {
      layout_->spend(8);
      const std::size_t mark = layout_->log().size();
      if (shake()) {
        place_lifted(mark);
        const double next = energy();
        // It has a long tail, as a logarithm would, but is the same on every platform.
        const double tolerated = heat_ * (1 / (0.02 + dice_.fraction()) - 0.9) / 3;
        if ((next <= now + tolerated || is_settled()) && has_order()) {
          lowest_ = std::min(lowest_, now = next);
          if (is_settled()) return true;
          continue;
        }
      }
      layout_->undo_to(mark);
    }
    interruption_point();
    return false;
  }

  /// How near the last `settle` that failed came; the lower the nearer.
  [[nodiscard]] double nearest() const noexcept { return lowest_ / (1 + weight_); }

  /// Sends a pod home, and lifts those that have come into its way. False if that cannot be done.
  bool recall(Pod& pod) {
    if (pod.at.site != nullptr) layout_->lift(pod);
    Site& home = *pod.home.site;
    while (!is_welcome(pod)) {
      const bool host = Fitting::host_lack(pod, home).has_value();
      Pod* other = choose(
          home.pods, [&](const Pod& one) { return one.displaced && (host || (one.at.cards & pod.home.cards) != 0); });
      if (other == nullptr) return false;
      layout_->lift(*other);
    }
    layout_->put(pod, pod.home);
    return true;
  }

  /// The pods that have a new place, in an order in which the amounts let each take it. Empty if there is none.
  /// One that asks for no cores goes early, since a card whose cores are spent refuses it. One that waits goes last.
  std::optional<Pods> order() { return has_order() ? std::optional(ordered_) : std::nullopt; }

  /// The nodes whose amounts have room for it, or may have once the pods that came there have left.
  const std::vector<Site*>& roomy(Pod& pod) {
    std::optional<std::vector<Site*>>& known = pod.replica->roomy;
    if (known) return *known;
    std::vector<std::pair<double, std::size_t>> found;
    std::vector<std::uint8_t> worth_a_look = layout_->nodes_with_holes(*pod.replica);
    ++visit_;
    for (const Pod* other : layout_->displaced()) {
      if (other->at.site != nullptr) other->at.site->visited = visit_;
      for (const Site* site : {other->at.site, other->home.site}) {
        if (site != nullptr) worth_a_look[site->rank] = 1;
      }
    }
    for (Rank rank = 0; rank < layout_->size(); ++rank) {
      if (worth_a_look[rank] == 0) continue;
      Site& site = layout_->site(rank);
      const Cards closed = std::exchange(site.closed_cards, 0);
      const auto fit = layout_->tightest(pod, site);
      site.closed_cards = closed;
      if (fit || site.visited == visit_) found.emplace_back(fit ? fit->second : 0, rank);
    }
    std::sort(found.begin(), found.end());
    known.emplace();
    for (const auto& one : found) known->push_back(&layout_->site(static_cast<Rank>(one.second)));
    return *known;
  }

 private:
  bool has_order() {
    waiting_.clear();
    ordered_.clear();
    const auto turn_of = [](const Pod& pod) {
      if (pod.home.site == nullptr) return 3;
      return pod.replica->asks_no_cores() ? 0 : pod.must_leave() ? 2 : 1;
    };
    for (int turn = 0; turn < 4; ++turn) {
      for (Pod* pod : layout_->displaced()) {
        if (pod->at.site != nullptr && turn_of(*pod) == turn) waiting_.push_back(pod);
      }
    }
    const auto shift = [&](const Pod& pod, std::int64_t times) {
      layout_->charge(pod, pod.at, times);
      layout_->charge(pod, pod.home, -times);
    };
    layout_->spend(3 * std::ssize(waiting_));
    for (const Pod* pod : waiting_) shift(*pod, -1);
    for (std::size_t at = 0; at < waiting_.size();) {
      Pod& pod = *waiting_[at];
      if (&pod == anchor_ && waiting_.size() > 1) break;
      layout_->charge(pod, pod.home, -1);
      const bool fits = layout_->has_room(pod, pod.at);
      layout_->charge(pod, fits ? pod.at : pod.home, 1);
      if (fits) {
        ordered_.push_back(&pod);
        waiting_.erase(waiting_.begin() + static_cast<std::ptrdiff_t>(at));
      }
      at = fits ? 0 : at + 1;
    }
    for (const Pod* pod : waiting_) shift(*pod, 1);
    return waiting_.empty();
  }

  [[nodiscard]] bool is_settled() const {
    const Pods& lifted = layout_->lifted();
    return lifted.size() <= limits_.left && layout_->displaced().size() <= limits_.displaced &&
           std::all_of(lifted.begin(), lifted.end(), [](const Pod* pod) { return pod->must_leave(); });
  }

  [[nodiscard]] double energy() const {
    double sum = 0.15 * static_cast<double>(layout_->displaced().size());
    for (const Pod* pod : layout_->lifted())
      sum += (limits_.left > 0 && !pod->must_leave() ? 1.0 : 0.6) + (weight_ * pod->size);
    return sum;
  }

  /// Whether a pod can go home. Amounts cannot tell that beside a newcomer that takes the judgement, or a whole card.
  bool is_welcome(Pod& pod) {
    const Site& home = *pod.home.site;
    const auto objects = [&](const Pod* one) {
      if (one->at.site != &home) return false;
      if (!one->replica->plain || !home.plain) return true;
      const Cards shared = one->at.cards & pod.home.cards;
      return shared != 0 &&
             layout_->need(*one->replica, home.cards[static_cast<std::size_t>(std::countr_zero(shared))]).idle;
    };
    return layout_->has_room(pod, pod.home) && std::ranges::none_of(layout_->displaced(), objects);
  }

  void send_home() {
    turn_ = layout_->displaced();
    for (Pod* pod : turn_) {
      if (!pod->must_leave() && is_welcome(*pod)) layout_->put(*pod, pod->home);
    }
  }

  /// One of those that qualify and may be lifted, by lot. Small pods and those that have moved already are likelier.
  template <class Qualifies>
  Pod* choose(const Pods& pods, Qualifies qualifies) {
    layout_->spend(2);
    Pod* chosen = nullptr;
    double least = 1e9;
    for (Pod* pod : pods) {
      if (!qualifies(*pod) || !may_lift(*pod, limits_.displaced)) continue;
      const double lot = dice_.fraction() + (pod->displaced ? 0 : 0.25) + (0.2 * pod->size);
      if (lot >= least) continue;
      least = lot;
      chosen = pod;
    }
    return chosen;
  }

  /// Puts a lifted pod in its tightest place: anywhere, or on the nodes that a pod has left since a point of the log.
  void place(Pod& pod, std::optional<std::size_t> since) {
    if (!pod.must_leave() && is_welcome(pod)) return layout_->put(pod, pod.home);
    const std::vector<Site*>& others = roomy(pod);
    std::optional<Spot> best;
    double least = 1e9;
    int seen = 0;
    ++visit_;
    const auto consider = [&](Site* site) {
      if (site == nullptr || site->closed || std::exchange(site->visited, visit_) == visit_) return;
      const auto fit = layout_->tightest(pod, *site);
      seen += fit && best ? 1 : 0;
      if (!fit || fit->second >= least) return;
      const std::optional<Spot> spot = layout_->seat(pod, *site, fit->first);
      if (!spot || is_home(pod, *spot)) return;
      best = spot;
      least = fit->second;
    };
    if (since) {
      for (std::size_t at = *since; at < layout_->log().size(); ++at) consider(layout_->log()[at].second.site);
    } else {
      for (std::size_t at = 0; at < others.size() && seen < 24; ++at) consider(others[at]);
      for (const Pod* other : layout_->displaced()) consider(other->home.site);
    }
    if (best) layout_->put(pod, *best);
  }

  static bool is_home(const Pod& pod, const Spot& spot) noexcept {
    return spot.site == pod.home.site && spot.cards == pod.home.cards;
  }

  /// The largest first. A pod that was lifted before `mark` can only fit where room has been made since.
  void place_lifted(std::optional<std::size_t> mark) {
    Pods& pods = turn_;
    pods.clear();
    for (Pod* pod : layout_->lifted()) {
      pods.insert(std::find_if(pods.begin(), pods.end(), [&](const Pod* one) { return one->size < pod->size; }), pod);
    }
    const Layout::Seats& log = layout_->log();
    for (Pod* pod : pods) {
      layout_->replica_of(*pod);
      const auto is_it = [&](const auto& change) { return change.first == pod; };
      const bool fresh = !mark || std::any_of(log.begin() + static_cast<std::ptrdiff_t>(*mark), log.end(), is_it);
      place(*pod, fresh ? std::nullopt : mark);
    }
    send_home();
  }

  /// One change. False if it came to nothing.
  bool shake() {
    const Pods& among = !layout_->lifted().empty() && dice_.chance(0.6) ? layout_->lifted() : layout_->displaced();
    if (among.empty()) return false;
    Pod& pod = *among[dice_.below(among.size())];
    if (!pod.must_leave() && dice_.chance(0.25)) return recall(pod);
    Site* site = &pod == anchor_ ? pod.at.site : nullptr;
    if (pod.at.site != nullptr) layout_->lift(pod);
    if (site != nullptr) send_home();
    Cards cards = site != nullptr ? nearest_cards(pod, *site, 1.5).first : 0;
    double least = 1e9;
    for (std::size_t tries = 12, wanted = site != nullptr ? 0 : 1 + dice_.below(4); tries > 0 && wanted > 0; --tries) {
      Site& other = layout_->site(static_cast<Rank>(dice_.below(layout_->size())));
      if (other.closed || !layout_->admits(*pod.replica, other)) continue;
      --wanted;
      const auto [own, lack] = nearest_cards(pod, other, 0.7);
      if (lack >= least) continue;
      least = lack;
      site = &other;
      cards = own;
    }
    return site != nullptr && force(pod, layout_->loaded(*site), cards);
  }

  /// The cards that lack the least, give or take `noise`, and how much that is.
  std::pair<Cards, double> nearest_cards(Pod& pod, const Site& site, double noise) {
    layout_->spend(3);
    Cards open = layout_->cards_for(*pod.replica, site, false);
    std::int64_t count = Fitting::count_on(*pod.replica, site);
    if (std::popcount(open) < count) return {0, 1e9};
    if (layout_->displaced().size() >= limits_.displaced && site.loaded) {  // Only those that have moved can make way.
      Cards yielding = layout_->cards_for(*pod.replica, site, true);
      for (const Pod* other : layout_->displaced()) yielding |= other->at.site == &site ? other->at.cards & open : 0;
      if (std::popcount(yielding) >= count) open = yielding;
    }
    std::pair<Cards, double> chosen(0, Fitting::host_lack(pod, site) ? 0.2 : 0);
    for (; count > 0; --count) {
      std::pair<double, std::size_t> best(1e9, 0);
      for (Cards rest = open; rest != 0; rest &= rest - 1) {
        const auto at = static_cast<std::size_t>(std::countr_zero(rest));
        const double lack = std::max(-layout_->slack(*pod.replica, site.cards[at]), 0.0);
        best = std::min(best, {lack + (noise * dice_.fraction()), at});
      }
      open &= ~card_bit(best.second);
      chosen = {chosen.first | card_bit(best.second), chosen.second + best.first};
    }
    return chosen;
  }

  /// Puts a lifted pod on those cards, and lifts whoever is in its way.
  bool force(Pod& pod, Site& site, Cards cards) {
    if (is_home(pod, {&site, cards})) return !pod.must_leave() && recall(pod);
    for (;;) {
      const Cards lacking = cards & ~layout_->cards_for(*pod.replica, site, true);
      Pod* other = nullptr;
      Pods suspects;
      if (lacking != 0) {
        other = choose(site.pods, [&](const Pod& one) { return (one.at.cards & lacking) != 0; });
      } else if (const auto lack = Fitting::host_lack(pod, site)) {
        other = choose(site.pods, [&](const Pod& one) { return Fitting::use_of(one, lack->id) >= lack->amount; });
        if (other == nullptr || dice_.chance(0.2))
          other = choose(site.pods, [&](const Pod& one) { return Fitting::use_of(one, lack->id) > 0; });
      } else if (const auto spot = layout_->seat(pod, site, cards, &suspects)) {
        if (is_home(pod, *spot)) return false;
        layout_->put(pod, *spot);
        return true;
      } else {
        other = choose(suspects, [](const Pod& /*one*/) { return true; });
      }
      if (other == nullptr) return false;
      layout_->lift(*other);
    }
  }

  Fitting* layout_;
  bool one_at_a_time_;
  Pod* anchor_ = nullptr;
  Limits limits_;
  Dice dice_;
  double heat_ = 0;
  double weight_ = 0;  // Of a lifted pod's size.
  double lowest_ = 0;
  std::uint64_t visit_ = 0;
  Pods turn_;  // These three are kept only to spare allocations.
  Pods waiting_;
  Pods ordered_;
};

}  // namespace gpualloc::detail::room
