#pragma once

#include <gpualloc/dpf/conflicts.hpp>
#include <gpualloc/kube/pod.hpp>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Finds the addresses that two pods, nodes or DPU clusters hold. An object that is given twice counts once.
class AddressAudit {
 public:
  explicit AddressAudit(std::vector<dpf::ClusterPool> pools) : pools_(std::move(pools)) {}

  /// A pod that is being deleted may already have given its address back. @throws Error if the field is malformed.
  void add_pod(const kube::Pod& pod, const Json& object) {
    if (pod.phase != "Running" || pod.host_network || pod.meta.deleting) return;
    const std::string label = pod.title();
    const std::string address = Cursor(object, {label})["status"]["podIP"].text();
    if (!address.empty()) pods_[address].insert(pod.owner());
  }

  /// @throws Error if its status is malformed.
  void add_ipam(const Json& object) {
    const std::string label = peek_label("DPUServiceIPAM", object);
    std::map<std::string, std::vector<IpRange<>>> held;
    for (const Cursor& entry : Cursor(object, {label})["status"]["dpuClusterAllocations"].items()) {
      std::vector<IpRange<>>& ranges = held[concat("cluster ", entry["dpuCluster"].required().text(), " of ", label)];
      for (const IpRange<>& range : read_ranges(entry["ipRanges"])) ranges.push_back(range);
    }
    clusters_.merge(held);
  }

  void add_pool(Json object, const std::string& kind) {
    if (!local_pools_.insert(peek_label(kind, object)).second) return;
    object["kind"] = kind;
    pools_.push_back({"(this one)", std::move(object)});
  }

  void report(std::vector<Finding>& findings) const {
    for (const auto& [address, owners] : pods_) {
      if (auto shared = duplicate({owners.begin(), owners.end()}, "status.podIP", "address " + printable(address)))
        findings.push_back(*std::move(shared));
    }
    Intersections blocks;
    for (const auto& [holder, ranges] : clusters_) {
      for (const bool is_ipv4 : {true, false}) {
        std::vector<IpRange<>> own = ranges;
        std::erase_if(own, [&](const IpRange<>& range) { return range.first.is_ipv4() != is_ipv4; });
        blocks.add(holder, is_ipv4, IpRangeSet<>(own));
      }
    }
    blocks.report("duplicate", "holds", "and so does", findings);
    for (Finding& one : dpf::find_conflicts(pools_)) findings.push_back(std::move(one));
  }

 private:
  std::map<std::string, std::set<Owner>> pods_;             // By address.
  std::map<std::string, std::vector<IpRange<>>> clusters_;  // By cluster and object.
  std::vector<dpf::ClusterPool> pools_;
  std::set<std::string> local_pools_;
};

}  // namespace gpualloc::detail
