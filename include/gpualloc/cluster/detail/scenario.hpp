#pragma once

#include <algorithm>
#include <any>
#include <gpualloc/cluster/detail/state.hpp>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// A pod that exists only in a scenario.
struct Newcomer {
  Owner owner;
  std::shared_ptr<const PodInfo> pod;
  bool has_backend = false;
};

/// A cluster as it would be with some pods gone, some nodes closed and some pods added. It refers to the cluster, which
/// must not change meanwhile, and owns copies of only the nodes that it has touched. Copy it to branch.
class Scenario {
 public:
  explicit Scenario(const ClusterState& state) noexcept : state_(&state) {}

  [[nodiscard]] const ClusterState& state() const noexcept { return *state_; }
  [[nodiscard]] Rank size() const noexcept { return static_cast<Rank>(state_->pods.listed().size()); }
  [[nodiscard]] const Changes& changes() const noexcept { return changes_; }

  /// By rank. Valid until the next change.
  [[nodiscard]] Nodes devices() const noexcept { return touched_.empty() ? state_->fleet.nodes() : Nodes(devices_); }
  [[nodiscard]] NodeInfos nodes() const noexcept { return touched_.empty() ? state_->pods.listed() : nodes_; }

  /// A node that is closed takes no pod, and keeps those that it has.
  void close(Rank rank) { closed_.insert(rank); }

  /// The ranks of the nodes that are not closed, ascending: all, or those of the names given.
  [[nodiscard]] std::vector<Rank> open(Candidates among) const {
    std::vector<Rank> ranks = among ? state_->pods.ranks_of(*among) : std::vector<Rank>(size());
    for (Rank rank = 0; !among && rank < size(); ++rank) ranks[rank] = rank;
    if (!closed_.empty()) std::erase_if(ranks, [&](Rank rank) { return closed_.contains(rank); });
    return ranks;
  }

  /// Frees what a pod holds. Returns whether it held anything.
  bool remove(const Owner& owner) {
    bool held = withdraw(owner);
    if (has_removed(owner)) return held;
    removed_.push_back(owner);
    state_->fleet.each_booking(owner, [&](const Booking& booking) {
      held = true;
      changes_.take_out(booking);
      if (const auto rank = state_->pods.rank_of(node_of(booking)))
        touch(*rank).node.remove({booking.owner, &pod_of(booking)});
      if (const auto rank = state_->pods.rank_of(booking.allocation.node)) recount(touch(*rank));
    });
    return held;
  }

  [[nodiscard]] bool has_removed(const Owner& owner) const {
    return std::ranges::any_of(removed_, [&](const Owner& gone) { return gone.is(owner); });
  }

  [[nodiscard]] const std::vector<Owner>& removed() const noexcept { return removed_; }
  [[nodiscard]] bool has_newcomers() const noexcept { return !newcomers_.empty(); }

  void add(Rank rank, const std::shared_ptr<const Newcomer>& newcomer, Allocation allocation) {
    if (newcomers_.empty() || newcomers_.back() != newcomer) newcomers_.push_back(newcomer);
    changes_.add(newcomer->pod, allocation.grants, 1);
    Touched& own = touch(rank);
    own.node.add({&newcomer->owner, newcomer->pod.get()});
    own.devices.add(allocation);
    const auto same = [&](const Added& one) { return one.who == newcomer.get() && one.allocation == allocation; };
    if (const auto known = std::ranges::find_if(own.added, same); known != own.added.end()) {
      ++known->times;
    } else {
      own.added.push_back({newcomer.get(), std::move(allocation)});
    }
  }

  /// Counts these against the quotas, in place of its own changes so far.
  void charge_quotas(Changes changes) { changes_ = std::move(changes); }

  /// What a backend has taken in this scenario, in any type that can be copied. It starts empty.
  std::any& overlay(const Backend& backend) { return overlays_[&backend]; }

 private:
  struct Added {
    const Newcomer* who;
    Allocation allocation;
    std::int64_t times = 1;
  };
  struct Touched {
    NodeState devices;
    NodeInfo node;
    std::vector<Added> added{};
  };

  /// Copied first if the cluster or another branch has it.
  Touched& touch(Rank rank) {
    if (touched_.empty()) {
      devices_.assign(state_->fleet.nodes().begin(), state_->fleet.nodes().end());
      nodes_.assign(state_->pods.listed().begin(), state_->pods.listed().end());
    }
    std::shared_ptr<Touched>& own = touched_[rank];
    if (own.use_count() == 1) return *own;
    own = std::make_shared<Touched>(own ? *own : Touched{*devices_[rank], *nodes_[rank]});
    devices_[rank] = &own->devices;
    nodes_[rank] = &own->node;
    return *own;
  }

  /// Takes out a pod that was added under its own name. @throws Error if it has a backend's devices.
  bool withdraw(const Owner& owner) {
    const auto known = std::ranges::find_if(newcomers_, [&](const auto& one) { return one->owner.is(owner); });
    if (known == newcomers_.end()) return false;
    const Newcomer* who = known->get();
    if (who->has_backend)
      throw Error({pod_label(owner)},
                  "was given devices that a scenario cannot take back; copy it before placing the pod");
    const auto holds = [&](const auto& entry) { return std::ranges::count(entry.second->added, who, &Added::who) > 0; };
    Touched& own = touch(std::ranges::find_if(touched_, holds)->first);
    const auto added = std::ranges::find(own.added, who, &Added::who);
    changes_.add(who->pod, added->allocation.grants, -1);
    own.node.remove({&who->owner, who->pod.get()});
    own.added.erase(added);
    recount(own);
    newcomers_.erase(known);
    return true;
  }

  void recount(Touched& own) const {
    own.devices = state_->fleet.without(own.devices.name(), removed_);
    for (const auto& [who, allocation, times] : own.added) {
      for (std::int64_t count = 0; count < times; ++count) own.devices.add(allocation);
    }
  }

  const ClusterState* state_;
  std::unordered_map<Rank, std::shared_ptr<Touched>> touched_;
  std::vector<const NodeState*> devices_;  // Empty until a node is touched, as is `nodes_`.
  std::vector<const NodeInfo*> nodes_;
  std::set<Rank> closed_;
  std::vector<Owner> removed_;
  std::vector<std::shared_ptr<const Newcomer>> newcomers_;
  Changes changes_;
  std::map<const Backend*, std::any> overlays_;
};

/// What Kubernetes' own quotas leave for new pods like this one.
struct QuotaRoom : KnownQuota::Room {
  bool is_fault = false;  // The pod would be refused whatever was free.

  static QuotaRoom of(const kube::Pod& pod, const ClusterState& state, const Changes& changes) {
    QuotaRoom least;
    const auto quotas = state.quotas.in(pod.meta.ns);
    if (quotas.begin() == quotas.end()) return least;
    const QuotaScopes scopes = QuotaScopes::of(pod, total_requests(pod));
    const QuotaAmounts charge = quota_charge_of(pod);
    for (const auto& [key, quota] : quotas) {
      if (!quota || !quota->scopes.matches(scopes)) continue;
      if (std::string fault = quota->fault_of(pod); !fault.empty()) return {{0, std::move(fault)}, true};
      QuotaAmounts unseen;
      state.unstored.add_charges(pod.meta.ns, quota->scopes, unseen);
      changes.add_charges(pod.meta.ns, quota->scopes, unseen);
      if (KnownQuota::Room room = quota->room_for(charge, unseen); room.copies < least.copies)
        least = {std::move(room)};
    }
    return least;
  }
};

}  // namespace gpualloc::detail
