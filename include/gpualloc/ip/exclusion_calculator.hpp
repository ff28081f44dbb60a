#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/ip/allocation.hpp>
#include <gpualloc/ip/detail/allotment.hpp>
#include <gpualloc/ip/layout.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc {

/// What one cluster's ranges are good for.
struct BlockReport {
  std::int64_t blocks = 0;          ///< Those that count towards the quota. This and `capacity` stop at 2^63 - 1.
  std::int64_t capacity = 0;        ///< How many nodes without a static prefix it can serve.
  std::vector<Finding> findings{};  ///< `outside`, `off-grid`, `short` and `unusable-block`.
};

/// Shares one address space among clusters, in node-sized blocks. Every cluster gets a pool over the whole space, with
/// the others' addresses excluded.
///
/// No cost depends on the size of the space or of a block. It is immutable, so threads may share it.
template <IpFamily Family = AnyIp>
class ExclusionCalculator {
 public:
  using Range = IpRange<Family>;
  using Set = IpRangeSet<Family>;

  /// @throws Error, naming the member, if the layout is invalid or nv-ipam would reject its pool.
  explicit ExclusionCalculator(const IpLayout<Family>& layout) : blocks_(layout), quota_(layout.quota) {
    const detail::Grid<Family>& grid = blocks_.grid();
    const std::int64_t most = std::min<std::int64_t>(grid.count(grid.extent()), INT32_MAX);
    if (quota_ && (*quota_ < 1 || *quota_ > most))
      throw detail::layout_error("quota", *quota_, " is not from 1 to ", most);
    for (const auto& [node, prefix] : layout.static_prefixes) {
      if (!blocks_.excluded().contains(prefix.range())) continue;
      throw detail::layout_error("static_prefixes." + node, to_string(prefix), " is wholly excluded");
    }
  }

  /// Brings every cluster up to the quota. All keep what they hold; then each, in byte order of name, takes the lowest
  /// free blocks. The blocks of a cluster that is left out are free. A block that is wholly excluded is never given
  /// and never counted. O(R log R) for R ranges and clusters.
  ///
  /// A cluster with ranges outside the space is left as it is. With `relocate` it keeps only its whole blocks inside.
  ///
  /// Refused as `exhausted` if a cluster would get nothing, `quota_required` for several clusters and no quota, and
  /// `overlap` if two hold the same address.
  /// @throws Error for a name given twice, a range that ends before it starts, or an IPv6 range or exclusion that
  /// would start or end among the IPv4-mapped addresses.
  Result<IpAllocation<Family>> allocate(std::span<const ClusterBlocks<Family>> existing, bool relocate = false) const {
    auto result = detail::Allotment<Family>(blocks_, quota_, existing).run(relocate);
    if constexpr (!std::same_as<Family, Ipv4>) {
      const Range mapped{{detail::ipv4_mapped}, {detail::ipv4_mapped + UINT32_MAX}};
      if (!result || blocks_.is_ipv4() || !blocks_.range().intersects(mapped)) return result;
      for (std::size_t at = 0; at < existing.size(); ++at) require_readable(existing[at], (*result)[at], relocate);
    }
    return result;
  }

  /// What the pool of a cluster with these ranges must exclude: the rest of the space but for static prefixes, and
  /// the layout's own exclusions.
  [[nodiscard]] Set exclusions(std::span<const Range> blocks) const {
    return (Set{blocks_.range()} - (Set(blocks) | blocks_.statics())) | blocks_.excluded();
  }

  /// Judges a cluster's ranges, in time that depends on them and on the exclusions among them.
  [[nodiscard]] BlockReport report(std::string_view cluster, std::span<const Range> blocks) const {
    const detail::Grid<Family>& grid = blocks_.grid();
    BlockReport out;
    const std::string label = detail::concat("cluster ", cluster);
    const auto note = [&](std::string_view code, const std::string& problem) {
      out.findings.push_back(detail::finding(code, {label}, problem));
    };
    const Set held(blocks);
    bool inside = true;
    for (const Range& range : held) {
      if (!blocks_.contains(range)) {
        inside = false;
        note("outside",
             detail::concat("holds ", to_string(range), ", which is not inside ", to_string(blocks_.space())));
        continue;
      }
      if (!grid.aligns(range)) note("off-grid", "holds " + to_string(range) + ", which is not made of whole blocks");
      out.blocks =
          detail::add_counts(out.blocks, detail::live_blocks(grid, range, blocks_.excluded().intersecting(range)));
    }
    if (inside && quota_ && out.blocks < *quota_) {
      note("short", detail::concat("wants ", detail::counted(*quota_, "block"), " and has ", out.blocks));
    }
    const Set open = held - blocks_.excluded();
    const Set counted = blocks_.touching(open);
    const Set serving = blocks_.serving(open) - blocks_.statics();
    for (const Range& run : serving) out.capacity = detail::add_counts(out.capacity, grid.count(run));
    for (const Range& run : counted& blocks_.statics()) {
      note("unusable-block", to_string(run) + " counts towards its quota, but is a static prefix");
    }
    for (const Range& run : counted - serving - blocks_.statics()) {
      note("unusable-block", to_string(run) + " counts towards its quota, but has no usable address");
    }
    return out;
  }

 private:
  void require_readable(const ClusterBlocks<Family>& cluster, std::span<const Range> ranges, bool relocate) const {
    const auto require = [&](typename Family::Word end) {
      if (!detail::is_ipv4_mapped(end)) return;
      throw Error({"cluster " + cluster.name},
                  detail::concat("a range would start or end at ", detail::format_ipv6(end),
                                 ", which reads as an IPv4 address; avoid ::ffff:0:0/96"));
    };
    const auto is_inside = [&](const Range& range) { return blocks_.contains(range); };
    if (cluster.draining || (!relocate && !std::ranges::all_of(cluster.ranges, is_inside))) return;
    const Set excluded = exclusions(ranges);
    for (const std::span<const Range> list : {ranges, std::span<const Range>(excluded.ranges())}) {
      for (const Range& range : list) {
        require(range.first.value);
        require(range.last.value);
      }
    }
  }

  detail::Blocks<Family> blocks_;
  std::optional<std::int64_t> quota_;
};

}  // namespace gpualloc
