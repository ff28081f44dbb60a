#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/admit.hpp>
#include <gpualloc/cluster/detail/binding.hpp>
#include <gpualloc/cluster/detail/node_table.hpp>
#include <gpualloc/cluster/detail/quota_table.hpp>
#include <gpualloc/cluster/detail/unread.hpp>
#include <gpualloc/cluster/detail/usage.hpp>
#include <gpualloc/cluster/placement.hpp>
#include <gpualloc/cluster/report.hpp>
#include <gpualloc/kube/follower.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gpualloc {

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
      : Follower(false), vendors_(std::make_shared<const detail::VendorSet>(std::move(config))) {}
  Cluster(Cluster&&) = default;
  Cluster& operator=(Cluster&&) = default;
  ~Cluster() override = default;

  [[nodiscard]] const Config& config() const noexcept { return vendors_->config(); }
  [[nodiscard]] const Fleet& fleet() const noexcept { return fleet_; }

  /// Chooses nodes and devices by `strategy` from now on, in place of HAMi's policies.
  template <Strategy S>
  void set_strategy(S strategy) {
    fleet_.set_strategy(std::move(strategy));
  }
  void reset_strategy() noexcept { fleet_.reset_strategy(); }

  /// HAMi's admission: fills in what the vendors' plugins expect, names the scheduler, and denies an invalid request or
  /// one over quota. It holds nothing, and admitting its result changes nothing more. Placement tests the quota again,
  /// so a replica that is not ready may admit.
  [[nodiscard]] Admission admit(const Json& pod, const AdmissionOptions& options = {}) const {
    return detail::admit_with(pod, options, [&](kube::PodEdit& edit) {
      detail::admit_pod(edit, *vendors_, fleet_);
      return Result<>();
    });
  }

  /// What the pod asks for, as `Fleet` takes it.
  [[nodiscard]] Workload workload(const kube::Pod& pod) const { return detail::workload_of(pod, *vendors_); }

  /// Judges every candidate for an admitted pod, as if it held nothing. It changes nothing.
  [[nodiscard]] Report explain(const kube::Pod& pod, Candidates among = {}) const {
    const Workload asked = workload(pod);
    std::vector<Finding> unread = detail::unread_requests(pod, asked, *vendors_);
    const Owner owner = pod.meta.name.empty() ? Owner(pod.meta.ns, "(unnamed)") : pod.owner();
    Explanation nodes = fleet_.explain(owner, asked, among);
    if (only_unread(asked, unread) != nullptr) detail::ExplanationAccess::refuse_all(nodes, Misfit::request_not_read);
    return {std::move(nodes), pod, std::move(unread), vendors_};
  }

  /// Reserves the first of `explain(pod).best()`. A pod that is placed again first gives up what it held.
  /// Refused: `no_fit`, `already_bound`, `not_ready`, `not_leader`.
  Result<Placement> place(const kube::Pod& pod, Time now, Candidates among = {}) {
    const Workload asked = workload(pod);
    if (auto refusal = objection(pod, asked)) return *std::move(refusal);
    Result<Allocation> placed = fleet_.place(pod.owner(), asked, deadline(now), among);
    if (!placed) return placed.refusal();
    return placement_of(pod, *std::move(placed), now);
  }

  /// Places all the pods or none, and returns their placements in the order given.
  Result<std::vector<Placement>> place_group(std::span<const kube::Pod> pods, Time now, Candidates among = {}) {
    std::vector<Member> members;
    members.reserve(pods.size());
    for (const kube::Pod& pod : pods) {
      members.push_back({pod.owner(), workload(pod)});
      if (auto refusal = objection(pod, members.back().workload)) return *std::move(refusal);
    }
    Result<std::vector<Allocation>> placed = fleet_.place_group(members, deadline(now), among);
    if (!placed) return placed.refusal();
    std::vector<Placement> all;
    all.reserve(pods.size());
    for (std::size_t at = 0; at < pods.size(); ++at) all.push_back(placement_of(pods[at], placed->at(at), now));
    return all;
  }

  /// Gives up the pod's reservation, as after a write that is known to have failed. False if it had none.
  bool cancel(const Owner& pod) { return fleet_.cancel(pod); }

  /// The writes that bind the pod to `node`. It keeps a reservation on that node, and otherwise makes one.
  /// Refused as `place` is, and `taken` while another pod holds the node's lock.
  Result<Binding> bind(const kube::Pod& pod, const std::string& node, Time now) {
    const Workload asked = workload(pod);
    if (auto refusal = objection(pod, asked)) return *std::move(refusal);
    const Owner owner = pod.owner();
    Binding writes;
    if (const kube::Meta* seen = nodes_.meta(node)) {
      const auto exists = [&](const Owner& holder) {
        return sighting(holder) != nullptr || fleet_.allocation(holder, Stage::reserved) != nullptr;
      };
      auto lock = detail::lock_node(*seen, lock_keys(asked), owner, now, config().lock_expiry, exists);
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
    return detail::unlock_node(node.meta, lock_keys(workload(pod)), pod.owner());
  }

  /// For each node by name, each device: its totals, what is used and free, and who holds it.
  [[nodiscard]] Json usage() const { return detail::usage_of(fleet_); }

 private:
  [[nodiscard]] Time deadline(Time now) const noexcept { return detail::after(now, config().reservation); }

  /// A finding for a resource that nobody reads, if the pod asks for nothing else; otherwise null.
  static const Finding* only_unread(const Workload& asked, const std::vector<Finding>& unread) {
    const auto found = std::ranges::find(unread, "unread", &Finding::code);
    return asked.asks().empty() && found != unread.end() ? &*found : nullptr;
  }

  [[nodiscard]] std::optional<Refusal> objection(const kube::Pod& pod, const Workload& asked) const {
    if (!ready()) return unready(pod.label());
    if (!asked.asks().empty()) return std::nullopt;
    const std::vector<Finding> unread = detail::unread_requests(pod, asked, *vendors_);
    const Finding* first = only_unread(asked, unread);
    return first == nullptr ? std::nullopt : std::optional(Refusal{Reason::no_fit, first->message});
  }

  [[nodiscard]] std::vector<std::string> lock_keys(const Workload& asked) const {
    std::vector<std::string> keys;
    for (const Ask& ask : asked.asks()) {
      const std::string& key = vendors_->find(ask.policy.word())->description().lock_key;
      if (!key.empty() && std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
    return keys;
  }

  /// An earlier try may already have written the reservation, so it is kept while its devices can still serve.
  /// They cannot once a stored pod, such as one that another leader bound, has taken the same room.
  Result<Placement> keep_or_place(const kube::Pod& pod, const Workload& asked, const std::string& node, Time now) {
    const Owner owner = pod.owner();
    const NodeState* state = fleet_.node(node);
    if (state == nullptr && asked.asks().empty()) return Placement{.node = node};
    const Allocation* reserved = fleet_.allocation(owner, Stage::reserved);
    const auto serves = [&](const Grant& grant) {
      const DeviceState* device = state->find(grant.vendor, grant.device);
      return device != nullptr && device->healthy && !device->device->withdrawn &&
             grant.container < pod.containers.size() && grant.share.profile < std::ssize(device->device->profiles) &&
             detail::misuse(*device, vendors_->find(grant.vendor)->capacity(*device->device), {}).empty();
    };
    if (state == nullptr || reserved == nullptr || reserved->node != node ||
        !std::ranges::all_of(reserved->grants, serves)) {
      return place(pod, now, std::span(&node, 1));
    }
    fleet_.renew(owner, deadline(now));
    return placement_of(pod, *reserved, now);
  }

  [[nodiscard]] Placement placement_of(const kube::Pod& pod, Allocation allocation, Time now) const {
    Placement placed{std::move(allocation.node), std::move(allocation.grants)};
    if (!placed.grants.empty()) {
      placed.annotations.reserve(4);
      vendors_->annotate(pod, *detail::NodeAccess::spec(*fleet_.node(placed.node)), placed.grants, now,
                         placed.annotations);
      placed.annotations.emplace(hami::node_key, placed.node);
      placed.annotations.emplace(hami::time_key, std::to_string(detail::unix_seconds(now)));
    }
    const auto outdate = [&](std::string_view key) {
      if (pod.meta.annotation(key) && !placed.annotations.contains(key)) placed.obsolete.emplace_back(key);
    };
    for (const Vendor* vendor : vendors_->recorded_on(pod)) {
      outdate(vendor->description().allocated_key);
      outdate(vendor->description().to_allocate_key);
    }
    outdate(hami::mig_allocations_key);
    return placed;
  }

  void on_pod(const Owner& id, const kube::Pod& pod, Findings& findings) override {
    if (pod.stopped()) {
      fleet_.release(id);
    } else if (auto held = detail::allocation_of(pod, *vendors_, findings)) {
      fleet_.restore(id, *std::move(held), !pod.node_name.empty());
    } else {
      fleet_.release_confirmed(id);
    }
  }
  void on_node(const kube::Node& node, Time now, Findings& findings) override {
    nodes_.set(node, now, *vendors_, fleet_, findings);
  }
  void on_quota(const kube::ResourceQuota& quota, Findings& findings) override {
    quotas_.set(quota, *vendors_, fleet_, findings);
  }

  std::string on_gone(Kind kind, const Owner& id, bool missed) override {
    if (kind == Kind::node) nodes_.remove(id.name(), fleet_);
    if (kind == Kind::quota) quotas_.remove(id, *vendors_, fleet_);
    if (kind != Kind::pod) return {};
    const Allocation* held = fleet_.allocation(id, Stage::confirmed);
    std::string freed =
        held == nullptr || held->grants.empty()
            ? std::string()
            : detail::concat(detail::counted(held->grants.size(), "grant"), " on node ", detail::printable(held->node));
    std::ignore = missed ? fleet_.release_confirmed(id) : fleet_.release(id);
    return freed;
  }

  void on_expire(Time now) override {
    fleet_.expire(now);
    nodes_.withdraw_due(now, fleet_);
  }

  std::vector<Action> due(Time now, bool all) override { return nodes_.handshakes(now, all); }

  [[nodiscard]] Findings current_findings() const override {
    Findings found = fleet_.findings();
    detail::find_misuse(fleet_, *vendors_, found);
    return found;
  }

  std::shared_ptr<const detail::VendorSet> vendors_;
  Fleet fleet_;
  detail::NodeTable nodes_;
  detail::QuotaTable quotas_;
};

}  // namespace gpualloc
