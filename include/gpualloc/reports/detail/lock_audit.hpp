#pragma once

#include <gpualloc/cluster/detail/backends/hami/binding.hpp>
#include <string>
#include <unordered_map>
#include <vector>

namespace gpualloc::detail {

/// Finds the node locks that nothing will release.
class LockAudit {
 public:
  void add(const kube::Pod& pod) {
    const std::string_view phase = pod.meta.annotation(hami::bind_phase_key).value_or("");
    const bool served = pod.stopped() || pod.phase == "Running" || phase == "success" || phase == "failed";
    pods_.insert_or_assign(pod.owner(), Progress{pod.node_name, served});
  }
  /// A pod that exists, but cannot be read.
  void add(const Owner& pod) { pods_.try_emplace(pod); }

  /// The annotations of `nodes` are their locks.
  void report(const std::vector<kube::Meta>& nodes, Duration expiry, Time now, std::vector<Finding>& findings) const {
    for (const kube::Meta& meta : nodes) {
      const std::string label = object_label("node", meta);
      for (const auto& [key, value] : meta.annotations) {
        const auto lock = NodeLock::parse(value);
        if (!lock) {
          findings.push_back(
              finding("unreadable", {label, key}, quote(value) + " is not a time, a namespace and a pod"));
          continue;
        }
        const std::string why = staleness(*lock, meta.name, lock_lifetime(key, expiry), now);
        if (why.empty()) continue;
        std::vector<std::string> holders;
        if (lock->holder) holders.push_back(pod_label(*lock->holder));
        const std::string by = holders.empty() ? "" : " by " + holders.front();
        const std::string problem = concat("held", by, " since ", format_rfc3339(lock->since), ", and ", why);
        findings.push_back(finding("stale-lock", {label, key}, problem, std::move(holders)));
      }
    }
  }

 private:
  /// Nodes and pods are not listed at one instant, so a younger lock may have been released before its pod was read.
  static constexpr Duration skew = std::chrono::minutes(1);

  struct Progress {
    std::string node{};
    bool served = false;
  };

  [[nodiscard]] std::string staleness(const NodeLock& lock, const std::string& node, Duration lifetime,
                                      Time now) const {
    if (lock.holder && !pods_.empty()) {
      const auto pod = pods_.find(*lock.holder);
      if (pod == pods_.end()) return "that pod is gone";
      const auto& [its_node, served] = pod->second;
      if (!its_node.empty() && its_node != node) return "that pod is on node " + printable(its_node);
      if (served && now > after(lock.since, skew)) return "the device plugin is done with that pod";
    }
    if (now <= after(lock.since, lifetime)) return {};
    return concat("a lock lasts ", std::chrono::duration_cast<std::chrono::seconds>(lifetime).count(), " s");
  }

  std::unordered_map<Owner, Progress, ByName, ByName> pods_;
};

}  // namespace gpualloc::detail
