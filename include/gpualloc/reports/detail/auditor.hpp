#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/cluster/detail/pod_state.hpp>
#include <gpualloc/kube/detail/kind_table.hpp>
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
        gpus_({.domain = options.ports.domain}),
        addresses_(options.pools) {
    for (Follower* one : std::array<Follower*, 3>{&cluster_, &ports_, &indices_})
      listings_.push_back(one->begin_load(now));
  }

  /// `object` is whole.
  void add(const Json& object, const TypeMeta& type) {
    ++counts_[is_foreign_pool(type) ? type.qualified() : type.name()];
    for (Listing& listing : listings_) listing.add(object, type);
    try {
      if (type.is("", "Pod")) add_pod(object, type);
      if (type.kind == "DPUServiceIPAM") addresses_.add_ipam(object);
      if (is_pool(type) && !is_foreign_pool(type)) addresses_.add_pool(object, type.kind);
      if (const auto group = tensor_fusion::default_domain; type.is(group, "GPU") || type.is(group, "ProviderConfig"))
        gpu_listing_.add(object, type);
    } catch (const Error& error) {
      found_.push_back(finding("unreadable", error));
    }
  }

  reports::Audit finish(const Extent& extent) && {
    for (Listing& listing : listings_) listing.finish(extent);
    gpu_listing_.finish(extent);
    take(cluster_.findings());
    drop_unfounded_stale();
    take(indices_.findings());
    report_ports();
    report_unrecorded();
    locks_.report(state(), now_, found_);
    addresses_.report(found_);
    if (counts_.contains("GPU")) take(gpus_.findings());
    std::ranges::sort(found_);
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
    std::vector<reports::Problem> problems;
    problems.reserve(found_.size());
    for (const Finding& one : found_) problems.push_back({one, std::string(remedy_for(one))});
    return {std::move(problems), std::move(counts_)};
  }

 private:
  struct Unrecorded {
    std::string pod;
    std::string node;
    std::string_view vendor;
  };

  [[nodiscard]] const ClusterState& state() const noexcept { return ClusterAccess::state(cluster_); }

  void take(const std::vector<Finding>& more) { found_.insert(found_.end(), more.begin(), more.end()); }

  void add_pod(const Json& object, const TypeMeta& type) {
    const std::optional<Owner> id = peek_owner(object, true);
    if (!id) return;
    std::optional<kube::Pod> pod;
    try {
      pod = kube::Pod::read(object);
    } catch (const Error&) {  // The followers report it.
      locks_.add(*id);
      return;
    }
    locks_.add(*pod);
    if (tf_held_gpus(pod->meta, keys_)) gpu_listing_.add(object, type);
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
  tensor_fusion::GpuAllocator gpus_;
  LockAudit locks_;
  AddressAudit addresses_;
  std::vector<Listing> listings_;
  Listing gpu_listing_ = gpus_.begin_listing(now_);  // Of the GPUs and their workers.
  std::vector<Unrecorded> unrecorded_;
  std::map<std::string, std::int64_t> counts_;
  std::vector<Finding> found_;
};

}  // namespace gpualloc::detail
