#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/room/shuffle.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace gpualloc::detail::room {

/// The steps that one search may take: about a tenth of a second.
inline constexpr std::int64_t effort = 6'000'000;

/// A pod's new place, as the judgement gave it.
struct Move {
  const Pod* pod;
  Landing landing;
};

/// What the searches share: a layout, and the best one so far whose moves can be made.
class Search {
 public:
  Search(const ClusterState& state, const Movable& movable, const std::vector<Rank>& open, bool careful, bool draining)
      : layout(state, movable, open, careful), shuffle(layout, draining) {}

  Fitting layout;
  Shuffle shuffle;
  bool gave_up = false;

  /// The steps for annealing. A large cluster gets fewer: each misses the cache, and has more room to find.
  [[nodiscard]] std::int64_t patience() const noexcept {
    return effort / (1 + (std::min<Rank>(layout.size(), 5000) / 400));
  }

  /// Takes the layout as the best so far. False if the judgement finds no order for its moves.
  bool keep() {
    std::optional<Pods> order = shuffle.order();
    if (!order) return false;
    const auto is_plain = [](const Pod* pod) { return pod->replica->plain && pod->at.site->plain; };
    if (!std::ranges::all_of(*order, is_plain) && !rehearse(*order)) return false;
    best_ = layout.seats();
    order_ = *std::move(order);
    return true;
  }
  void back_to_best() { layout.restore(best_); }

  /// The moves of the best layout, in order. Empty if the amounts have misled the search.
  std::optional<std::vector<Move>> moves() {
    back_to_best();
    return rehearse(order_);
  }

  /// The cluster after the moves that were last rehearsed.
  [[nodiscard]] const Scenario& outcome() const { return *outcome_; }

 private:
  std::optional<std::vector<Move>> rehearse(Pods order) {
    Scenario& scenario = outcome_.emplace(layout.start());
    std::vector<Move> made;
    for (std::size_t at = 0; at < order.size();) {
      const Pod& pod = *order[at];
      if (pod.home.site == nullptr && order.front()->home.site != nullptr) break;
      layout.spend(1000 + layout.size());
      Scenario next = scenario;
      next.remove(*pod.owner);
      auto landing = land(next, pod.replica->subject, pod.at.site->rank, layout.ids_at(pod, pod.at));
      if (!landing) {
        ++at;
        continue;
      }
      scenario = std::move(next);
      made.push_back({&pod, *std::move(landing)});
      order.erase(order.begin() + static_cast<std::ptrdiff_t>(std::exchange(at, 0)));
    }
    return order.empty() ? std::optional(std::move(made)) : std::nullopt;
  }

  Layout::Seats best_;
  Pods order_;
  std::optional<Scenario> outcome_;
};

}  // namespace gpualloc::detail::room
