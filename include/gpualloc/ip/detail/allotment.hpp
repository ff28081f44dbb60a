#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <gpualloc/core/result.hpp>
#include <gpualloc/ip/allocation.hpp>
#include <gpualloc/ip/detail/blocks.hpp>
#include <gpualloc/ip/detail/free_blocks.hpp>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The whole blocks in `range`, measured from its own start, that no exclusion covers.
/// `excluded` is joined and ascending; it may go on past the range.
template <class Family>
std::int64_t live_blocks(const Grid<Family>& grid, const IpRange<Family>& range,
                         std::span<const IpRange<Family>> excluded) noexcept {
  if (excluded.empty() || excluded.front().first.value > range.last.value) return grid.count(range);
  if (!grid.holds_a_block(range)) return 0;
  const Grid<Family> own = grid.over(range);
  IpRange<Family> rest = own.extent();
  std::int64_t live = 0;
  for (const IpRange<Family>& hole : excluded) {
    if (hole.first.value > rest.last.value) break;
    const auto dead = own.inside(hole);
    if (!dead) continue;
    if (dead->first != rest.first) live = add_counts(live, own.count({rest.first, {dead->first.value - 1}}));
    if (dead->last == rest.last) return live;
    rest.first.value = dead->last.value + 1;
  }
  return add_counts(live, own.count(rest));
}

/// One run of `ExclusionCalculator::allocate`. All of its lists are flat, so it allocates memory a few times in all.
template <class Family>
class Allotment {
 public:
  using Range = IpRange<Family>;

  Allotment(const Blocks<Family>& blocks, std::optional<std::int64_t> quota,
            std::span<const ClusterBlocks<Family>> clusters) noexcept
      : blocks_(blocks), grid_(blocks.grid()), quota_(quota.value_or(countless)), clusters_(clusters) {}

  Result<IpAllocation<Family>> run(bool relocate) && {
    order_by_name();
    load(relocate);
    if (quota_ == countless && targets_ > 1) {
      return Refusal{Reason::quota_required,
                     concat(targets_, " clusters share ", to_string(blocks_.space()), ", so it needs a quota")};
    }
    if (auto overlap = reserve()) return *std::move(overlap);
    return serve();
  }

 private:
  struct Claim {
    std::uint32_t begin = 0;  // Its ranges in held_.
    std::uint32_t end = 0;
    std::int64_t live = 0;
    bool frozen = false;  // Draining, or outside the space: it keeps what it has and gets no more.
  };

  void order_by_name() {
    order_.resize(clusters_.size());
    std::iota(order_.begin(), order_.end(), 0U);
    const auto name = [&](std::uint32_t at) -> const std::string& { return clusters_[at].name; };
    const auto misplaced = [&](std::uint32_t one, std::uint32_t next) { return !(name(one) < name(next)); };
    if (std::ranges::adjacent_find(order_, misplaced) == order_.end()) return;
    std::ranges::sort(order_, {}, name);
    if (const auto twice = std::ranges::adjacent_find(order_, misplaced); twice != order_.end()) {
      throw Error({"cluster " + name(*twice)}, "is given twice");
    }
  }

  /// Joins each cluster's ranges, and decides what becomes of those outside the space.
  void load(bool relocate) {
    std::size_t total = 0;
    for (const ClusterBlocks<Family>& cluster : clusters_) total += cluster.ranges.size();
    held_.reserve(total);
    holders_.reserve(total);
    claims_.resize(clusters_.size());
    for (const std::uint32_t at : order_) {
      const ClusterBlocks<Family>& cluster = clusters_[at];
      const std::size_t begin = held_.size();
      bool inside = true;
      bool joined = true;
      for (const Range& range : cluster.ranges) {
        if (range.last.value < range.first.value) throw_backwards(range, {"cluster " + cluster.name, "ranges"});
        inside = inside && blocks_.contains(range);
        joined = joined && (held_.size() == begin || !joins(held_.back(), range));
        held_.push_back(range);
      }
      const bool moves = !inside && relocate && !cluster.draining;
      if (!joined || moves) rewrite(begin, cluster, moves);
      while (holders_.size() < held_.size()) holders_.push_back(at);
      claims_[at] = {.begin = static_cast<std::uint32_t>(begin),
                     .end = static_cast<std::uint32_t>(held_.size()),
                     .frozen = cluster.draining || (!inside && !relocate)};
      targets_ += cluster.draining ? 0U : 1U;
    }
  }

