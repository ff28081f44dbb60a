#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/reports/detail/address_audit.hpp>
#include <gpualloc/reports/detail/lock_audit.hpp>
#include <gpualloc/reports/detail/remedy.hpp>
#include <gpualloc/reports/problem.hpp>
#include <gpualloc/tensor_fusion/gpu_allocator.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Gives a listing, object by object, to every allocator, and gathers what they find.
class Auditor {
 public:
  Auditor(Config config, const reports::AuditOptions& options, Time now)
      : now_(now),
        keys_(options.ports.domain),
        cluster_(std::move(config)),
        ports_(options.ports),
        indices_(options.ports.domain),
        addresses_(options.pools) {
    each_follower([](Follower& one, const Scope& scope) { FollowerAccess::begin(one, scope); });
  }

  void add(const Json& object, const std::string& kind) {
    ++counts_[kind];
    try {
      if (const auto seen = observe(object, kind)) add_followed(*seen, object);
      if (kind == "DPUServiceIPAM") addresses_.add_ipam(object);
      if ((kind == "IPPool" || kind == "CIDRPool") && is_nv_ipams(object)) addresses_.add_pool(object, kind);
      if (kind == "GPU" && object.is_object()) gpus_and_workers_.emplace_back(object)["kind"] = kind;
    } catch (const Error& error) {
      found_.push_back(finding("unreadable", error));
    }
  }

  reports::Audit finish() && {
    each_follower([](Follower& one, const Scope& scope) { FollowerAccess::end(one, scope); });
    take(cluster_.findings());
    drop_unfounded_stale();
    take(indices_.findings());
    report_ports();
    report_unrecorded();
    locks_.report(state(), now_, found_);
    addresses_.report(found_);
    if (counts_.contains("GPU")) {
      tensor_fusion::GpuAllocator gpus({.domain = keys_.domain});
      gpus.sync(gpus_and_workers_, now_);
      take(gpus.findings());
    }
    std::ranges::sort(found_);
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
    std::vector<reports::Problem> problems;
    problems.reserve(found_.size());
    for (const Finding& one : found_) problems.push_back({one, std::string(remedy_for(one))});
    return {std::move(problems), std::move(counts_)};
  }

 private:
  using Scope = FollowerAccess::Scope;
  struct Unrecorded {
    std::string pod;
    std::string node;
    std::string_view vendor;
  };

  [[nodiscard]] const ClusterState& state() const noexcept { return ClusterAccess::state(cluster_); }

  template <class Step>
  void each_follower(Step step) {
    for (Follower* one : std::array<Follower*, 3>{&cluster_, &ports_, &indices_})
      step(*one, FollowerAccess::scope(*one, {}, now_));
  }

  void take(const std::vector<Finding>& more) { found_.insert(found_.end(), more.begin(), more.end()); }

  /// Calico and Whereabouts have an IPPool too.
  static bool is_nv_ipams(const Json& pool) {
    const std::string label = peek_label("pool", pool);
    return Cursor(pool, {label})["apiVersion"].text("nv-ipam.").starts_with("nv-ipam.");
  }

  void add_followed(const Observed& seen, const Json& object) {
    each_follower([&](Follower& one, const Scope& scope) { FollowerAccess::add(one, seen, scope); });
    const auto* pod = std::get_if<kube::Pod>(&seen.content);
    if (pod == nullptr) {
      if (seen.kind == Kind::pod && seen.id) locks_.add(*seen.id);
      return;
    }
    locks_.add(*pod);
    if (pod->meta.annotation(keys_.gpu_ids)) gpus_and_workers_.emplace_back(object)["kind"] = "Pod";
    addresses_.add_pod(*pod, object);
    const VendorSet& vendors = *state().vendors;
    if (pod->stopped() || !vendors.recorded_on(*pod).empty()) return;
    for (const std::string_view word : unrecorded_vendors(*pod, workload_of(*pod, vendors), vendors))
      unrecorded_.push_back({pod->title(), pod->node_name, word});
  }

  /// A device is not gone just because the listing has no nodes, or its node cannot be read.
  void drop_unfounded_stale() {
    std::set<std::string> unreadable;
    for (const Finding& one : found_) {
      if (one.code == "unreadable") unreadable.insert(one.object);
    }
    std::erase_if(found_, [&](const Finding& one) {
      return one.code == "stale" && (!counts_.contains("Node") || unreadable.contains(one.others.front()));
    });
  }

  /// On a node that lists no such device, the pod has it from a plugin that shares nothing.
  void report_unrecorded() {
    for (const Unrecorded& one : unrecorded_) {
      const NodeState* node = state().fleet.node(one.node);
      const auto is_asked = [&](const DeviceState& device) { return device.device->vendor == one.vendor; };
      if (node == nullptr || std::ranges::none_of(node->devices(), is_asked)) continue;
      const std::string where = "node " + printable(one.node);
      found_.push_back(finding("unrecorded", {one.pod, state().vendors->find(one.vendor)->description().allocated_key},
                               concat("is missing, so what it uses on ", where, " can be given again"), {where}));
    }
  }

  /// TensorFusion's ports, and then any other that is open twice on one node.
  void report_ports() {
    const std::vector<Finding> assigned = ports_.findings();
    take(assigned);
    std::set<std::string_view> named;
    for (const Finding& one : assigned) {
      if (one.code != "duplicate") continue;
      named.insert(one.object);
      named.insert(one.others.begin(), one.others.end());
    }
    state().ports.each_clash([&](const std::string& node, const HostPort& port, const std::vector<Owner>& holders) {
      const auto is_named = [&](const Owner& pod) { return named.contains(pod_label(pod)); };
      const auto covers = [&](const PortAllocator::Range& range) {
        return range && range->contains(static_cast<Port>(port.number));
      };
      const bool managed = covers(ports_.ports().cluster_range()) || covers(ports_.ports().node_range());
      if (managed && std::ranges::all_of(holders, is_named)) return;
      if (auto shared = duplicate(holders, "hostPort", concat(port.text(), " on node ", printable(node))))
        found_.push_back(*std::move(shared));
    });
  }

  Time now_;
  tensor_fusion::Keys keys_;
  Cluster cluster_;
  tensor_fusion::HostPorts ports_;
  tensor_fusion::Indices indices_;
  LockAudit locks_;
  AddressAudit addresses_;
  Json gpus_and_workers_ = Json::array();
  std::vector<Unrecorded> unrecorded_;
  std::map<std::string, std::int64_t> counts_;
  std::vector<Finding> found_;
};

}  // namespace gpualloc::detail
