#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/core/ledger.hpp>
#include <gpualloc/dra/detail/inventory.hpp>
#include <gpualloc/kube/detail/kinds.hpp>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace gpualloc::dra::detail {

/// The objects of resource.k8s.io that a follower has been given, and the life cycle of what claims hold.
class Books {
 public:
  using Claims = std::unordered_map<Owner, Claim, ByName, ByName>;

  /// Books that do not `allocate` keep less, and make no follower wait for a listing.
  explicit Books(bool allocates) : allocates_(allocates) {}
  Books(const Books&) = delete;  // The rows point to it.
  Books& operator=(const Books&) = delete;

  /// The rows of all its kinds but Node.
  [[nodiscard]] GPUALLOC_DECL std::vector<FollowedKind> rows();
  GPUALLOC_DECL void put_node(const std::string& name, const TextMap& labels);
  GPUALLOC_DECL void erase_node(std::string_view name);

  /// While a listing lasts, the inventory is not settled.
  GPUALLOC_DECL void set_listing(bool lasts);

  /// Makes a reservation, or gives the claim's own a new deadline.
  GPUALLOC_DECL void reserve(const Owner& claim, std::shared_ptr<const Allocation> allocation, Time deadline);
  GPUALLOC_DECL bool cancel(const Owner& claim);
  GPUALLOC_DECL void expire(Time now);

  /// It never changes while someone else has it: the books then go on with a copy.
  [[nodiscard]] std::shared_ptr<const Inventory> inventory() const noexcept { return inventory_; }
  [[nodiscard]] const Claims& claims() const noexcept { return claims_; }

  /// Each is null if there is none. An owner without a UID stands for any of its name.
  [[nodiscard]] GPUALLOC_DECL const Claim* stored(const Owner& claim) const;
  [[nodiscard]] GPUALLOC_DECL std::shared_ptr<const ClaimSpec> template_named(const Owner& name) const;
  [[nodiscard]] GPUALLOC_DECL std::shared_ptr<const Allocation> held_by(const Owner& claim) const;

  /// What is wrong with the pools, and with what claims hold of them.
  [[nodiscard]] GPUALLOC_DECL std::vector<Finding> findings() const;

 private:
  using Holdings = Ledger<std::shared_ptr<const Allocation>>;

  GPUALLOC_DECL Inventory& edit();
  GPUALLOC_DECL void settle();
  GPUALLOC_DECL void see(Claim claim, const Owner& id);
  GPUALLOC_DECL std::string forget(const Departure& claim);
  GPUALLOC_DECL std::size_t release(const Owner& claim, Stage stage);
  GPUALLOC_DECL FollowedKind claims_row();
  GPUALLOC_DECL FollowedKind rules_row();

  std::shared_ptr<Inventory> inventory_ = std::make_shared<Inventory>();
  Claims claims_;
  std::unordered_map<Owner, std::shared_ptr<const ClaimSpec>, ByName, ByName> templates_;
  Holdings holdings_;
  bool allocates_;
  bool listing_ = false;
  bool settled_ = true;
};

}  // namespace gpualloc::dra::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/books.ipp>
#endif
