#pragma once

#include <algorithm>
#include <deque>
#include <gpualloc/cluster/detail/backends/hami/holders.hpp>
#include <gpualloc/cluster/detail/scenario.hpp>
#include <gpualloc/cluster/prospect.hpp>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace gpualloc::detail {

/// The commonest reason against the devices that are the right kind and in service, on the one with the most free.
inline Ruling main_miss(std::span<const Miss> misses, const NodeSpec& node) {
  if (misses.empty()) return ruling_of({.misfit = Misfit::custom_rule});
  std::array<std::int64_t, misfit_count> counts{};
  for (const Miss& miss : misses) ++counts[static_cast<std::size_t>(miss.misfit)];
  const Miss& main = *std::ranges::max_element(misses, {}, [&](const Miss& miss) {
    return std::tuple(traits_of(miss.misfit).by_use, miss.position >= 0, counts[static_cast<std::size_t>(miss.misfit)],
                      miss.misfit, miss.free, -miss.position);
  });
  return ruling_of(main, main.misfit == Misfit::quota ? nullptr : device_of(main, node));
}

/// HAMi's rules, prepared for one pod: which of its requests are HAMi's on each node, and which devices serve them.
///
/// HAMi owns a resource on a node that has its register, and everywhere if the pod is for HAMi's scheduler. Without
/// kube-scheduler's checks nothing else would judge it, so it then owns it everywhere too.
class HamiMatching {
 public:
  /// The scenario must outlive the judging; the const members need neither it nor the cluster.
  /// @throws Error if the request is malformed.
  HamiMatching(const Scenario& scenario, const Subject& subject, const Resources& requests)
      : scenario_(&scenario),
        vendors_(scenario.state().hami.vendors),
        strategy_(scenario.state().fleet.strategy()),
        ns_(subject.pod.meta.ns) {
    const Hami& backend = scenario.state().hami;
    const bool everywhere = subject.for_hami || !subject.scheduler_checks;
    Workload all = asks_of(subject.pod, *vendors_, [&](const Vendor& vendor) {
      return everywhere || backend.nodes.registered(vendor.word()) > 0;
    });
    all.host = host_amounts(requests);
    if (backend.quotas.has_scopes()) scopes_ = QuotaScopes::of(subject.pod, requests);
    add_part(std::move(all));
    const auto on_every_node = [&](const Ask& ask) {
      return backend.nodes.registered(ask.policy.word()) == scenario.size();
    };
    if (!everywhere && !std::ranges::all_of(workload().asks(), on_every_node)) divide(backend);
    read_quotas();
  }
  HamiMatching(const HamiMatching&) = delete;
  HamiMatching& operator=(const HamiMatching&) = delete;
  ~HamiMatching() = default;

  [[nodiscard]] const VendorSet& vendors() const noexcept { return *vendors_; }

  /// All that it asks of HAMi on any node, and what it asks on one.
  [[nodiscard]] const Workload& workload() const noexcept { return parts_.front().workload; }
  [[nodiscard]] const Workload& workload_on(Rank rank) const noexcept { return part_on(rank).workload; }
  [[nodiscard]] bool is_same_everywhere() const noexcept { return part_of_.empty(); }
  [[nodiscard]] bool lowest_wins() const noexcept {
    return strategy_ == nullptr && workload().preferences.spread_nodes;
  }

  [[nodiscard]] bool owns(std::string_view resource, Rank rank) const {
    const std::vector<std::string>& owned = part_on(rank).resources;
    return std::ranges::find(owned, resource) != owned.end();
  }

  [[nodiscard]] Headroom headroom(std::string_view word) const {
    const ClusterState& state = scenario_->state();
    return state.hami.headroom(ns_, scopes_, word, state.fleet, scenario_->changes());
  }

  /// Call it again after the scenario has changed.
  void read_quotas() {
    for (Part& part : parts_)
      part.judge.emplace(part.workload, part.scratch, [&](std::string_view word) { return headroom(word); });
  }

  /// The node's score; empty if its devices cannot serve. `scratch(rank)` then has the picks or the misses.
  std::optional<double> assess(const NodeState& node, Rank rank) {
    return detail::assess(strategy_, *part_on(rank).judge, node);
  }
  [[nodiscard]] const Scratch& scratch(Rank rank) const noexcept { return part_on(rank).scratch; }

