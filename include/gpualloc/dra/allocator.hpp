#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/dra/verdict.hpp>
#include <gpualloc/kube/follower.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::dra {
namespace detail {
class Books;
}  // namespace detail

struct AllocatorOptions {
  SearchOptions search{};
  Duration reservation = default_reservation;  ///< How long devices are kept for a claim that does not show them yet.
};

/// Devices that are kept for a pod's claims, and the writes that record them.
struct Reservation : Verdict {
  std::string node{};
  /// Make them in order, and stop at the first that fails. None is left once the stored claims show it all.
  std::vector<Action> actions{};
};

/// Gives devices to ResourceClaims by Kubernetes' rules. It follows Nodes, DeviceClasses, ResourceSlices,
/// DeviceTaintRules and ResourceClaims, in `v1`, `v1beta2` or `v1beta1`. Not thread-safe.
///
/// The API server lets two claims hold one device. Make the writes of `allocate` only if no other allocator, such as
/// kube-scheduler, hands out the same pools; otherwise only advise, with `explain` and `survey`.
///
/// `claims` are all those of one pod, and are solved together. One that is allocated or reserved keeps its devices, and
/// so fits only the nodes that reach them. A question may also have ResourceClaimTemplates among them.
class Allocator final : public Follower {
 public:
  /// @throws Error if the budget or the reservation is not above 0.
  GPUALLOC_DECL explicit Allocator(const AllocatorOptions& options = {});
  GPUALLOC_DECL Allocator(Allocator&& other) noexcept;
  GPUALLOC_DECL Allocator& operator=(Allocator&& other) noexcept;
  GPUALLOC_DECL ~Allocator() override;

  /// The devices that the claims would get on a node, or why there are none. It changes nothing.
  /// @throws Error if a claim is malformed or repeated, or the node is not known.
  [[nodiscard]] GPUALLOC_DECL Verdict explain(std::span<const Json> claims, std::string_view node) const;

  /// The result and score of `explain` for every node, by name. Nodes with the same free hardware share one search.
  [[nodiscard]] GPUALLOC_DECL std::vector<NodeOutcome> survey(std::span<const Json> claims) const;

  /// Reserves what `explain` shows, for all the claims or none, until they are stored with an allocation, are deleted
  /// or cancelled, or the reservation expires. A repeated call gives the same devices a new deadline. The writes put
  /// `pod` into `reservedFor`. Refusals: `no_fit`, `not_held` (a claim is gone), `not_ready`, `not_leader`.
  /// @throws Error as `explain` does, if a claim has no name, or if the pod has no UID or is of another namespace.
  GPUALLOC_DECL Result<Reservation> allocate(std::span<const Json> claims, std::string_view node, Time now,
                                             const std::optional<Owner>& pod = std::nullopt);

  /// Ends the reservation of a claim. False if it has none; what a stored claim shows is never freed.
  GPUALLOC_DECL bool cancel(const Owner& claim);

 private:
  struct Asked;

  [[nodiscard]] GPUALLOC_DECL Asked read(std::span<const Json> claims, const std::optional<Owner>& pod) const;
  GPUALLOC_DECL void on_listing(bool begins, Time now) override;
  GPUALLOC_DECL void on_expire(Time now) override;
  [[nodiscard]] GPUALLOC_DECL Findings current_findings() const override;

  AllocatorOptions options_;
  std::unique_ptr<detail::Books> books_;
};

GPUALLOC_DECL void to_json(Json& out, const Reservation& reservation);

}  // namespace gpualloc::dra

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/allocator.ipp>
#endif
