#pragma once

#include <algorithm>
#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/cluster/detail/admit.hpp>
#include <gpualloc/cluster/detail/binding.hpp>
#include <gpualloc/cluster/detail/filling.hpp>
#include <gpualloc/cluster/detail/inquiry.hpp>
#include <gpualloc/cluster/detail/kinds.hpp>
#include <gpualloc/cluster/detail/misuse.hpp>
#include <gpualloc/cluster/detail/usage.hpp>
#include <gpualloc/kube/detail/store.hpp>

namespace gpualloc {
namespace detail {

inline Subject subject_of(const ClusterState& state, const Json& pod, const Question& question, const Fleet& quotas) {
  return subject_of(pod, question.admit, *state.vendors, quotas,
                    [&](const Owner& id) { return state.store->versions("Pod").find(id) != nullptr; });
}

inline Placement placement_of(const ClusterState& state, const kube::Pod& pod, Allocation allocation, Time now) {
  Placement placed{std::move(allocation.node), std::move(allocation.grants)};
  if (!placed.grants.empty()) {
    placed.annotations.reserve(4);
    state.vendors->annotate(pod, *NodeAccess::spec(*state.fleet.node(placed.node)), placed.grants, now,
                            placed.annotations);
    placed.annotations.emplace(hami::node_key, placed.node);
    placed.annotations.emplace(hami::time_key, std::to_string(unix_seconds(now)));
  }
  const auto outdate = [&](std::string_view key) {
    if (pod.meta.annotation(key) && !placed.annotations.contains(key)) placed.obsolete.emplace_back(key);
  };
  for (const Vendor* vendor : state.vendors->recorded_on(pod)) {
    outdate(vendor->description().allocated_key);
    outdate(vendor->description().to_allocate_key);
  }
  outdate(hami::mig_allocations_key);
  return placed;
}

}  // namespace detail

GPUALLOC_DECL Cluster::Cluster(Config config) : state_(std::make_unique<detail::ClusterState>()) {
  state_->vendors = std::make_shared<const detail::VendorSet>(std::move(config));
  state_->store = &store();
  follow(detail::followed_nodes(*state_));
  follow(detail::followed_quotas(*state_));
  follow(detail::followed_pods(*state_));
}

GPUALLOC_DECL Cluster::Cluster(Cluster&& other) noexcept = default;
GPUALLOC_DECL Cluster& Cluster::operator=(Cluster&& other) noexcept = default;
GPUALLOC_DECL Cluster::~Cluster() = default;

GPUALLOC_DECL const Config& Cluster::config() const noexcept { return state_->vendors->config(); }
GPUALLOC_DECL const Fleet& Cluster::fleet() const noexcept { return state_->fleet; }
GPUALLOC_DECL Fleet& Cluster::own_fleet() noexcept { return state_->fleet; }

GPUALLOC_DECL Admission Cluster::admit(const Json& pod, const AdmissionOptions& options) const {
  return detail::admit_with(pod, options, [&](kube::PodEdit& edit) {
    detail::admit_pod(edit, *state_->vendors, state_->fleet);
    return Result<>();
  });
}

GPUALLOC_DECL Workload Cluster::workload(const kube::Pod& pod) const {
  return detail::workload_of(pod, *state_->vendors);
}

GPUALLOC_DECL Report Cluster::explain(const Json& pod, const Question& question) const {
  const detail::Subject subject = detail::subject_of(*state_, pod, question, state_->fleet);
  return detail::Inquiry(*state_, subject.pod).all(subject, question);
}

GPUALLOC_DECL Report Cluster::explain(const kube::Pod& pod, Candidates among) const {
  return detail::Inquiry(*state_, pod).devices(among);
}

GPUALLOC_DECL Capacity Cluster::capacity(const Json& pod, const Question& question) const {
  // The quota is counted as the nodes fill, so admission is shown none.
  return detail::Filling(*state_, detail::subject_of(*state_, pod, question, Fleet()), question.scheduler_checks)
      .run(question);
}

GPUALLOC_DECL Result<Placement> Cluster::place(const kube::Pod& pod, Time now, Candidates among) {
  const Workload asked = workload(pod);
  if (auto refusal = objection(pod, asked)) return *std::move(refusal);
  Result<Allocation> placed = state_->fleet.place(pod.owner(), asked, detail::after(now, config().reservation), among);
  if (!placed) return placed.refusal();
  return detail::placement_of(*state_, pod, *std::move(placed), now);
}

GPUALLOC_DECL Result<std::vector<Placement>> Cluster::place_group(std::span<const kube::Pod> pods, Time now,
                                                                  Candidates among) {
  std::vector<GroupMember> members;
  members.reserve(pods.size());
  for (const kube::Pod& pod : pods) {
    members.push_back({pod.owner(), workload(pod)});
    if (auto refusal = objection(pod, members.back().workload)) return *std::move(refusal);
  }
  Result<std::vector<Allocation>> placed =
      state_->fleet.place_group(members, detail::after(now, config().reservation), among);
  if (!placed) return placed.refusal();
  std::vector<Placement> all;
  all.reserve(pods.size());
  for (std::size_t at = 0; at < pods.size(); ++at)
    all.push_back(detail::placement_of(*state_, pods[at], placed->at(at), now));
  return all;
}

GPUALLOC_DECL bool Cluster::cancel(const Owner& pod) { return state_->fleet.cancel(pod); }

GPUALLOC_DECL Result<Binding> Cluster::bind(const kube::Pod& pod, const std::string& node, Time now) {
  const Workload asked = workload(pod);
  if (auto refusal = objection(pod, asked)) return *std::move(refusal);
  const Owner owner = pod.owner();
  Binding writes;
  if (const detail::KnownNode* seen = state_->nodes.find(node)) {
    const auto exists = [&](const Owner& holder) {
      return last_seen(holder) || state_->fleet.allocation(holder, Stage::reserved) != nullptr;
    };
    auto lock = detail::lock_node(seen->meta, state_->vendors->lock_keys(asked, seen->made_up), owner, now,
                                  config().lock_expiry, exists);
    if (!lock) return lock.refusal();
    writes.lock = *std::move(lock);
  }
  Result<Placement> placed = keep_or_place(pod, asked, node, now);
  if (!placed) return placed.refusal();
  writes.placement = *std::move(placed);
  const auto stored = last_seen(owner);
  detail::fill_binding(writes, pod, stored ? stored->version : 0, now);
  return writes;
}

GPUALLOC_DECL std::optional<Action> Cluster::unlock(const kube::Pod& pod, const kube::Node& node) const {
  return detail::unlock_node(node.meta, state_->vendors->lock_keys(workload(pod)), pod.owner());
}

GPUALLOC_DECL Json Cluster::usage() const { return detail::usage_of(*state_); }

GPUALLOC_DECL Json Cluster::usage_by_namespace() const { return detail::usage_by_namespace(*state_); }

GPUALLOC_DECL std::optional<Refusal> Cluster::objection(const kube::Pod& pod, const Workload& asked) const {
  if (!ready()) return unready(pod.title());
  if (!asked.asks().empty()) return std::nullopt;
  const std::vector<Finding> unread = detail::unread_requests(pod, asked, *state_->vendors);
  const Finding* first = detail::only_unread(asked, unread);
  return first == nullptr ? std::nullopt : std::optional(Refusal{Reason::no_fit, first->message});
}

/// An earlier try may already have written the reservation, so it is kept while its devices can still serve.
/// They cannot once a stored pod, such as one that another leader bound, has taken the same room.
GPUALLOC_DECL Result<Placement> Cluster::keep_or_place(const kube::Pod& pod, const Workload& asked,
                                                       const std::string& node, Time now) {
  const Owner owner = pod.owner();
  const NodeState* state = state_->fleet.node(node);
  if (state == nullptr && asked.asks().empty()) return Placement{.node = node};
  const Allocation* reserved = state_->fleet.allocation(owner, Stage::reserved);
  const auto serves = [&](const Grant& grant) {
    const DeviceState* device = state->find(grant.vendor, grant.device);
    return device != nullptr && device->healthy && !device->device->withdrawn &&
           grant.container < pod.containers.size() && grant.share.profile < std::ssize(device->device->profiles) &&
           detail::misuse(*device, state_->vendors->find(grant.vendor)->capacity(*device->device), {}).empty();
  };
  if (state == nullptr || reserved == nullptr || reserved->node != node ||
      !std::ranges::all_of(reserved->grants, serves)) {
    return place(pod, now, std::span(&node, 1));
  }
  state_->fleet.renew(owner, detail::after(now, config().reservation));
  return detail::placement_of(*state_, pod, *reserved, now);
}

GPUALLOC_DECL void Cluster::on_expire(Time now) {
  state_->fleet.expire(now);
  state_->nodes.withdraw_due(now, state_->fleet);
}

GPUALLOC_DECL std::vector<Action> Cluster::due(Time now, bool all) { return state_->nodes.handshakes(now, all); }

GPUALLOC_DECL std::vector<Finding> Cluster::current_findings() const {
  Findings found = state_->fleet.findings();
  detail::find_misuse(state_->fleet, *state_->vendors, found);
  return found;
}

}  // namespace gpualloc
