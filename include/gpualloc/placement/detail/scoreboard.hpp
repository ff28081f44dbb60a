#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

namespace gpualloc::detail {

/// A score for each node, by rank, under a tournament: a change and the search for the best take logarithmic time.
class Scoreboard {
 public:
  static constexpr double unfit = -std::numeric_limits<double>::infinity();

  /// Makes them all `unfit`.
  void reset(std::size_t nodes) {
    const std::size_t heats = (nodes / heat_size) + 1;
    scores_.assign(heats * heat_size, unfit);
    winners_.assign(2 * std::bit_ceil(heats), unfit);
  }

  void set(std::size_t rank, double score) noexcept {
    const double former = scores_[rank];
    scores_[rank] = score;
    std::size_t at = first_heat() + (rank / heat_size);
    if (score <= winners_[at] && former < winners_[at]) return;
    const auto heat = scores().subspan(rank - (rank % heat_size), heat_size);
    for (double best = *std::max_element(heat.begin(), heat.end()); at > 0 && winners_[at] != best; at /= 2) {
      winners_[at] = best;
      best = std::max(best, winners_[at ^ 1U]);
    }
  }

  /// A few more than there are nodes; those are `unfit`.
  [[nodiscard]] std::span<const double> scores() const noexcept { return scores_; }

  /// The lowest rank with the highest score.
  [[nodiscard]] std::size_t leader() const noexcept {
    std::size_t at = 1;
    while (at < first_heat()) at = (2 * at) + (winners_[2 * at] < winners_[at] ? 1 : 0);
    std::size_t rank = (at - first_heat()) * heat_size;
    while (scores_[rank] < winners_[at]) ++rank;
    return rank;
  }

 private:
  static constexpr std::size_t heat_size = 8;

  [[nodiscard]] std::size_t first_heat() const noexcept { return winners_.size() / 2; }

  std::vector<double> scores_;
  std::vector<double> winners_;  // From 1, each is the higher of those at twice its index and the next.
};

}  // namespace gpualloc::detail