  /// What the pod would hold on the node that has just been assessed.
  [[nodiscard]] Allocation allocation(const NodeState& node, Rank rank) const {
    return {node.name(), grants_of(node.spec(), scratch(rank).picks), workload().host};
  }

  /// For a node whose devices cannot serve now.
  [[nodiscard]] Prospect prospect(const NodeSpec& node, const KnownNode& known, Rank rank) const {
    if (const Ask* ask = unserved_ask(node, rank); ask != nullptr && !lists_devices(node, ask->policy.word()))
      return advertised(known, *ask) >= ask->request.count ? Prospect::excluded : Prospect::never_fits;
    NodeSpec sound = node;
    for (Device& device : sound.devices) {
      device.healthy = true;
      device.cordoned = device.withdrawn = false;
    }
    Scratch scratch;
    const Judge judge(workload_on(rank), scratch, [](std::string_view) { return Headroom{}; });
    return judge.fits(NodeState(std::move(sound))) ? Prospect::not_now : Prospect::never_fits;
  }

  /// Gives a ruling that the node has no devices its true cause, where the node shows one.
  void find_cause(Ruling& ruling, const NodeSpec& node, const KnownNode& known, Rank rank) const {
    const bool none =
        ruling.reason == Misfit::unregistered || (ruling.reason == Misfit::too_few_devices && ruling.free == 0);
    const Ask* ask = none ? unserved_ask(node, rank) : nullptr;
    if (ask == nullptr) return;
    const VendorDescription& own = vendors_->find(ask->policy.word())->description();
    if (lists_devices(node, own.word)) {
      ruling.message =
          concat("its devices are withdrawn: no ", own.count_resource, " is allocatable, so check the device plugin");
    } else if (const std::int64_t count = advertised(known, *ask); count > 0 && !own.register_key.empty()) {
      ruling.message = concat("it advertises ", count, ' ', own.count_resource, " but has no readable ",
                              own.register_key, ", so HAMi's device plugin does not serve it");
    }
  }

 private:
  /// The requests that are HAMi's on some nodes.
  struct Part {
    Workload workload;
    std::vector<std::string> resources{};
    Scratch scratch{};
    std::optional<Judge> judge{};
  };

  [[nodiscard]] const Part& part_on(Rank rank) const noexcept {
    return part_of_.empty() ? parts_.front() : *part_of_[rank];
  }

  [[nodiscard]] std::int64_t advertised(const KnownNode& known, const Ask& ask) const {
    return known.allocatable(vendors_->find(ask.policy.word())->description().count_resource);
  }

  /// The first request for whose vendor the node has no device in service, or null.
  [[nodiscard]] const Ask* unserved_ask(const NodeSpec& node, Rank rank) const {
    for (const Ask& ask : workload_on(rank).asks()) {
      const auto serves = [&](const Device& device) { return !device.withdrawn && device.vendor == ask.policy.word(); };
      if (std::ranges::none_of(node.devices, serves)) return &ask;
    }
    return nullptr;
  }

  const Part& add_part(Workload workload) {
    Part& part = parts_.emplace_back(Part{std::move(workload)});
    std::string_view last;
    for (const Ask& ask : part.workload.asks()) {
      if (std::exchange(last, ask.policy.word()) == ask.policy.word()) continue;
      for (std::string& resource : vendors_->find(last)->resources()) part.resources.push_back(std::move(resource));
    }
    return part;
  }

  /// Leaves out, on each node, the requests of the vendors that have no register there.
  void divide(const Hami& backend) {
    std::map<std::vector<std::string>, const Part*> by_registers;
    part_of_.reserve(scenario_->size());
    for (const NodeInfo* node : scenario_->nodes()) {
      const HamiNode& own = *backend.nodes.find(node->known().name);
      const auto [known, added] = by_registers.try_emplace(own.registers);
      if (added) {
        Workload some;
        some.preferences = workload().preferences;
        some.host = workload().host;
        for (const Ask& ask : workload().asks()) {
          if (own.has_register(ask.policy.word())) some.add(ask);
        }
        known->second = &add_part(std::move(some));
      }
      part_of_.push_back(known->second);
    }
  }

  const Scenario* scenario_;
  std::shared_ptr<const VendorSet> vendors_;
  const AnyStrategy* strategy_;
  std::string ns_;
  QuotaScopes scopes_;
  std::deque<Part> parts_;            // The first has every request.
  std::vector<const Part*> part_of_;  // By rank; empty if the first holds for all.
};

}  // namespace gpualloc::detail
