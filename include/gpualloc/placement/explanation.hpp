#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <gpualloc/devices/verdict.hpp>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc {

namespace detail {
struct ExplanationAccess;
}  // namespace detail

/// How a workload fares on every candidate node. It is a snapshot, and stays good when the fleet changes.
/// Reasons are kept as counts and amounts; a node's text and grants are made when it is asked for.
class Explanation {
 public:
  /// How many nodes were judged. They are numbered in the order of their names.
  [[nodiscard]] std::size_t size() const noexcept { return rows_.size(); }
  [[nodiscard]] const NodeSpec& spec(std::size_t at) const { return *rows_.at(at).spec; }
  [[nodiscard]] bool fits(std::size_t at) const { return rows_.at(at).fits; }
  [[nodiscard]] double score(std::size_t at) const { return rows_.at(at).score; }

  /// The number of a node, if it was judged.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const noexcept {
    const auto at =
        std::partition_point(rows_.begin(), rows_.end(), [&](const Row& row) { return row.spec->name < name; });
    return at == rows_.end() || at->spec->name != name ? std::nullopt
                                                       : std::optional(static_cast<std::size_t>(at - rows_.begin()));
  }

  [[nodiscard]] Verdict verdict(std::size_t at) const {
    const Row& row = rows_.at(at);
    const std::size_t first_pick = at == 0 ? 0 : rows_[at - 1].picks_end;
    return detail::verdict_of(*row.spec, row.fits, row.score,
                              std::span(picks_).subspan(first_pick, row.picks_end - first_pick), misses_of(at),
                              row.out_of);
  }

  /// The nodes that tie for the win, sorted. `place` takes the first.
  [[nodiscard]] std::vector<std::string> best() const {
    std::vector<std::string> names;
    for (const Row& row : rows_) {
      if (row.fits && row.score == best_score_) names.push_back(row.spec->name);
    }
    return names;
  }

  /// For each reason, on how many of the nodes that do not fit it was given.
  [[nodiscard]] std::map<std::string_view, std::int64_t> reasons() const {
    std::array<std::int64_t, 32> nodes{};
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      std::uint32_t given = 0;
      for (const detail::Miss& miss : rows_[at].fits ? std::span<const detail::Miss>() : misses_of(at)) {
        const auto reason = static_cast<std::size_t>(miss.misfit);
        if (miss.count != detail::Miss::untallied && ((given >> reason) & 1U) == 0) ++nodes[reason];
        if (miss.count != detail::Miss::untallied) given |= 1U << reason;
      }
    }
    std::map<std::string_view, std::int64_t> counts;
    for (std::size_t reason = 0; reason < nodes.size(); ++reason) {
      if (nodes[reason] > 0) counts[to_string(static_cast<Misfit>(reason))] = nodes[reason];
    }
    return counts;
  }

  /// One line, in the manner of kube-scheduler: `0/4 nodes fit: 2 CardInsufficientMemory, 2 NodeUnregistered`.
  [[nodiscard]] std::string summary() const {
    const auto fitting = std::count_if(rows_.begin(), rows_.end(), [](const Row& row) { return row.fits; });
    std::string text = detail::concat(fitting, '/', rows_.size(), " nodes fit");
    std::string_view separator = ": ";
    for (const auto& [reason, count] : reasons())
      text += detail::concat(std::exchange(separator, ", "), count, ' ', reason);
    return text;
  }

 private:
  friend detail::ExplanationAccess;

  struct Row {
    const NodeSpec* spec;
    double score;
    std::uint32_t picks_end;
    std::uint32_t misses_end;
    std::int32_t out_of;
    bool fits;
  };

  [[nodiscard]] std::span<const detail::Miss> misses_of(std::size_t at) const noexcept {
    const std::size_t first = at == 0 ? 0 : rows_[at - 1].misses_end;
    return std::span(misses_).subspan(first, rows_[at].misses_end - first);
  }

  std::shared_ptr<const void> specs_;  // Keeps what the rows point to alive.
  std::vector<Row> rows_;
  std::vector<Pick> picks_;
  std::vector<detail::Miss> misses_;
  std::optional<double> best_score_;
};

namespace detail {

/// Writes an explanation, node by node in the order of their names.
struct ExplanationAccess {
  static void begin(Explanation& all, std::shared_ptr<const void> specs, std::size_t nodes) {
    all.specs_ = std::move(specs);
    all.rows_.reserve(nodes);
    all.picks_.reserve(nodes);
    all.misses_.reserve(8 * nodes);
  }

  static void add(Explanation& all, const NodeState& node, std::optional<double> score, const Scratch& scratch,
                  bool lowest_wins) {
    if (score) {
      all.picks_.insert(all.picks_.end(), scratch.picks.begin(), scratch.picks.end());
      if (!all.best_score_ || (lowest_wins ? *score < *all.best_score_ : *score > *all.best_score_))
        all.best_score_ = score;
    }
    all.misses_.insert(all.misses_.end(), scratch.misses.begin(), scratch.misses.end());
    all.rows_.push_back({NodeAccess::spec(node).get(), score.value_or(0), static_cast<std::uint32_t>(all.picks_.size()),
                         static_cast<std::uint32_t>(all.misses_.size()), static_cast<std::int32_t>(scratch.out_of),
                         score.has_value()});
  }

  /// Makes every node unfit for the same reason.
  static void refuse_all(Explanation& all, Misfit why) {
    all.picks_.clear();
    all.misses_.assign(all.rows_.size(), {.misfit = why});
    std::uint32_t misses = 0;
    for (Explanation::Row& row : all.rows_) row = {row.spec, 0, 0, ++misses, 0, false};
  }
};

}  // namespace detail
}  // namespace gpualloc
