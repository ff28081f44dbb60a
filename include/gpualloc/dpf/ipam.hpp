#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <gpualloc/dpf/detail/ipam_spec.hpp>
#include <gpualloc/dpf/detail/nv_pool.hpp>
#include <gpualloc/dpf/pool.hpp>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::dpf {

struct IpamOptions {
  /// Moves a cluster whose ranges lie outside the space, instead of leaving it alone. Its nodes are renumbered.
  bool relocate = false;
  /// Clusters that are deselected but still have their pool, or cannot be reached. They keep what they hold.
  std::vector<std::string> draining{};
  /// The object's pools as they exist. A cluster that the status does not know keeps the blocks that its pool leaves
  /// open, so that a lost status moves nobody.
  std::vector<ClusterPool> pools{};
};

class IpamPlan;

/// Plans a DPUServiceIPAM for the selected `clusters`, each named `namespace/name`, starting from its status.
/// `ExclusionCalculator::allocate` has the rules and the refusals. @throws Error if the object is invalid.
inline Result<IpamPlan> plan_ipam(const Json& object, const std::vector<std::string>& clusters,
                                  const IpamOptions& options = {});

/// Which DPU cluster gets which addresses of one DPUServiceIPAM. It is immutable, so threads may share it.
/// A member that takes a cluster throws `Error` for one that is not in the plan.
class IpamPlan {
 public:
  /// In the shape of `status.dpuClusterAllocations`.
  [[nodiscard]] const Json& allocations() const noexcept { return allocations_; }

  /// Whether the object's status already holds `allocations()`. Until it does, apply no pool: a crash could leave
  /// blocks in use that nothing records. `recordable` has the exception.
  [[nodiscard]] bool committed() const noexcept { return committed_; }

  /// Whether the object shows that its definition has `status.dpuClusterAllocations`: it has that field, a quota, or
  /// the spelling `subnet` or `network`. Otherwise a write of the field may be refused. The one cluster then takes the
  /// whole space, so apply its pool without a record, once no other cluster can have one.
  [[nodiscard]] bool recordable() const noexcept { return recordable_; }

  /// `short`, `unusable-block`, `off-grid`, `outside`, and for `IpamOptions::pools`, `recovered` and `unreadable`.
  [[nodiscard]] const std::vector<Finding>& findings() const noexcept { return findings_; }

  /// In the shape of the pool's `spec.exclusions`.
  [[nodiscard]] Json exclusions(std::string_view cluster) const {
    return detail::ranges_json(spec_.calculator().exclusions(member(cluster).ranges).ranges());
  }

  /// The IPPool or CIDRPool to apply. Null for a cluster that is draining or outside the space: leave its pool alone.
  [[nodiscard]] Json pool(std::string_view cluster) const {
    if (member(cluster).left_alone) return nullptr;
    Json out = spec_.pool();
    if (Json list = exclusions(cluster); !list.empty()) out["spec"]["exclusions"] = std::move(list);
    return out;
  }

  /// How many of the cluster's blocks count towards its quota. This and `capacity` stop at 2^63 - 1.
  [[nodiscard]] std::int64_t blocks(std::string_view cluster) const { return member(cluster).blocks; }
  /// How many nodes without a static prefix the cluster can serve.
  [[nodiscard]] std::int64_t capacity(std::string_view cluster) const { return member(cluster).capacity; }

  /// How many blocks are left for more clusters or a higher quota: those that nobody holds and that are not wholly
  /// excluded. It stops at 2^63 - 1.
  [[nodiscard]] std::int64_t free_blocks() const {
    const detail::Blocks<AnyIp> space(spec_.layout());
    std::vector<IpRange<>> held;
    for (const auto& [name, one] : members_) {
      for (const IpRange<>& range : one.ranges) {
        if (range.first.is_ipv4() == space.is_ipv4()) held.push_back(range);
      }
    }
    const IpRangeSet<> live = space.touching(IpRangeSet<>{space.range()} - space.excluded());
    std::int64_t count = 0;
    for (const IpRange<>& run : live - space.touching(IpRangeSet<>(held)))
      count = detail::add_counts(count, space.grid().count(run));
    return count;
  }

 private:
  friend Result<IpamPlan> plan_ipam(const Json&, const std::vector<std::string>&, const IpamOptions&);

  using Holdings = std::map<std::string, std::vector<IpRange<>>>;

  struct Member {
    std::vector<IpRange<>> ranges{};
    std::int64_t blocks = 0;
    std::int64_t capacity = 0;
    bool left_alone = false;
  };

  IpamPlan(const detail::Cursor& object, std::string label)
      : label_(std::move(label)),
        spec_(object),
        recordable_(object["status"]["dpuClusterAllocations"] || spec_.layout().quota ||
                    !spec_.key().starts_with("ipv4")) {}

  [[nodiscard]] const Member& member(std::string_view cluster) const {
    const auto at = members_.find(cluster);
    if (at == members_.end()) throw Error({label_}, "the plan has no cluster " + detail::quote(cluster));
    return at->second;
  }