  void rewrite(std::size_t begin, const ClusterBlocks<Family>& cluster, bool moves) {
    held_.resize(begin);
    for (const Range& range : IpRangeSet<Family>(cluster.ranges)) {
      if (!moves) {
        held_.push_back(range);
      } else if (const auto kept = grid_.inside(range); kept && range.first.is_ipv4() == blocks_.is_ipv4()) {
        held_.push_back(*kept);
      }
    }
  }

  /// Walks all holdings and exclusions by address: counts live blocks, lists what is taken, and looks for an overlap.
  std::optional<Refusal> reserve() {
    std::span<const Range> ahead = blocks_.excluded().ranges();
    taken_.reserve(held_.size() + ahead.size());
    const auto pass_exclusion = [&] {
      if (const auto dead = grid_.inside(ahead.front())) take(*dead);
      ahead = ahead.subspan(1);
    };
    std::optional<std::uint32_t> before;
    const auto start_of = [&](std::size_t one) { return held_[one].first.value; };
    for (const std::uint32_t at : sorted_positions(held_.size(), start_of)) {
      const Range& range = held_[at];
      if (before && range.first.value <= held_[*before].last.value) return overlap(*before, at);
      before = at;
      while (!ahead.empty() && ahead.front().last.value < range.first.value) pass_exclusion();
      Claim& claim = claims_[holders_[at]];
      claim.live = add_counts(claim.live, live_blocks(grid_, range, ahead));
      take(range);
    }
    while (!ahead.empty()) pass_exclusion();
    return std::nullopt;
  }

  /// Ranges come nearly by start: only an exclusion that reaches past a holding comes late, and swallows those
  /// that start after it.
  void take(Range range) {
    for (; !taken_.empty() && range.first.value < taken_.back().first.value; taken_.pop_back()) {
      range.last.value = std::max(range.last.value, taken_.back().last.value);
    }
    append_joined(taken_, range);
  }

  [[nodiscard]] Refusal overlap(std::uint32_t one, std::uint32_t other) const {
    const auto [first, second] = std::minmax(clusters_[holders_[one]].name, clusters_[holders_[other]].name);
    const Range both{held_[other].first, std::min(held_[one].last, held_[other].last)};
    return {Reason::overlap,
            concat("clusters ", printable(first), " and ", printable(second), " both hold ", to_string(both))};
  }

  Result<IpAllocation<Family>> serve() {
    IpAllocation<Family> result;
    std::vector<Range>& out = result.ranges_;
    out.reserve(held_.size() + taken_.size() + clusters_.size() + 1);
    result.parts_.resize(clusters_.size());
    FreeBlocks<Family> free(grid_, taken_);
    for (const std::uint32_t at : order_) {
      const Claim& claim = claims_[at];
      const std::size_t begin = out.size();
      const Range* kept = held_.data() + claim.begin;
      const Range* const end = held_.data() + claim.end;
      const bool empty_handed = claim.live == 0 && !claim.frozen;
      // Dead blocks alone are dropped. Ranges off the grid may still have pods in them.
      if (empty_handed && std::all_of(kept, end, [&](const Range& range) { return grid_.aligns(range); })) kept = end;
      const std::int64_t lacking = quota_ == countless ? countless : quota_ - claim.live;
      std::int64_t wanted = claim.frozen ? 0 : lacking;
      if (empty_handed && free.empty()) return exhausted(clusters_[at].name);
      while (wanted > 0 && !free.empty()) {
        const Range run = free.take(wanted);
        for (; kept != end && kept->first.value < run.first.value; ++kept) append_joined(out, *kept, begin);
        append_joined(out, run, begin);
      }
      for (; kept != end; ++kept) append_joined(out, *kept, begin);
      result.parts_[at] = {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(out.size() - begin)};
    }
    return result;
  }

  [[nodiscard]] Refusal exhausted(const std::string& cluster) const {
    return {Reason::exhausted,
            concat(to_string(blocks_.space()), " has no free block left for cluster ", printable(cluster)),
            quota_ == countless ? 1 : quota_};
  }

  const Blocks<Family>& blocks_;
  Grid<Family> grid_;
  std::int64_t quota_;
  std::span<const ClusterBlocks<Family>> clusters_;
  std::size_t targets_ = 0;
  std::vector<std::uint32_t> order_;    // Positions in clusters_, by name.
  std::vector<Claim> claims_;           // One for each of clusters_.
  std::vector<Range> held_;             // Cluster after cluster, each ascending and joined.
  std::vector<std::uint32_t> holders_;  // The cluster of each of held_.
  std::vector<Range> taken_;            // Holdings and dead blocks, by start.
};

}  // namespace gpualloc::detail
