#pragma once

#include <algorithm>
#include <gpualloc/placement/fleet.hpp>
#include <gpualloc/scheduling/detail/pods.hpp>
#include <gpualloc/scheduling/detail/quota.hpp>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Every booking of a `ClusterFleet` has one.
inline const PodInfo& pod_of(const Booking& booking) noexcept {
  return *static_cast<const PodInfo*>(booking.attachment.get());
}

/// The node that the pod of a booking is on, as kube-scheduler sees it.
inline const std::string& node_of(const Booking& booking) noexcept {
  return pod_of(booking).elsewhere.empty() ? booking.allocation.node : pod_of(booking).elsewhere;
}

/// A fleet that keeps the record of each pod with its holding, so that the two begin and end together.
class ClusterFleet : public Fleet {
 public:
  using Fleet::Attempt;

  /// The listener must outlive it.
  explicit ClusterFleet(BookingListener& listener) { books_.set_listener(listener); }

  [[nodiscard]] const AnyStrategy* strategy() const noexcept { return strategy_.get(); }
  [[nodiscard]] std::shared_ptr<const void> specs() const noexcept { return books_.specs(); }
  [[nodiscard]] const Tenant::Account* account(std::string_view ns, std::string_view vendor) const {
    return books_.account(ns, vendor);
  }

  /// Both are valid until a node changes.
  [[nodiscard]] std::span<const std::uint32_t> twins() { return books_.twins(); }
  [[nodiscard]] const NameRanks& names() {
    names_.follow(books_);
    return names_;
  }

  /// It rises whenever a listed node, or what is held on one, changes.
  [[nodiscard]] std::uint64_t changes() {
    books_.ranked();
    return books_.changes();
  }

  void restore(const Owner& owner, Allocation allocation, std::shared_ptr<const PodInfo> pod) {
    Fleet::restore(owner, std::move(allocation), pod->bound);
    books_.attach(ledger_.find(owner, at_stage(Stage::confirmed))->second.value, std::move(pod));
  }

  /// One more reservation of `attempt`. `test`, unless null, is asked about each node that the index offers.
  template <class HeadroomOf>
  Result<Allocation> reserve(Attempt& attempt, const Owner& owner, const Workload& workload,
                             std::shared_ptr<const PodInfo> pod, HeadroomOf headroom_of, Time deadline,
                             Candidates among, const NodeTest* test) {
    Result<Allocation> placed = attempt.reserve(owner, Judge(workload, scratch_, headroom_of), deadline, among, test);
    if (placed) books_.attach(attempt.newest(), std::move(pod));
    return placed;
  }

  /// Calls `visit(booking)` for each holding of the owner that counts.
  template <class Visit>
  void each_booking(const Owner& owner, Visit visit) const {
    for (const Holding* holding : ledger_.of(owner)) {
      if (holding->second.value.charged) visit(holding->second.value);
    }
  }

  /// The same for each that counts on a listed node.
  template <class Visit>
  void each_booking_on(Rank rank, Visit visit) const {
    const std::vector<Holding*>& holdings = static_cast<const FleetNode*>(nodes()[rank])->holdings;
    for (const Holding* holding : holdings) prefetch(holding, sizeof(Holding));
    for (const Holding* holding : holdings) {
      if (holding->second.value.charged) visit(holding->second.value);
    }
  }

  /// The owner's booking if it is bound to a node, or null.
  [[nodiscard]] const Booking* bound(const Owner& owner) const {
    const Holding* holding = ledger_.find(owner, at_stage(Stage::confirmed));
    return holding != nullptr && holding->second.value.running ? &holding->second.value : nullptr;
  }

  /// Reserves what has been judged elsewhere, in place of any reservation of the owner, even if that over-commits.
  void keep(const Owner& owner, Allocation allocation, std::shared_ptr<const PodInfo> pod, Time deadline) {
    end(owner, at_stage(Stage::reserved));
    for (Holding* stored : ledger_.of(owner)) books_.set_charged(stored->second.value, false);
    Holding& holding = ledger_.reserve(owner, {std::move(allocation)}, deadline);
    books_.enter(holding);
    books_.set_charged(holding.second.value, true);
    books_.attach(holding.second.value, std::move(pod));
  }

  /// A copy of a listed node as it would be without what some owners hold.
  [[nodiscard]] NodeState without(std::string_view node, std::span<const Owner> owners) const {
    return Books::without(*books_.find(node), owners);
  }

  /// What the pods of a namespace that are within `scopes` use of one vendor. It takes time linear in the fleet.
  [[nodiscard]] Amounts used_within(std::string_view ns, std::string_view vendor, const ScopeSelector& scopes) const {
    Amounts sum;
    for (const auto& [owner, terms] : ledger_) {
      const Booking& booking = terms.value;
      if (!booking.charged || owner.ns() != ns || !scopes.matches(pod_of(booking).scopes)) continue;
      for (const Charge& charge : booking.charges) {
        if (booking.allocation.grants[charge.grant].vendor == vendor) sum += charge.amounts;
      }
    }
    return sum;
  }
};

/// Pods that are counted against quotas in addition to a fleet's, or that no longer are.
class Changes {
 public:
  void add(const std::shared_ptr<const PodInfo>& pod, const std::vector<Grant>& grants, std::int64_t times) {
    Change& change = changes_[pod];
    change.pods += times;
    for (const Charge& charge : charges_of(grants)) {
      Amounts& used = change.by_vendor[grants[charge.grant].vendor];
      used = times > 0 ? used + charge.amounts : used - charge.amounts;
    }
    if (change.pods == 0 && change.by_vendor.empty()) changes_.erase(pod);
  }

  void take_out(const Booking& booking) {
    add(std::static_pointer_cast<const PodInfo>(booking.attachment), booking.allocation.grants, -1);
  }

  /// What they add to a namespace's use of one vendor.
  [[nodiscard]] Amounts used(std::string_view ns, std::string_view vendor, const ScopeSelector& scopes) const {
    Amounts sum;
    for (const auto& [pod, change] : changes_) {
      const auto at = change.by_vendor.find(vendor);
      if (at != change.by_vendor.end() && pod->ns == ns && scopes.matches(pod->scopes)) sum += at->second;
    }
    return sum;
  }

  /// Adds to `sum` what the API server would charge those that it has not charged yet.
  void add_charges(std::string_view ns, const ScopeSelector& scopes, QuotaAmounts& sum) const {
    for (const auto& [pod, change] : changes_) {
      if (pod->ns != ns || !scopes.matches(pod->scopes)) continue;
      for (const auto& [key, amount] : pod->quota_charge) sum[key] += amount * change.pods;
    }
  }

 private:
  struct Change {
    std::int64_t pods = 0;
    std::map<std::string, Amounts, std::less<>> by_vendor{};
  };

  std::map<std::shared_ptr<const PodInfo>, Change> changes_;  // Only sums are taken, so the order does not matter.
};

}  // namespace gpualloc::detail
