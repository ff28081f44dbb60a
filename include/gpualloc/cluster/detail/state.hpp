#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backend.hpp>
#include <gpualloc/cluster/detail/backends/hami/hami.hpp>
#include <gpualloc/cluster/detail/cluster_fleet.hpp>
#include <gpualloc/cluster/detail/holds.hpp>
#include <gpualloc/kube/detail/store.hpp>
#include <gpualloc/scheduling/detail/api_server.hpp>
#include <gpualloc/scheduling/detail/volume_filters.hpp>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// A stored pod that is bound to no node.
struct WaitingPod {
  Json object;
  bool shows_scheduler;
};

/// A waiting pod for which kube-scheduler keeps room on a node.
struct Nominee {
  std::string node;
  std::shared_ptr<const PodInfo> pod;
};

/// All that a `Cluster` knows of the objects. The fleet and `pods` list the same nodes, so a rank holds for both.
struct ClusterState final : BookingListener {
  ClusterState(Config config, const Store& objects)
      : store(&objects), hami{std::make_shared<const VendorSet>(std::move(config))} {}
  ClusterState(const ClusterState&) = delete;
  ClusterState& operator=(const ClusterState&) = delete;
  ~ClusterState() override = default;

  const Store* store;  // Which objects exist, and which kinds were shown.
  Hami hami;
  ClusterFleet fleet{*this};
  PodsByNode pods{};
  RecordPool<PodInfo> records{};
  RecordPool<Origin> origins{};
  std::map<Owner, WaitingPod> waiting{};
  std::map<Owner, Nominee> nominees{};
  Changes unstored{};  // The reservations of pods that the API server has not charged to their quotas yet.
  std::set<std::string> unreadable_nodes{};
  std::int64_t claiming_pods = 0;  // The bound pods that have ResourceClaims.
  std::vector<Hold> holds{};
  std::uint64_t version = 0;                 // It rises whenever a node or what is on one changes.
  std::int32_t lowest_priority = INT32_MAX;  // No pod on a node has had a lower one.

  NamespaceLabels namespaces{};
  Storage storage{};
  AdmissionRules rules{};
  KnownObjects<KnownQuota> quotas{};
  KnownObjects<DisruptionBudget> budgets{};
  std::map<std::string, KnownObjects<Json>, std::less<>> blueprints{};  // What workloads refer to, by kind.

  std::vector<std::shared_ptr<Backend>> backends{};  // Beside HAMi's.

  [[nodiscard]] const VendorSet& vendors() const noexcept { return *hami.vendors; }

  /// Whether a pod shows that there are objects of that kind of DRA's, and the input has none.
  [[nodiscard]] bool omits(std::string_view kind) const { return claiming_pods > 0 && !store->shown(kind); }

  [[nodiscard]] bool has_backend(std::string_view name) const {
    return std::ranges::any_of(backends, [&](const auto& backend) { return backend->name() == name; });
  }

  void on_charged(const Booking& booking, bool charged) override {
    const PodInfo& pod = pod_of(booking);
    const int times = charged ? 1 : -1;
    ++version;
    lowest_priority = std::min(lowest_priority, pod.priority);
    if (charged) {
      pods.add(node_of(booking), {booking.owner, &pod});
    } else {
      pods.remove(node_of(booking), {booking.owner, &pod});
    }
    if (pod.has_claims) claiming_pods += times;
    if (pod.shows_scheduler) hami.pods_showing_it += times;
    if (!pod.quota_charge.empty()) unstored.add(std::static_pointer_cast<const PodInfo>(booking.attachment), {}, times);
  }
};

}  // namespace gpualloc::detail
