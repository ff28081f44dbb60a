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
  [[nodiscard]] bool fits(std::size_t at) const { return rows_.at(at).fits(); }
  [[nodiscard]] double score(std::size_t at) const { return fits(at) ? rows_[at].score : 0; }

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
    Verdict verdict = row.served && row.barred
                          ? Verdict{row.spec->name}
                          : detail::verdict_of(*row.spec, row.served, row.score,
                                               std::span(picks_).subspan(first_pick, row.picks_end - first_pick),
                                               misses_of(at), row.out_of);
    const std::span<const Ruling> bars = bars_of(at);
    verdict.objections.insert(verdict.objections.begin(), bars.begin(), bars.end());
    for (const Ruling& bar : bars) {
      if (verdict.reasons[to_string(*bar.reason)]++ > 0) continue;
      verdict.message += detail::concat(verdict.message.empty() ? "" : ", ", to_string(*bar.reason));
    }
    return verdict;
  }

  /// The nodes that tie for the win, sorted. `place` takes the first.
  [[nodiscard]] std::vector<std::string> best() const {
    std::vector<std::string> names;
    double best_score = 0;
    for (const Row& row : rows_) {
      if (!row.fits()) continue;
      if (lowest_wins_ ? row.score < best_score : row.score > best_score) names.clear();
      if (names.empty()) best_score = row.score;
      if (row.score == best_score) names.push_back(row.spec->name);
    }
    return names;
  }

  /// For each reason, on how many of the nodes that do not fit it was given.
  [[nodiscard]] std::map<std::string_view, std::int64_t> reasons() const {
    std::array<std::int64_t, 32> nodes{};
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      std::uint32_t given = 0;
      const auto count = [&](Misfit misfit) {
        const auto reason = static_cast<std::size_t>(misfit);
        if (((given >> reason) & 1U) == 0) ++nodes[reason];
        given |= 1U << reason;
      };
      for (const detail::Miss& miss : misses_of(at)) {
        if (!rows_[at].served && miss.count != detail::Miss::untallied) count(miss.misfit);
      }
      for (const Ruling& bar : bars_of(at)) count(*bar.reason);
    }
    std::map<std::string_view, std::int64_t> counts;
    for (std::size_t reason = 0; reason < nodes.size(); ++reason) {
      if (nodes[reason] > 0) counts[to_string(static_cast<Misfit>(reason))] = nodes[reason];
    }
    return counts;
  }

  /// One line, in the manner of kube-scheduler: `0/4 nodes fit: 2 CardInsufficientMemory, 2 NodeUnregistered`.
  [[nodiscard]] std::string summary() const {
    const auto fitting = std::count_if(rows_.begin(), rows_.end(), [](const Row& row) { return row.fits(); });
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
    bool served;          // Its devices can serve the workload.
    bool barred = false;  // Something else keeps the workload off it.

    [[nodiscard]] bool fits() const noexcept { return served && !barred; }
  };

  [[nodiscard]] std::span<const Ruling> bars_of(std::size_t at) const {
    return rows_[at].barred ? bars_.at(at) : std::span<const Ruling>();
  }

  [[nodiscard]] std::span<const detail::Miss> misses_of(std::size_t at) const noexcept {
    const std::size_t first = at == 0 ? 0 : rows_[at - 1].misses_end;
    return std::span(misses_).subspan(first, rows_[at].misses_end - first);
  }

  std::shared_ptr<const void> specs_;  // Keeps what the rows point to alive.
  std::vector<Row> rows_;
  std::vector<Pick> picks_;
  std::vector<detail::Miss> misses_;
  std::map<std::size_t, std::vector<Ruling>> bars_;
  bool lowest_wins_ = false;
};

namespace detail {

/// Writes an explanation, node by node in the order of their names.
struct ExplanationAccess {
  static void begin(Explanation& all, std::shared_ptr<const void> specs, std::size_t nodes, bool lowest_wins) {
    all.lowest_wins_ = lowest_wins;
    all.specs_ = std::move(specs);
    all.rows_.reserve(nodes);
    all.picks_.reserve(nodes);
    all.misses_.reserve(8 * nodes);
  }

  static void add(Explanation& all, const NodeState& node, std::optional<double> score, const Scratch& scratch) {
    if (score) all.picks_.insert(all.picks_.end(), scratch.picks.begin(), scratch.picks.end());
    all.misses_.insert(all.misses_.end(), scratch.misses.begin(), scratch.misses.end());
    all.rows_.push_back({&node.spec(), score.value_or(0), static_cast<std::uint32_t>(all.picks_.size()),
                         static_cast<std::uint32_t>(all.misses_.size()), static_cast<std::int32_t>(scratch.out_of),
                         score.has_value()});
  }

  /// Makes a node unfit, whatever its devices can do. No `objections` change nothing.
  static void bar(Explanation& all, std::size_t at, std::vector<Ruling> objections) {
    for (Ruling& one : objections) all.bars_[at].push_back(std::move(one));
    if (!objections.empty()) all.rows_[at].barred = true;
  }

  static std::span<const Ruling> bars(const Explanation& all, std::size_t at) { return all.bars_of(at); }

  static bool served(const Explanation& all, std::size_t at) { return all.rows_[at].served; }

  /// Why the node's devices cannot serve; empty if they can.
  static std::span<const Miss> misses(const Explanation& all, std::size_t at) {
    return all.rows_[at].served ? std::span<const Miss>() : all.misses_of(at);
  }
};

}  // namespace detail
}  // namespace gpualloc
