#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/admit.hpp>
#include <gpualloc/cluster/detail/binding.hpp>
#include <gpualloc/cluster/detail/filling.hpp>
#include <gpualloc/cluster/detail/inquiry.hpp>
#include <gpualloc/cluster/detail/misuse.hpp>
#include <gpualloc/cluster/detail/usage.hpp>
#include <gpualloc/cluster/placement.hpp>
#include <gpualloc/cluster/report.hpp>
#include <gpualloc/kube/follower.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gpualloc {

namespace detail {
struct ClusterAccess;
}  // namespace detail

/// Nodes, Pods and ResourceQuotas in; admissions, explanations and placements out, in HAMi's formats.
///
///     Cluster cluster(hami::config());
///     cluster.sync(objects, now);
///     Result<Placement> placed = cluster.place(kube::Pod::read(cluster.admit(pod).pod), now);
///
/// A placement is a reservation until a stored pod shows it. Calls that read a pod throw `Error` for an invalid
/// request. Not thread-safe: share it through `Locked<Cluster>`.
class Cluster : public Follower {
 public:
  /// It is not ready until its first `sync`. @throws Error if two vendors have one word or one record.
  explicit Cluster(Config config)
      : Follower(false), state_{std::make_shared<const detail::VendorSet>(std::move(config))} {}

  [[nodiscard]] const Config& config() const noexcept { return vendors().config(); }
  [[nodiscard]] const Fleet& fleet() const noexcept { return state_.fleet; }

  /// Chooses nodes and devices by `strategy` from now on, in place of HAMi's policies.
  template <Strategy S>
  void set_strategy(S strategy) {
    state_.fleet.set_strategy(std::move(strategy));
  }
  void reset_strategy() noexcept { state_.fleet.reset_strategy(); }

  /// HAMi's admission: fills in what the vendors' plugins expect, names the scheduler, and denies an invalid request or
  /// one over quota. It holds nothing, and admitting its result changes nothing more. Placement tests the quota again,
  /// so a replica that is not ready may admit.
  [[nodiscard]] Admission admit(const Json& pod, const AdmissionOptions& options = {}) const {
    return detail::admit_with(pod, options, [&](kube::PodEdit& edit) {
      detail::admit_pod(edit, vendors(), state_.fleet);
      return Result<>();
    });
  }

  /// What the pod asks for, as `Fleet` takes it.
  [[nodiscard]] Workload workload(const kube::Pod& pod) const { return detail::workload_of(pod, vendors()); }

  /// Why a pod is not running, or where it would go. `pod` is a Pod, or a workload with a pod template.
  /// A stored pod's state comes first, and one that is bound or has finished is not judged. It changes nothing.
  [[nodiscard]] Report explain(const Json& pod, const Question& question = {}) const {
    const detail::Subject subject = subject_of(pod, question, state_.fleet);
    return detail::Inquiry(state_, subject.pod).all(subject, question);
  }

  /// For a hot path: judges only the devices, as if the pod held nothing. The report has no state or nearest miss.
  [[nodiscard]] Report explain(const kube::Pod& pod, Candidates among = {}) const {
    return detail::Inquiry(state_, pod).devices(among);
  }

  /// How many more like `pod` could be placed, and what runs out first. It changes nothing.
  [[nodiscard]] Capacity capacity(const Json& pod, const Question& question = {}) const {
    // The quota is counted as the nodes fill, so admission is shown none.
    return detail::Filling(state_, subject_of(pod, question, Fleet()), question.scheduler_checks).run(question);
  }

  /// Reserves the first of `explain(pod).best()`. A pod that is placed again first gives up what it held.
  /// Refused: `no_fit`, `already_bound`, `not_ready`, `not_leader`.
  Result<Placement> place(const kube::Pod& pod, Time now, Candidates among = {}) {
    const Workload asked = workload(pod);
    if (auto refusal = objection(pod, asked)) return *std::move(refusal);
    Result<Allocation> placed = state_.fleet.place(pod.owner(), asked, deadline(now), among);
    if (!placed) return placed.refusal();
    return placement_of(pod, *std::move(placed), now);
  }

