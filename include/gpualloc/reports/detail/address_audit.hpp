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

  /// A pod that is being deleted may already have given its addresses back. @throws Error if its status is malformed.
  void add_pod(const kube::Pod& pod, const Json& object) {
    if (pod.phase != "Running" || pod.host_network || pod.meta.deleting) return;
    const std::string label = pod.title();
    const Cursor status = Cursor(object, {label})["status"];
    hold(pod, {}, status["podIP"].text());
    for (const Cursor& entry : status["podIPs"].items()) hold(pod, {}, entry["ip"].text());
    try {
      add_secondary_addresses(pod);
    } catch (const Error& error) {
      unreadable_.push_back(finding("unreadable", error));
    }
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
    findings.insert(findings.end(), unreadable_.begin(), unreadable_.end());
    for (const auto& [where, owners] : pods_) {
      const auto& [network, address] = where;
      if (owners.size() == 1) continue;
      const std::string what =
          concat("address ", printable(address), network.empty() ? "" : " on network " + printable(network));
      if (auto shared =
              duplicate({owners.begin(), owners.end()}, network.empty() ? "status.podIP" : networks_key, what))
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
  static constexpr std::string_view networks_key = "k8s.v1.cni.cncf.io/network-status";
  static constexpr std::string_view older_networks_key = "k8s.v1.cni.cncf.io/networks-status";

  /// An IPv6 address has many spellings. A link-local one is unique only on its link, which is not known.
  void hold(const kube::Pod& pod, const std::string& network, std::string address) {
    if (contains(address, ":")) {
      try {
        address = to_string(IpAddress<>::parse(address));
      } catch (const Error&) {  // It is compared as it is written.
        address = lower(address);
      }
    }
    if (!address.empty() && !address.starts_with("fe80:")) pods_[{network, std::move(address)}].insert(pod.owner());
  }

  /// Those that Multus has recorded. Separate networks may use the same addresses.
  void add_secondary_addresses(const kube::Pod& pod) {
    const std::string_view key = pod.meta.annotation(networks_key) ? networks_key : older_networks_key;
    const std::string_view text = trim(pod.meta.annotation(key).value_or(""));
    if (text.empty()) return;
    const std::string label = pod.title();
    const Json parsed = parse_json(text, {label, key});
    for (const Cursor& entry : Cursor(parsed, {label, key}).items()) {
      if (entry["default"].boolean()) continue;
      const std::string name = entry["name"].text();
      const std::string network = contains(name, "/") ? name : concat(pod.meta.ns, '/', name);
      for (const Cursor& address : entry["ips"].items()) hold(pod, network, address.text());
    }
  }

  // By network and address. The default network has no name.
  std::map<std::pair<std::string, std::string>, std::set<Owner>> pods_;
  std::vector<Finding> unreadable_;
  std::map<std::string, std::vector<IpRange<>>> clusters_;  // By cluster and object.
  std::vector<dpf::ClusterPool> pools_;
  std::set<std::string> local_pools_;
};

}  // namespace gpualloc::detail