  /// Adds the status entries of the clusters in `held`. Those of any other are reclaimed.
  static void read_status(const detail::Cursor& entries, Holdings& held) {
    for (const detail::Cursor& entry : entries.items()) {
      const auto known = held.find(entry["dpuCluster"].required().text());
      if (known == held.end()) continue;
      for (const IpRange<>& range : detail::read_ranges(entry["ipRanges"])) known->second.push_back(range);
    }
  }

  void recover(const std::vector<ClusterPool>& pools, Holdings& held) {
    std::vector<IpRange<>> all;
    std::set<std::string> unknown;
    for (const auto& [cluster, ranges] : held) {
      all.insert(all.end(), ranges.begin(), ranges.end());
      if (ranges.empty()) unknown.insert(cluster);
    }
    const IpRangeSet<> recorded(all);
    for (const auto& [cluster, object] : pools) {
      if (!unknown.contains(cluster) || detail::is_foreign_pool(detail::type_of(object))) continue;
      std::vector<IpRange<>> found;
      try {
        const auto pool = detail::NvPool::read(object);
        for (const IpRange<>& range : pool.blocks.touching(pool.open()) - recorded) {
          if (const auto whole = pool.blocks.grid().inside(range)) found.push_back(*whole);
        }
      } catch (const Error& cause) {  // nv-ipam gives no block from a pool that it rejects.
        note("unreadable", cluster, detail::concat("has a pool that cannot be read: ", cause.what()));
      }
      if (found.empty()) continue;
      held[cluster].insert(held[cluster].end(), found.begin(), found.end());
      if (!recordable_) continue;
      const std::string text = detail::printable(to_string(IpRangeSet<>(found)));
      note("recovered", cluster, detail::concat("is not in the status, and keeps ", text, " from its pool"));
    }
  }

  void note(std::string_view code, const std::string& cluster, std::string_view problem) {
    const std::string other = "cluster " + cluster;
    findings_.push_back(
        detail::finding(code, {label_}, detail::concat(detail::printable(other), ' ', problem), {other}));
  }

  void add(const ClusterBlocks<>& cluster, std::span<const IpRange<>> ranges) {
    const BlockReport report = spec_.calculator().report(cluster.name, ranges);
    bool outside = false;
    for (const Finding& found : report.findings) {
      outside = outside || found.code == "outside";
      const std::string_view problem = std::string_view(found.message).substr(found.object.size() + 2);
      if (!cluster.draining) note(found.code, cluster.name, problem);
    }
    members_[cluster.name] = {
        {ranges.begin(), ranges.end()}, report.blocks, report.capacity, cluster.draining || outside};
    if (ranges.empty()) return;
    Json& entry = allocations_.emplace_back();
    entry["dpuCluster"] = cluster.name;
    entry["ipRanges"] = detail::ranges_json(ranges);
  }

  /// The calculator's answer, with the object's name in any complaint.
  [[nodiscard]] Result<IpAllocation<>> allocate(std::span<const ClusterBlocks<>> existing, std::size_t selected,
                                                bool relocate) const {
    const auto named = [&](Refusal refusal) {
      refusal.message = detail::concat(detail::printable(label_), ": ", refusal.message);
      return refusal;
    };
    if (selected > 1 && !spec_.layout().quota) {  // An unreachable cluster counts too.
      return named(
          {Reason::quota_required, detail::concat("spec.", spec_.key(), '.', spec_.quota_key(), ": is required, since ",
                                                  selected, " clusters are selected")});
    }
    try {
      auto result = spec_.calculator().allocate(existing, relocate);
      if (!result) return named(result.refusal());
      return result;
    } catch (const Error& cause) {
      throw Error({label_}, cause.what());
    }
  }

  std::string label_;
  detail::IpamSpec spec_;
  std::map<std::string, Member, std::less<>> members_;
  Json allocations_ = Json::array();
  std::vector<Finding> findings_;
  bool committed_ = false;
  bool recordable_;
};

inline Result<IpamPlan> plan_ipam(const Json& object, const std::vector<std::string>& clusters,
                                  const IpamOptions& options) {
  const std::string label = detail::peek_label("DPUServiceIPAM", object);
  const detail::Cursor root(object, {label});
  IpamPlan plan(root, label);
  IpamPlan::Holdings held;
  for (const std::string& cluster : clusters) held[cluster];
  const std::size_t selected = held.size();
  const std::set<std::string> draining(options.draining.begin(), options.draining.end());
  for (const std::string& cluster : draining) held[cluster];
  if (held.contains("")) throw Error({label}, "a cluster's name is empty");
  const detail::Cursor stored = root["status"]["dpuClusterAllocations"];
  IpamPlan::read_status(stored, held);
  if (!options.pools.empty()) plan.recover(options.pools, held);

  std::vector<ClusterBlocks<>> existing;
  existing.reserve(held.size());
  for (auto& [name, ranges] : held) existing.push_back({name, std::move(ranges), draining.contains(name)});
  const auto allocation = plan.allocate(existing, selected, options.relocate);
  if (!allocation) return allocation.refusal();
  for (std::size_t at = 0; at < existing.size(); ++at) plan.add(existing[at], (*allocation)[at]);
  plan.committed_ = stored ? stored.json() == plan.allocations_ : plan.allocations_.empty();
  return plan;
}

}  // namespace gpualloc::dpf
