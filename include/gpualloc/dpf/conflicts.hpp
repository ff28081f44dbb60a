#pragma once

#include <algorithm>
#include <cstddef>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/dpf/detail/ipam_spec.hpp>
#include <gpualloc/dpf/detail/nv_pool.hpp>
#include <gpualloc/dpf/pool.hpp>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc {
namespace detail {

/// Finds the pairs of holders whose address sets intersect.
class Intersections {
 public:
  void add(std::string holder, bool is_ipv4, const IpRangeSet<>& addresses) {
    for (const IpRange<>& range : addresses) claims_.push_back({is_ipv4, range, holders_.size()});
    holders_.push_back(std::move(holder));
  }

  /// One finding a pair: `<one>: <verb> <ranges>, <link> <other>`.
  void report(std::string_view code, std::string_view verb, std::string_view link, std::vector<Finding>& out) {
    for (const auto& [pair, ranges] : pairs()) {
      const auto& [one, other] = pair;
      const std::string shared = printable(to_string(IpRangeSet<>(ranges)));
      out.push_back(finding(code, {one}, concat(verb, ' ', shared, ", ", link, ' ', printable(other)), {other}));
    }
  }

 private:
  /// Of more holders of one address than this, each is named, but not in every pair: that would be quadratic.
  static constexpr std::size_t most_partners = 16;

  struct Claim {
    bool is_ipv4;
    IpRange<> range;
    std::size_t holder;
  };

  std::map<std::pair<std::string, std::string>, std::vector<IpRange<>>> pairs() {
    std::ranges::sort(claims_, {},
                      [&](const Claim& one) { return std::tie(one.is_ipv4, one.range, holders_[one.holder]); });
    std::map<std::pair<std::string, std::string>, std::vector<IpRange<>>> found;
    std::vector<Claim> open;
    for (const Claim& claim : claims_) {
      std::erase_if(
          open, [&](const Claim& one) { return one.is_ipv4 != claim.is_ipv4 || !one.range.intersects(claim.range); });
      for (const Claim& other : open) {
        found[std::minmax(holders_[other.holder], holders_[claim.holder])].push_back(
            {claim.range.first, std::min(claim.range.last, other.range.last)});
      }
      open.push_back(claim);
      if (open.size() > most_partners) {
        open.erase(std::ranges::min_element(open, {}, [](const Claim& one) { return one.range.last; }));
      }
    }
    return found;
  }

  std::vector<std::string> holders_;
  std::vector<Claim> claims_;
};

}  // namespace detail

namespace dpf {

/// Checks pools, of any number of clusters and DPUServiceIPAMs, against each other. The findings are sorted:
///
/// - `conflict`: pods on two nodes can get the same address. Nodes are those in each pool's `status.allocations`.
///   Blocks that overlap are no conflict if their usable addresses do not.
/// - `future-conflict`: two pools leave the same address open, static prefixes and the gateway apart.
/// - `static-held`: a node holds another's static prefix.
/// - `unreadable`: a pool is malformed. The others are still checked.
///
/// The pools of other network plugins are passed over.
inline std::vector<Finding> find_conflicts(const std::vector<ClusterPool>& pools) {
  std::vector<Finding> findings;
  detail::Intersections nodes;
  detail::Intersections openings;
  std::map<IpRange<>, std::set<std::string>> statics;
  std::vector<std::pair<std::string, detail::NvPool::Entry>> holdings;
  for (const auto& [cluster, object] : pools) {
    if (detail::is_foreign_pool(detail::type_of(object))) continue;
    const std::string where = " in cluster " + cluster;
    try {
      const auto pool = detail::NvPool::read(object);
      const auto gateway = pool.layout.gateway;
      openings.add(pool.label + where, pool.blocks.is_ipv4(),
                   gateway ? pool.open() - IpRangeSet<>{IpRange<>{*gateway, *gateway}} : pool.open());
      for (const auto& [node, prefix] : pool.layout.static_prefixes) statics[prefix.range()].insert(node);
      for (const detail::NvPool::Entry& entry : pool.entries) {
        holdings.emplace_back(detail::concat("node ", entry.node, " of ", pool.label, where), entry);
        const auto in_use = entry.gateway ? entry.gateway : pool.gateway_of(entry.node, entry.range);
        nodes.add(holdings.back().first, entry.range.first.is_ipv4(),
                  pool.is_block(entry.range) ? pool.usable(entry.range, in_use)
                                             : IpRangeSet<>{entry.range} - pool.blocks.excluded());
      }
    } catch (const Error& cause) {
      findings.push_back(
          detail::finding("unreadable", {detail::concat(cause.object(), where), cause.field()}, cause.problem()));
    }
  }
  nodes.report("conflict", "can give pods", "and so can", findings);
  openings.report("future-conflict", "leaves open", "and so does", findings);
  for (const auto& [holder, entry] : holdings) {
    const auto owners = statics.find(entry.range);
    if (owners == statics.end() || owners->second.contains(entry.node)) continue;
    const std::string owner = "node " + *owners->second.begin();
    const std::string problem =
        detail::concat("holds ", to_string(entry.range), ", the static prefix of ", detail::printable(owner));
    findings.push_back(detail::finding("static-held", {holder}, problem, {owner}));
  }
  std::ranges::sort(findings);
  return findings;
}

/// A `shared-space` finding for each two DPUServiceIPAMs of a listing whose spaces overlap where neither excludes it.
/// Their pools need not conflict yet, but will as clusters or quotas grow. An invalid object is passed over.
inline std::vector<Finding> find_shared_spaces(const Json& objects) {
  detail::Intersections spaces;
  std::set<std::string> seen;
  detail::for_each_object(objects, [&](const Json& object, const std::string& kind) {
    const std::string label = detail::peek_label("DPUServiceIPAM", object);
    if (kind != "DPUServiceIPAM" || !seen.insert(label).second) return;
    try {
      const detail::IpamSpec spec(detail::Cursor(object, {label}));
      const detail::Blocks<AnyIp> blocks(spec.layout());
      IpRangeSet<> open = IpRangeSet<>{blocks.grid().extent()} - blocks.excluded();
      if (const auto gateway = spec.layout().gateway) open = open - IpRangeSet<>{IpRange<>{*gateway, *gateway}};
      spaces.add(label, blocks.is_ipv4(), open);
    } catch (const Error&) {
      return;
    }
  });
  std::vector<Finding> findings;
  spaces.report("shared-space", "may come to give out", "and so may", findings);
  return findings;
}

}  // namespace dpf
}  // namespace gpualloc