  /// Places all the pods or none, and returns their placements in the order given.
  Result<std::vector<Placement>> place_group(std::span<const kube::Pod> pods, Time now, Candidates among = {}) {
    std::vector<GroupMember> members;
    members.reserve(pods.size());
    for (const kube::Pod& pod : pods) {
      members.push_back({pod.owner(), workload(pod)});
      if (auto refusal = objection(pod, members.back().workload)) return *std::move(refusal);
    }
    Result<std::vector<Allocation>> placed = state_.fleet.place_group(members, deadline(now), among);
    if (!placed) return placed.refusal();
    std::vector<Placement> all;
    all.reserve(pods.size());
    for (std::size_t at = 0; at < pods.size(); ++at) all.push_back(placement_of(pods[at], placed->at(at), now));
    return all;
  }

  /// Gives up the pod's reservation, as after a write that is known to have failed. False if it had none.
  bool cancel(const Owner& pod) { return state_.fleet.cancel(pod); }

  /// The writes that bind the pod to `node`. It keeps a reservation on that node, and otherwise makes one.
  /// Refused as `place` is, and `taken` while another pod holds the node's lock.
  Result<Binding> bind(const kube::Pod& pod, const std::string& node, Time now) {
    const Workload asked = workload(pod);
    if (auto refusal = objection(pod, asked)) return *std::move(refusal);
    const Owner owner = pod.owner();
    Binding writes;
    if (const detail::KnownNode* seen = state_.nodes.find(node)) {
      const auto exists = [&](const Owner& holder) {
        return sighting(holder) != nullptr || state_.fleet.allocation(holder, Stage::reserved) != nullptr;
      };
      auto lock = detail::lock_node(seen->meta, vendors().lock_keys(asked, seen->made_up), owner, now,
                                    config().lock_expiry, exists);
      if (!lock) return lock.refusal();
      writes.lock = *std::move(lock);
    }
    Result<Placement> placed = keep_or_place(pod, asked, node, now);
    if (!placed) return placed.refusal();
    writes.placement = *std::move(placed);
    const auto* stored = sighting(owner);
    detail::fill_binding(writes, pod, stored == nullptr ? 0 : stored->version, now);
    return writes;
  }

  /// The write that releases the pod's lock after a failed bind, if `node`, as just read or written, shows it.
  [[nodiscard]] std::optional<Action> unlock(const kube::Pod& pod, const kube::Node& node) const {
    return detail::unlock_node(node.meta, vendors().lock_keys(workload(pod)), pod.owner());
  }

  /// For each node by name, each device: its totals, what is used, free and stranded, and who holds it.
  [[nodiscard]] Json usage() const { return detail::usage_of(state_); }

  /// For each namespace and vendor: the pods that hold its devices, what they use, and the quota.
  [[nodiscard]] Json usage_by_namespace() const { return detail::usage_by_namespace(state_); }

 private:
  friend detail::ClusterAccess;

  [[nodiscard]] const detail::VendorSet& vendors() const noexcept { return *state_.vendors; }
  [[nodiscard]] Time deadline(Time now) const noexcept { return detail::after(now, config().reservation); }

  [[nodiscard]] detail::Subject subject_of(const Json& pod, const Question& question, const Fleet& quotas) const {
    return detail::subject_of(pod, question.admit, vendors(), quotas,
                              [&](const Owner& id) { return sighting(id) != nullptr; });
  }

  [[nodiscard]] std::optional<Refusal> objection(const kube::Pod& pod, const Workload& asked) const {
    if (!ready()) return unready(pod.title());
    if (!asked.asks().empty()) return std::nullopt;
    const std::vector<Finding> unread = detail::unread_requests(pod, asked, vendors());
    const Finding* first = detail::only_unread(asked, unread);
    return first == nullptr ? std::nullopt : std::optional(Refusal{Reason::no_fit, first->message});
  }

