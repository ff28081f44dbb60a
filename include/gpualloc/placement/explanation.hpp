#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <gpualloc/devices/detail/objection.hpp>
#include <gpualloc/devices/verdict.hpp>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {

namespace detail {

struct ExplanationAccess;

/// Puts into words what was held against a node.
class Wording {
 public:
  virtual ~Wording() = default;
  /// Adds a ruling to `verdict.objections` for each objection that bars the node.
  virtual void word(const NodeSpec& node, std::span<const Objection> objections, Verdict& verdict) const = 0;
};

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
    const auto before = [&](const Row& row) { return row.spec->name < name; };
    const auto at = std::partition_point(rows_.begin(), rows_.end(), before);
    if (at == rows_.end() || at->spec->name != name) return std::nullopt;
    return static_cast<std::size_t>(at - rows_.begin());
  }

  [[nodiscard]] Verdict verdict(std::size_t at) const {
    const Row& row = rows_.at(at);
    const bool only_barred = row.served && row.barred;
    Verdict verdict =
        only_barred ? Verdict{row.spec->name}
                    : detail::verdict_of(*row.spec, row.served, row.score, picks_of(at), misses_of(at), row.out_of);
    if (wording_) wording_->word(*row.spec, objections_of(at), verdict);
    for (const detail::Objection& one : objections_of(at)) {
      if (!one.bars()) continue;
      const std::string_view reason = to_string(one.reason);
      const bool is_new = verdict.reasons[reason]++ <= 0;
      if (is_new) verdict.message += detail::concat(verdict.message.empty() ? "" : ", ", reason);
    }
    return verdict;
  }

  /// The nodes that tie for the win, sorted. `place` takes the first.
  [[nodiscard]] std::vector<std::string> best() const {
    std::vector<std::string> names;
    double best_score = 0;
    for (const Row& row : rows_) {
      if (!row.fits()) continue;
      if (beats(row.score, best_score)) names.clear();
      if (names.empty()) best_score = row.score;
      if (row.score == best_score) names.push_back(row.spec->name);
    }
    return names;
  }

  /// For each reason, on how many of the nodes that do not fit it was given.
  [[nodiscard]] std::map<std::string_view, std::int64_t> reasons() const {
    std::array<std::int64_t, detail::misfit_count> nodes{};
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      std::bitset<detail::misfit_count> given;
      const auto count = [&](Misfit misfit) {
        const auto reason = static_cast<std::size_t>(misfit);
        if (!given[reason]) ++nodes[reason];
        given[reason] = true;
      };
      for (const detail::Miss& miss : misses_of(at)) {
        if (!rows_[at].served && miss.count != detail::Miss::untallied) count(miss.misfit);
      }
      for (const detail::Objection& one : objections_of(at)) {
        if (one.bars()) count(one.reason);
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
    std::uint32_t objections_end;
    std::int32_t out_of;
    bool served;  // Its devices can serve the workload.
    bool barred;  // Something else keeps the workload off it.

    [[nodiscard]] bool fits() const noexcept { return served && !barred; }
  };

  [[nodiscard]] bool beats(double score, double other) const noexcept {
    return lowest_wins_ ? score < other : score > other;
  }

  [[nodiscard]] std::span<const Pick> picks_of(std::size_t at) const noexcept {
    const std::size_t first = at == 0 ? 0 : rows_[at - 1].picks_end;
    return std::span(picks_).subspan(first, rows_[at].picks_end - first);
  }

  [[nodiscard]] std::span<const detail::Objection> objections_of(std::size_t at) const noexcept {
    const std::size_t first = at == 0 ? 0 : rows_[at - 1].objections_end;
    return std::span(objections_).subspan(first, rows_[at].objections_end - first);
  }

  [[nodiscard]] std::span<const detail::Miss> misses_of(std::size_t at) const noexcept {
    const std::size_t first = at == 0 ? 0 : rows_[at - 1].misses_end;
    return std::span(misses_).subspan(first, rows_[at].misses_end - first);
  }

  std::shared_ptr<const void> specs_;  // Keeps what the rows point to alive.
  std::vector<Row> rows_;
  std::vector<Pick> picks_;
  std::vector<detail::Miss> misses_;
  detail::Objections objections_;
  std::shared_ptr<const detail::Wording> wording_;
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

  /// `score` is empty if the node's devices cannot serve. Any objection that bars it makes it unfit even if they can.
  static void add(Explanation& all, const NodeState& node, std::optional<double> score, const Scratch& scratch,
                  std::span<const Objection> objections = {}) {
    if (score) all.picks_.insert(all.picks_.end(), scratch.picks.begin(), scratch.picks.end());
    all.misses_.insert(all.misses_.end(), scratch.misses.begin(), scratch.misses.end());
    bool barred = false;
    for (const Objection& one : objections) {
      all.objections_.push_back(one);
      barred = barred || one.bars();
    }
    all.rows_.push_back({.spec = &node.spec(),
                         .score = score.value_or(0),
                         .picks_end = static_cast<std::uint32_t>(all.picks_.size()),
                         .misses_end = static_cast<std::uint32_t>(all.misses_.size()),
                         .objections_end = static_cast<std::uint32_t>(all.objections_.size()),
                         .out_of = static_cast<std::int32_t>(scratch.out_of),
                         .served = score.has_value(),
                         .barred = barred});
  }

  static void set_wording(Explanation& all, std::shared_ptr<const Wording> wording) {
    all.wording_ = std::move(wording);
  }

  static std::span<const Objection> objections(const Explanation& all, std::size_t at) { return all.objections_of(at); }

  /// The number of the first of `best()`.
  static std::optional<std::size_t> first_best(const Explanation& all) {
    std::optional<std::size_t> first;
    for (std::size_t at = 0; at < all.rows_.size(); ++at) {
      const Explanation::Row& row = all.rows_[at];
      if (row.fits() && (!first || all.beats(row.score, all.rows_[*first].score))) first = at;
    }
    return first;
  }

  static bool served(const Explanation& all, std::size_t at) { return all.rows_[at].served; }

  /// Why the node's devices cannot serve; empty if they can.
  static std::span<const Miss> misses(const Explanation& all, std::size_t at) {
    return all.rows_[at].served ? std::span<const Miss>() : all.misses_of(at);
  }
};

}  // namespace detail
}  // namespace gpualloc
