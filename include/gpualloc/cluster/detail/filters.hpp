#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/doubts.hpp>
#include <gpualloc/cluster/detail/unread_filter.hpp>
#include <gpualloc/scheduling/detail/affinity_filter.hpp>
#include <gpualloc/scheduling/detail/ports_filter.hpp>
#include <gpualloc/scheduling/detail/spread_filter.hpp>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The record of a pod that is not stored on a node yet. @throws Error if it is malformed.
inline std::shared_ptr<PodInfo> new_pod_info(const kube::Pod& pod, const Resources& requests, const ResourceIds& ids) {
  auto info = std::make_shared<PodInfo>();
  info->fill(pod, requests, [&](std::string_view resource) { return ids.find(resource); });
  return info;
}

/// Every rule that bears on one pod, prepared. An answer keeps it, to word and weigh the objections on demand.
class Filters final : public Wording {
 public:
  /// The scenario must outlive the judging. @throws Error if the pod is malformed.
  Filters(Scenario& scenario, Subject subject)
      : subject_(std::move(subject)),
        nodes_(scenario.state().pods.snapshot()),
        requests_(checked_requests(scenario, subject_)),
        hami_(scenario, subject_, requests_) {
    const ClusterState& state = scenario.state();
    const auto is_counted = [&](std::string_view resource) {
      const auto offers = [&](const auto& node) { return node->offer(resource) != nullptr; };
      return subject_.scheduler_checks && !state.hami.has_register_for(resource) &&
             (is_other_sharers(resource) || std::ranges::any_of(*nodes_, offers));
    };
    std::vector<std::string_view> judged;
    std::vector<std::unique_ptr<DeviceFilter>> of_backends;
    for (const auto& backend : state.backends) {
      std::unique_ptr<DeviceFilter> filter = subject_.object.is_null() ? nullptr : backend->prepare(subject_, scenario);
      if (!filter) continue;
      judged.push_back(backend->name());
      backends_.push_back(of_backends.emplace_back(std::move(filter)).get());
    }
    doubt_other_sharers(state);
    if (backends_.empty()) unread_ = unread_requests(subject_.pod, hami_.workload(), state.vendors(), is_counted);
    if (subject_.scheduler_checks) add_scheduler_filters(scenario);
    for (auto& filter : of_backends) all_.push_back(std::move(filter));

    auto doubts = std::make_unique<HamiDoubts>(scenario, subject_, requests_, hami_, unread_);
    asks_accelerators_ = doubts->asks_accelerators() || !backends_.empty();
    if (doubts->has_work()) all_.push_back(std::move(doubts));
    auto unread = std::make_unique<UnreadFilter>(subject_, asks_accelerators_, judged, state.pods.has_uncounted());
    if (unread->has_work()) all_.push_back(std::move(unread));
  }