  /// An earlier try may already have written the reservation, so it is kept while its devices can still serve.
  /// They cannot once a stored pod, such as one that another leader bound, has taken the same room.
  Result<Placement> keep_or_place(const kube::Pod& pod, const Workload& asked, const std::string& node, Time now) {
    const Owner owner = pod.owner();
    const NodeState* state = state_.fleet.node(node);
    if (state == nullptr && asked.asks().empty()) return Placement{.node = node};
    const Allocation* reserved = state_.fleet.allocation(owner, Stage::reserved);
    const auto serves = [&](const Grant& grant) {
      const DeviceState* device = state->find(grant.vendor, grant.device);
      return device != nullptr && device->healthy && !device->device->withdrawn &&
             grant.container < pod.containers.size() && grant.share.profile < std::ssize(device->device->profiles) &&
             detail::misuse(*device, vendors().find(grant.vendor)->capacity(*device->device), {}).empty();
    };
    if (state == nullptr || reserved == nullptr || reserved->node != node ||
        !std::ranges::all_of(reserved->grants, serves)) {
      return place(pod, now, std::span(&node, 1));
    }
    state_.fleet.renew(owner, deadline(now));
    return placement_of(pod, *reserved, now);
  }

  [[nodiscard]] Placement placement_of(const kube::Pod& pod, Allocation allocation, Time now) const {
    Placement placed{std::move(allocation.node), std::move(allocation.grants)};
    if (!placed.grants.empty()) {
      placed.annotations.reserve(4);
      vendors().annotate(pod, *detail::NodeAccess::spec(*state_.fleet.node(placed.node)), placed.grants, now,
                         placed.annotations);
      placed.annotations.emplace(hami::node_key, placed.node);
      placed.annotations.emplace(hami::time_key, std::to_string(detail::unix_seconds(now)));
    }
    const auto outdate = [&](std::string_view key) {
      if (pod.meta.annotation(key) && !placed.annotations.contains(key)) placed.obsolete.emplace_back(key);
    };
    for (const Vendor* vendor : vendors().recorded_on(pod)) {
      outdate(vendor->description().allocated_key);
      outdate(vendor->description().to_allocate_key);
    }
    outdate(hami::mig_allocations_key);
    return placed;
  }

  void on_pod(const Owner& id, const kube::Pod& pod, Findings& findings) override {
    state_.ports.set(id, pod);
    if (pod.stopped()) {
      state_.fleet.release(id);
    } else if (auto held = detail::allocation_of(pod, vendors(), findings)) {
      state_.fleet.restore(id, *std::move(held), !pod.node_name.empty());
    } else {
      state_.fleet.release_confirmed(id);
    }
    state_.nodes.follow_records(id, state_.fleet);
  }
  void on_node(const kube::Node& node, Time now, Findings& findings) override {
    state_.nodes.set(node, now, vendors(), state_.fleet, findings);
  }
  void on_quota(const kube::ResourceQuota& quota, Findings& findings) override {
    state_.quotas.set(quota, vendors(), state_.fleet, findings);
  }

  std::string on_gone(Kind kind, const Owner& id, bool missed) override {
    if (kind == Kind::node) state_.nodes.remove(id.name(), state_.fleet);
    if (kind == Kind::quota) state_.quotas.remove(id, vendors(), state_.fleet);
    if (kind != Kind::pod) return {};
    state_.ports.remove(id);
    const Allocation* held = state_.fleet.allocation(id, Stage::confirmed);
    std::string freed =
        held == nullptr || held->grants.empty()
            ? std::string()
            : detail::concat(detail::counted(held->grants.size(), "grant"), " on node ", detail::printable(held->node));
    std::ignore = missed ? state_.fleet.release_confirmed(id) : state_.fleet.release(id);
    state_.nodes.follow_records(id, state_.fleet);
    return freed;
  }

  void on_expire(Time now) override {
    state_.fleet.expire(now);
    state_.nodes.withdraw_due(now, state_.fleet);
  }

  std::vector<Action> due(Time now, bool all) override { return state_.nodes.handshakes(now, all); }

  [[nodiscard]] Findings current_findings() const override {
    Findings found = state_.fleet.findings();
    detail::find_misuse(state_.fleet, vendors(), found);
    return found;
  }

  detail::ClusterState state_;
};

namespace detail {

struct ClusterAccess {
  static const ClusterState& state(const Cluster& cluster) noexcept { return cluster.state_; }
};

}  // namespace detail
}  // namespace gpualloc
