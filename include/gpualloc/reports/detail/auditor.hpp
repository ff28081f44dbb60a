#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/cluster/detail/inspection.hpp>
#include <gpualloc/kube/detail/kind_table.hpp>
#include <gpualloc/reports/detail/address_audit.hpp>
#include <gpualloc/reports/detail/fusion/objects.hpp>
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
    const bool has_gpus = counts_.contains("GPU");
    Inspection inspection = cluster_.inspect(has_gpus ? fusion_name : "");
    take(inspection.problems);
    report_ports(inspection.port_clashes);
    locks_.report(inspection.locked_nodes, cluster_.config().lock_expiry, now_, found_);
    addresses_.report(found_);
    if (has_gpus) {
      take(gpus_.findings());
      take(uncounted_holders_);
    }
    const auto is_unread = [](const Finding& one) { return one.code == "unread"; };
    std::ranges::copy_if(found_, std::back_inserter(inspection.unchecked), is_unread);
    std::erase_if(found_, is_unread);
    return {with_remedies(std::move(found_)), std::move(counts_), with_remedies(std::move(inspection.unchecked)),
            with_remedies(std::move(inspection.notes))};
  }

 private:
  struct InspectedCluster : Cluster {
    using Cluster::Cluster;
    using Cluster::inspect;
  };

  /// Sorted, and each once.
  static std::vector<reports::Problem> with_remedies(std::vector<Finding> findings) {
    std::ranges::sort(findings);
    findings.erase(std::unique(findings.begin(), findings.end()), findings.end());
    std::vector<reports::Problem> problems;
    problems.reserve(findings.size());
    for (const Finding& one : findings) problems.push_back({one, std::string(remedy_for(one))});
    return problems;
  }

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
    if (tf_held_gpus(pod->meta, keys_)) {
      gpu_listing_.add(object, type);
      if (!pod->stopped() && pod->meta.label(keys_.component) != "worker")
        uncounted_holders_.push_back(uncounted_holder(*id, keys_));
    }
    addresses_.add_pod(*pod, object);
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

  /// TensorFusion's ports, and then any other that is open twice on one node.
  void report_ports(const std::vector<Inspection::PortClash>& clashes) {
    const std::vector<Finding> assigned = ports_.findings();
    take(assigned);
    std::set<std::string_view> named;
    for (const Finding& one : assigned) {
      if (one.code != "duplicate") continue;
      named.insert(one.object);
      named.insert(one.others.begin(), one.others.end());
    }
    for (const Inspection::PortClash& clash : clashes) {
      const auto is_named = [&](const Owner& pod) { return named.contains(pod_label(pod)); };
      const auto covers = [&](const PortAllocator::Range& range) {
        return range && range->contains(static_cast<Port>(clash.number));
      };
      const bool managed = covers(ports_.ports().cluster_range()) || covers(ports_.ports().node_range());
      if (managed && std::ranges::all_of(clash.holders, is_named)) continue;
      if (auto shared = duplicate(clash.holders, "hostPort", concat(clash.text, " on node ", printable(clash.node))))
        found_.push_back(*std::move(shared));
    }
  }

  Time now_;
  tensor_fusion::Keys keys_;
  InspectedCluster cluster_;
  tensor_fusion::HostPorts ports_;
  tensor_fusion::Indices indices_;
  tensor_fusion::GpuAllocator gpus_;
  LockAudit locks_;
  AddressAudit addresses_;
  std::vector<Listing> listings_;
  Listing gpu_listing_ = gpus_.begin_listing(now_);  // Of the GPUs and their workers.
  std::map<std::string, std::int64_t> counts_;
  std::vector<Finding> uncounted_holders_;
  std::vector<Finding> found_;
};

}  // namespace gpualloc::detail