  [[nodiscard]] const Subject& subject() const noexcept { return subject_; }
  [[nodiscard]] const Resources& requests() const noexcept { return requests_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Filter>>& all() const noexcept { return all_; }
  [[nodiscard]] const std::vector<DeviceFilter*>& backends() const noexcept { return backends_; }
  [[nodiscard]] const std::vector<Finding>& unread() const noexcept { return unread_; }
  [[nodiscard]] bool asks_accelerators() const noexcept { return asks_accelerators_; }
  [[nodiscard]] const HamiMatching& hami() const noexcept { return hami_; }
  [[nodiscard]] HamiMatching& hami() noexcept { return hami_; }
  [[nodiscard]] const Filter& of(const Objection& objection) const { return *all_.at(objection.filter); }
  [[nodiscard]] const KnownNode& node(Rank rank) const { return *nodes_->at(rank); }
  [[nodiscard]] Rank rank_of(std::string_view name) const { return rank_among(*nodes_, name); }

  /// The pod's own record. It is made when first needed, since a report on the devices alone needs none.
  const std::shared_ptr<const PodInfo>& info(const ResourceIds& ids) {
    if (info_) return info_;
    auto made = new_pod_info(subject_.pod, requests_, ids);
    if (subject_.is_new) made->quota_charge = quota_charge_of(subject_.pod);
    return info_ = std::move(made);
  }

  /// The counted resource that an objection is about; empty if it is about none.
  [[nodiscard]] std::string_view resource(const Objection& objection) const {
    return &of(objection) == resources_ ? std::string_view(resources_->resource(objection)) : std::string_view();
  }

  [[nodiscard]] Ruling ruling(const Objection& objection, Rank rank) const {
    const Filter& filter = of(objection);
    return {"", objection.reason, objection.wanted, objection.free,
            objection.is_doubt() ? filter.doubt(objection).message : filter.word(objection, node(rank))};
  }

  void word(const NodeSpec& spec, std::span<const Objection> objections, Verdict& verdict) const override {
    if (objections.empty() && verdict.objections.empty() && backends_.empty()) return;
    const Rank rank = rank_of(spec.name);
    for (Ruling& own : verdict.objections) hami_.find_cause(own, spec, node(rank), rank);
    std::ptrdiff_t added = 0;
    for (const Objection& one : objections) {
      if (!one.bars()) continue;
      Ruling own = ruling(one, rank);
      if (one.is_doubt() && std::ranges::count(verdict.objections, own.message, &Ruling::message) > 0) continue;
      verdict.objections.insert(verdict.objections.begin() + added++, std::move(own));
    }
    for (const DeviceFilter* backend : backends_) backend->describe(verdict, rank);
  }

  /// A node's prospect, and the objection that decides it; null if its devices do, or nothing.
  struct Outcome {
    Prospect prospect = Prospect::fits;
    const Objection* objection = nullptr;
  };

  /// The worst of what is surely held against the node decides. Only if that is nothing do the doubts count.
  [[nodiscard]] Outcome weigh(const NodeSpec& spec, bool served, std::span<const Objection> objections) const {
    Objection::Excuse excuse = Objection::Excuse::none;
    const Objection* doubt = nullptr;
    for (const Objection& one : objections) {
      if (!one.is_doubt()) continue;
      if (doubt == nullptr || one.excuse > excuse) doubt = &one;
      excuse = std::max(excuse, one.excuse);
    }
    Outcome worst;
    for (const Objection& one : objections) {
      const bool of_accelerator = one.reason == Misfit::request_not_read || is_extended(resource(one));
      if (one.is_doubt() || (of_accelerator && excuse == Objection::Excuse::all)) continue;
      if (prospect_of(one.cause) > worst.prospect) worst = {prospect_of(one.cause), &one};
    }
    if (!served && excuse != Objection::Excuse::all && worst.prospect != Prospect::never_fits) {
      const Rank rank = rank_of(spec.name);
      const Prospect own = hami_.prospect(spec, node(rank), rank);
      const bool excused = own == Prospect::not_now && excuse == Objection::Excuse::use;
      if (!excused && (own > worst.prospect || (own == worst.prospect && own == Prospect::not_now))) worst = {own};
    }
    return worst.prospect == Prospect::fits && doubt != nullptr ? Outcome{Prospect::cannot_tell, doubt} : worst;
  }

 private:
  static constexpr Prospect prospect_of(Objection::Cause cause) noexcept {
    if (cause == Objection::Cause::hardware) return Prospect::never_fits;
    return cause == Objection::Cause::excluded ? Prospect::excluded : Prospect::not_now;
  }

  /// A vendor says better than the parser what is wrong with one of its amounts.
  static Resources checked_requests(const Scenario& scenario, const Subject& subject) {
    try {
      return total_requests(subject.pod);
    } catch (const Error&) {
      std::ignore = asks_of(subject.pod, scenario.state().vendors());
      throw;
    }
  }

  /// A request that is another scheduler's is in doubt, unless a backend judges it.
  void doubt_other_sharers(const ClusterState& state) {
    const bool whole = !subject_.object.is_null();
    const OtherShare share = other_share_asked(subject_.pod, requests_);
    if (!share.sharer.empty() && !(whole && state.has_backend(share.sharer))) {
      subject_.doubts.push_back({"other-sharer", concat("it asks ", share.sharer, " for a share (",
                                                        printable(share.key), "), and such a request is not judged")});
    }
  }

  [[nodiscard]] Counting counting(std::string_view resource, Rank rank) const {
    if (hami_.owns(resource, rank) || is_other_sharers(resource)) return Counting::kubelet;
    Counting least = Counting::scheduler;
    for (const DeviceFilter* backend : backends_) least = std::max(least, backend->counting(resource, rank));
    return least;
  }

  template <class Made, class... Arguments>
  Made& add(Arguments&&... arguments) {
    auto filter = std::make_unique<Made>(std::forward<Arguments>(arguments)...);
    Made& made = *filter;
    all_.push_back(std::move(filter));
    return made;
  }

  /// In kube-scheduler's order. One that could reject no node is left out.
  void add_scheduler_filters(const Scenario& scenario) {
    const ClusterState& state = scenario.state();
    const kube::Pod& pod = subject_.pod;
    const Cursor spec = subject_.root()["spec"];
    const NodeWishes wishes = NodeWishes::read(subject_.root());
    const NodeSelection selection{pod.node_selector, wishes.affinity};
    const PodInfo& own = *info(state.pods.ids());

    if (!pod.node_name.empty()) add<NodeNameFilter>(pod.node_name);
    if (!CordonFilter::is_tolerated(wishes)) add<CordonFilter>();
    add<TaintFilter>(wishes, subject_.perhaps_tolerated);
    if (!selection.empty()) add<NodeAffinityFilter>(selection);
    if (!own.ports.empty()) add<PortsFilter>(own.ports);
    resources_ = &add<ResourcesFilter>(requests_, state.pods.ids(),
                                       [this](std::string_view name, Rank rank) { return counting(name, rank); });
    if (const auto mounts = Mount::read_all(spec, pod.meta, state.storage, subject_.claims_to_be_made);
        !mounts.empty()) {
      add<VolumeBindingFilter>(mounts);
      add<VolumeZoneFilter>(mounts);
    }
    if (auto constraints = SpreadConstraint::read_all(spec, pod.meta.labels); !constraints.empty())
      add<SpreadFilter>(std::move(constraints), pod.meta, selection, wishes, scenario.nodes());
    auto attracts = AffinityTerm::read_required(spec["affinity"]["podAffinity"], pod.meta.ns, &pod.meta.labels);
    if (!attracts.empty() || !own.repels.empty() || state.pods.has_repelling() || scenario.has_newcomers() ||
        !state.nominees.empty()) {
      add<AffinityFilter>(std::move(attracts), own, state.namespaces, state.store->shown("Namespace"),
                          scenario.nodes());
    }
  }

  Subject subject_;
  std::shared_ptr<const KnownNodes> nodes_;
  Resources requests_;
  HamiMatching hami_;
  std::shared_ptr<const PodInfo> info_;
  std::vector<std::unique_ptr<Filter>> all_;
  std::vector<DeviceFilter*> backends_;
  const ResourcesFilter* resources_ = nullptr;
  std::vector<Finding> unread_;
  bool asks_accelerators_ = false;
};

}  // namespace gpualloc::detail
