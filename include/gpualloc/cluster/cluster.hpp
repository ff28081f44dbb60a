#pragma once

#include <functional>
#include <gpualloc/cluster/capacity.hpp>
#include <gpualloc/cluster/manifest_report.hpp>
#include <gpualloc/cluster/pending.hpp>
#include <gpualloc/cluster/placement.hpp>
#include <gpualloc/cluster/question.hpp>
#include <gpualloc/cluster/report.hpp>
#include <gpualloc/cluster/room.hpp>
#include <gpualloc/cluster/scenario.hpp>
#include <gpualloc/kube/admission.hpp>
#include <gpualloc/kube/follower.hpp>
#include <gpualloc/placement/fleet.hpp>
#include <gpualloc/vendors/config.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gpualloc {

namespace detail {
class Backend;
struct ClusterState;
struct Inspection;
}  // namespace detail

class Extender;

/// Kubernetes objects in; admissions, explanations and placements out, in HAMi's formats.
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
  GPUALLOC_DECL explicit Cluster(Config config);
  GPUALLOC_DECL Cluster(Cluster&& other) noexcept;
  GPUALLOC_DECL Cluster& operator=(Cluster&& other) noexcept;
  GPUALLOC_DECL ~Cluster() override;

  [[nodiscard]] GPUALLOC_DECL const Config& config() const noexcept;
  [[nodiscard]] GPUALLOC_DECL const Fleet& fleet() const noexcept;

  /// Chooses nodes and devices by `strategy` from now on, in place of HAMi's policies.
  template <Strategy S>
  void set_strategy(S strategy) {
    own_fleet().set_strategy(std::move(strategy));
  }
  void reset_strategy() noexcept { own_fleet().reset_strategy(); }

  /// HAMi's admission: fills in what the vendors' plugins expect, names the scheduler, and denies an invalid request or
  /// one over quota. It holds nothing, and admitting its result changes nothing more. Placement tests the quota again,
  /// so a replica that is not ready may admit.
  [[nodiscard]] GPUALLOC_DECL Admission admit(const Json& pod, const AdmissionOptions& options = {}) const;

  /// What the pod asks for, as `Fleet` takes it.
  [[nodiscard]] GPUALLOC_DECL Workload workload(const kube::Pod& pod) const;

  /// Why a pod is not running, or where it would go. `pod` is a Pod, or a workload with pod templates, of which
  /// it answers for the one that fares worst.
  /// A stored pod's state comes first, and one that is bound or has finished is not judged. It changes nothing.
  [[nodiscard]] GPUALLOC_DECL Report explain(const Json& pod, const Question& question = {}) const;

  /// For a hot path: judges only the devices, as if the pod held nothing. The report has no state or nearest miss.
  [[nodiscard]] GPUALLOC_DECL Report explain(const kube::Pod& pod, Candidates among = {}) const;

  /// How many more like `pod` could be placed, and what runs out first. It changes nothing.
  [[nodiscard]] GPUALLOC_DECL Capacity capacity(const Json& pod, const Question& question = {}) const;

  /// `explain` for each pod template in an array of manifests, and whether all their replicas fit together. Other
  /// objects count as created with them. @throws Error if there is no pod or workload among them.
  [[nodiscard]] GPUALLOC_DECL ManifestReport explain_all(const Json& manifests, const Question& question = {}) const;

  /// `capacity` for each of those templates alone, the one that fares worst first.
  [[nodiscard]] GPUALLOC_DECL std::vector<Capacity> capacity_all(const Json& manifests,
                                                                 const Question& question = {}) const;

  /// The pods that are bound to no node, by `Report::cause` under kube-scheduler's checks: all, or those of one
  /// namespace and a label selector as kubectl takes it. @throws Error if the selector is malformed.
  [[nodiscard]] GPUALLOC_DECL Pending pending(std::string_view ns = {}, std::string_view selector = {}) const;

  /// The cheapest set of lower-priority pods of one node whose eviction lets `pod` fit there. Like the other plans, it
  /// always applies kube-scheduler's checks, and changes nothing.
  [[nodiscard]] GPUALLOC_DECL RoomPlan plan_preemption(const Json& pod, const Question& question = {}) const;

  /// The fewest moves, and at most `budget`, after which `pod` fits. @throws Error unless that is from 0 to 10,000.
  [[nodiscard]] GPUALLOC_DECL RoomPlan plan_moves(const Json& pod, std::int64_t budget = 8, const Movable& movable = {},
                                                  const Question& question = {}) const;

  /// The first of these that lets `pod` fit: lifting a cordon or taints, moves, and evictions.
  [[nodiscard]] GPUALLOC_DECL RoomPlan plan_fix(const Json& pod, std::int64_t budget = 8, const Movable& movable = {},
                                                const Question& question = {}) const;

  /// Moves that leave the fewest pods on `nodes`. Up to `budget` pods of other nodes may move to make way.
  /// @throws Error if one is no node.
  [[nodiscard]] GPUALLOC_DECL RoomPlan plan_drain(std::span<const std::string> nodes, std::int64_t budget = 0,
                                                  const Movable& movable = {}) const;

  /// Up to `budget` moves that empty the most nodes, or make the most shared devices idle.
  [[nodiscard]] GPUALLOC_DECL RoomPlan plan_consolidation(std::int64_t budget = 20, Goal goal = Goal::nodes,
                                                          const Movable& movable = {}) const;

  /// Keeps a plan's room for `span`, for the pods that it is meant for, and returns the evictions that are due. Later
  /// ones come from `apply`, `sync` and `expire`, or from calling this again. Refused: `no_fit` if the plan no longer
  /// holds, `taken` if another disturbs one of its pods, `not_ready`, `not_leader`.
  /// @throws Error if it has a step that is no eviction, move or placement.
  GPUALLOC_DECL Result<std::vector<Action>> hold(const RoomPlan& plan, Time now,
                                                 Duration span = std::chrono::minutes(10));

  /// Gives up a plan that is held. False if it is not.
  GPUALLOC_DECL bool release(const RoomPlan& plan);

  /// How many more nodes like that one, with its DaemonSets' pods, the waiting pods need: all, or those of one
  /// namespace. @throws Error if it is no node.
  [[nodiscard]] GPUALLOC_DECL Sizing size(std::string_view like, std::string_view ns = {}) const;

  /// Reserves the first of `explain(pod).best()`. A pod that is placed again first gives up what it held.
  /// Refused: `no_fit`, `already_bound`, `not_held` for a pod that has finished or is gone, `not_ready`, `not_leader`.
  GPUALLOC_DECL Result<Placement> place(const kube::Pod& pod, Time now, Candidates among = {});

  /// Places all the pods or none, and returns their placements in the order given. If they do not fit one by one,
  /// it searches for another way, for a bounded number of steps.
  GPUALLOC_DECL Result<std::vector<Placement>> place_group(std::span<const kube::Pod> pods, Time now,
                                                           Candidates among = {});

  /// Gives up the pod's reservation, as after a write that is known to have failed. False if it had none.
  GPUALLOC_DECL bool cancel(const Owner& pod);

  /// The writes that bind the pod to `node`. It keeps a reservation on that node, and otherwise makes one.
  /// Refused as `place` is, and `taken` while another pod holds the node's lock.
  GPUALLOC_DECL Result<Binding> bind(const kube::Pod& pod, const std::string& node, Time now);

  /// The same three for whole Pod objects, which kube-scheduler's checks need. With those, a pod goes to no node that
  /// is in doubt. A refusal of `place` also tallies the nodes' reasons.
  GPUALLOC_DECL Result<Placement> place(const Json& pod, Time now, Candidates among, bool scheduler_checks);
  GPUALLOC_DECL Result<std::vector<Placement>> place_group(std::span<const Json> pods, Time now, Candidates among,
                                                           bool scheduler_checks);
  GPUALLOC_DECL Result<Binding> bind(const Json& pod, const std::string& node, Time now, bool scheduler_checks);

  /// The write that releases the pod's lock after a failed bind, if `node`, as just read or written, shows it.
  [[nodiscard]] GPUALLOC_DECL std::optional<Action> unlock(const kube::Pod& pod, const kube::Node& node) const;

  /// For each node by name, each shared device and each counted resource: its totals, what is used, free and stranded,
  /// and who holds it. With a label selector as kubectl takes it, only those nodes.
  [[nodiscard]] GPUALLOC_DECL Json usage(std::string_view selector = {}) const;

  /// For each namespace and vendor: the pods that hold its devices, what they use, and HAMi's quota.
  [[nodiscard]] GPUALLOC_DECL Json usage_by_namespace() const;

  /// What `usage` leaves out: accelerators that are `unread`, and running pods that are `unrecorded`. Sorted.
  [[nodiscard]] GPUALLOC_DECL std::vector<Finding> unchecked() const;

 protected:
  /// For this library's own reports: another backend to judge by, and what an audit needs. The shares that the
  /// scheduler `audited_apart` hands out are not reported as unread.
  GPUALLOC_DECL void attach(std::shared_ptr<detail::Backend> backend);
  [[nodiscard]] GPUALLOC_DECL detail::Inspection inspect(std::string_view audited_apart) const;

 private:
  friend Extender;
  friend Scenario;

  [[nodiscard]] GPUALLOC_DECL Fleet& own_fleet() noexcept;
  GPUALLOC_DECL Result<Binding> bind_with(const kube::Pod& pod, const Workload& asked, const std::string& node,
                                          Time now, const std::function<Result<Placement>()>& place_there);

  GPUALLOC_DECL void on_listing(bool begins, Time now) override;
  GPUALLOC_DECL void on_expire(Time now) override;
  GPUALLOC_DECL std::vector<Action> due(Time now, bool all) override;
  [[nodiscard]] GPUALLOC_DECL Findings current_findings() const override;

  std::unique_ptr<detail::ClusterState> state_;
};

}  // namespace gpualloc

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/cluster/impl/answers.ipp>
#include <gpualloc/cluster/impl/cluster.ipp>
#include <gpualloc/cluster/impl/dra.ipp>
#include <gpualloc/cluster/impl/report.ipp>
#include <gpualloc/cluster/impl/room.ipp>
#include <gpualloc/cluster/impl/rules.ipp>
#include <gpualloc/cluster/impl/subject.ipp>
#include <gpualloc/cluster/impl/to_json.ipp>
#endif
