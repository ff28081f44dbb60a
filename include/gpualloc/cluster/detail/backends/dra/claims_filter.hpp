#pragma once

#include <algorithm>
#include <any>
#include <gpualloc/cluster/detail/backends/dra/pod_claims.hpp>
#include <gpualloc/cluster/detail/scenario.hpp>
#include <gpualloc/dra/detail/question.hpp>
#include <gpualloc/scheduling/detail/node_filters.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc::dra::detail {

using gpualloc::detail::Scenario;  // Not the public one.

/// What the pods that were added to a scenario have taken.
struct Taken {
  struct SharedClaim {
    std::shared_ptr<const Allocation> allocation{};
    std::size_t consumers = 0;
  };
  std::vector<Held> results{};
  std::map<Owner, SharedClaim> shared{};
  std::map<std::string, QuotaAmounts> charged{};  // By namespace.
};

/// The node as the inventory has it; `spare` is filled for one that it lacks, since there are no slices.
inline const NodeView& view_of(const Inventory& inventory, const KnownNode& node, NodeView& spare) {
  if (const auto at = inventory.nodes().find(node.name); at != inventory.nodes().end()) return at->second;
  spare.name = node.name;
  spare.labels = node.labels;
  return spare;
}

/// Whether a class is left to serve the resource. On a node with no DRA driver, the lack of a plugin says more.
inline bool is_left_to_class(std::string_view resource, const KnownNode& node, const NodeView& view,
                             bool slices_omitted = false) {
  const bool has_driver = slices_omitted || !view.reaches.empty() || view.malformed != nullptr ||
                          view.incomplete != nullptr || view.invalid != nullptr;
  return !is_extended(resource) || (has_driver && node.allocatable(resource) <= 0);
}

/// kube-scheduler's DynamicResources plugin. It keeps the inventory as it was, to word its objections on demand.
class ClaimsFilter final : public DeviceFilter {
 public:
  ClaimsFilter(PodClaims claims, const Books& books, const Subject& subject, Scenario& scenario, std::any& taken)
      : DeviceFilter("DynamicResources"),
        pod_(std::move(claims)),
        nodes_(scenario.state().pods.snapshot()),
        slices_omitted_(scenario.state().omits("ResourceSlice")),
        books_(&books),
        state_(&scenario.state()),
        subject_(&subject),
        taken_(taken.has_value() ? std::any_cast<Taken>(&taken) : &taken.emplace<Taken>()) {
    free_claims_of(scenario.removed());
    for (const Held& result : taken_->results) overlay_.take(*pod_.inventory, result);
    follow_scenario();
    if (pod_.doubt) doubt_ = doubt_that(*pod_.doubt);
    if (pod_.unlisted) unlisted_ = doubt_that(*pod_.unlisted, Excuse::all);
    if (!doubt_ && pod_.missing.empty()) look_for_errors(scenario);
  }

  void check(const NodeInfo& /*node*/, Rank rank, Objections& found) override {
    if (!pod_.missing.empty()) return found.push_back({Misfit::claim, Objection::Cause::out_of_service, absent});
    if (doubt_) return found.push_back(*doubt_);
    if (quota_.copies == 0) return found.push_back({Misfit::quota, Objection::Cause::held, over_quota});
    const Site site(*this, rank);
    if (site.resources == 0 && pod_.claims.empty()) return;
    if (site.resources != 0 && unlisted_) return found.push_back(*unlisted_);
    Question& asked = question(site, false);
    const Ruling ruling = asked.rule(site.view, overlay_);
    if (ruling.result == Outcome::allocated) {
      if (error_elsewhere_) found.push_back(*error_elsewhere_);
    } else if (ruling.result == Outcome::undecided) {
      const std::string why = asked.explain(site.view, overlay_).message;
      found.push_back(
          doubt_that({std::string(to_string(ruling.cause)), concat("on node ", printable(site.view.name), ", ", why)}));
    } else {
      const auto [kind, added] = kinds_.try_emplace({ruling.cause, ruling.ask, site.resources}, lacks_.size());
      if (added) lacks_.emplace_back();
      lacks_[kind->second].example = rank;
      found.push_back({Misfit::claim, remedy_for(ruling, site), static_cast<std::uint32_t>(kind->second), ruling.wanted,
                       ruling.available});
    }
  }

  [[nodiscard]] Counting counting(std::string_view resource, Rank rank) const override {
    const auto own = std::ranges::find(pod_.resources, resource, &ClassResource::name);
    const bool served =
        own != pod_.resources.end() && ((Site(*this, rank).resources >> (own - pod_.resources.begin())) & 1U) != 0;
    return served ? Counting::nobody : Counting::scheduler;
  }

  void take(Rank rank) override {
    const Site site(*this, rank);
    if (doubt_ || (site.resources != 0 && unlisted_) || (site.resources == 0 && pod_.claims.empty())) return;
    for (Held& result : pick(site)) {
      overlay_.take(*pod_.inventory, result);
      taken_->results.push_back(std::move(result));
    }
  }

  [[nodiscard]] std::optional<std::string> objection_to_placing() override {
    pod_.resources.clear();  // So it goes only where a device plugin serves them.
    questions_.clear();
    if (std::ranges::none_of(pod_.claims, is_open)) return std::nullopt;
    return "its ResourceClaims have no devices yet; kube-scheduler or dra::Allocator must allocate them first";
  }

  void describe(gpualloc::Verdict& verdict, Rank rank) const override {
    const Site site(*this, rank);
    if (!verdict.fits || (site.resources == 0 && pod_.claims.empty())) return;
    const auto add = [&](const Held& result, std::string_view how) {
      verdict.devices.push_back({.device = result.id(), .message = concat(how, printable(result.request))});
    };
    for (const PodClaim& claim : pod_.claims) {
      if (!claim.asked.allocation) continue;
      for (const Held& result : claim.asked.allocation->results) add(result, "already allocated for ");
    }
    const std::scoped_lock lock(wording_);
    for (const Held& result : choosing(site).pick(site.view, overlay_)) add(result, "chosen for ");
  }

  [[nodiscard]] std::vector<Owner> holders(const Objection& objection, const NodeInfo& node) const override {
    if (objection.item >= over_quota) return {};
    std::set<Owner> pods;
    for (const RequestReasons& reasons : explain(node.known()).reasons) {
      for (const Rejection& rejection : reasons.rejections) {
        for (const std::string& name : rejection.holders) add_consumers(name, pods);
      }
    }
    return {pods.begin(), pods.end()};
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& node) const override {
    if (objection.item == absent) return pod_.missing + " does not exist";
    return objection.item == over_quota ? "a claim of its own " + quota_.message : explain(node).message;
  }

  [[nodiscard]] std::string lack(const Objection& objection) const override {
    if (objection.reason != Misfit::claim) return DeviceFilter::lack(objection);
    if (objection.item == absent) return pod_.missing + ", which does not exist";
    const std::scoped_lock lock(wording_);
    Lack& known = lacks_[objection.item];
    if (const Site site(*this, known.example); known.words.empty())
      known.words = question(site, false).lack(site.view, overlay_);
    return known.words;
  }

 private:
  static constexpr std::uint32_t absent = UINT32_MAX;  // These are items of objections; the others are in `lacks_`.
  static constexpr std::uint32_t over_quota = UINT32_MAX - 1;

  /// A node, and a bit for each of the pod's `resources` that a class serves there.
  struct Site {
    Site(const ClaimsFilter& filter, Rank rank)
        : view(view_of(*filter.pod_.inventory, *filter.nodes_->at(rank), spare)) {
      for (std::size_t at = 0; at < filter.pod_.resources.size(); ++at) {
        if (is_left_to_class(filter.pod_.resources[at].name, *filter.nodes_->at(rank), view, filter.slices_omitted_))
          resources |= 1U << at;
      }
    }
    NodeView spare{};
    const NodeView& view;
    std::uint32_t resources = 0;
  };
  /// The nodes that have one cause are worded by one of them.
  struct Lack {
    Rank example = 0;
    std::string words{};
  };

  Question& question(const Site& site, bool first_fit) const {
    std::unique_ptr<Question>& known = questions_[{site.resources, first_fit}];
    if (known) return *known;
    std::vector<AskedClaim> claims;
    claims.reserve(pod_.claims.size() + 1);
    for (const PodClaim& claim : pod_.claims) claims.push_back(claim.asked);
    ClaimSpec extended;
    for (std::size_t at = 0; at < pod_.resources.size(); ++at) {
      if (((site.resources >> at) & 1U) != 0)
        std::ranges::copy(pod_.resources[at].requests, std::back_inserter(extended.requests));
    }
    if (site.resources != 0)
      claims.push_back({"extended-resources", {}, std::make_shared<const ClaimSpec>(std::move(extended))});
    known = std::make_unique<Question>(*pod_.inventory, std::move(claims), SearchOptions{first_fit});
    return *known;
  }

  /// kube-scheduler takes the first fit, so that is what a pod would get, unless finding it takes too many steps.
  Question& choosing(const Site& site) const {
    Question& first = question(site, true);
    return first.rule(site.view, overlay_).result == Outcome::allocated ? first : question(site, false);
  }

  [[nodiscard]] Verdict explain(const KnownNode& node) const {
    const Site site(*this, rank_among(*nodes_, node.name));
    const std::scoped_lock lock(wording_);
    return question(site, false).explain(site.view, overlay_);
  }

  /// The devices of one more copy. It joins the shared claims, and its new ones are charged to the quotas.
  std::vector<Held> pick(const Site& site) {
    const auto is_first_user = [](const PodClaim& one) { return one.shared && !one.asked.allocation; };
    const std::vector<Json> allocations = std::ranges::any_of(pod_.claims, is_first_user)
                                              ? choosing(site).explain(site.view, overlay_).allocations
                                              : std::vector<Json>();
    std::vector<Held> results = choosing(site).pick(site.view, overlay_);
    add_charges(taken_->charged[subject_->pod.meta.ns]);
    for (std::size_t at = 0; at < pod_.claims.size(); ++at) {
      const PodClaim& claim = pod_.claims[at];
      if (!claim.shared) continue;
      Taken::SharedClaim& shared = taken_->shared[{subject_->pod.meta.ns, claim.asked.name}];
      ++shared.consumers;
      if (is_first_user(claim) && at < allocations.size())
        shared.allocation = read_allocation({allocations[at], {}}, false);
    }
    follow_scenario();
    return results;
  }

  void add_charges(QuotaAmounts& charge) const {
    for (const PodClaim& claim : pod_.claims) {
      if (claim.to_be_made && !claim.asked.allocation) add_quota_charge(*claim.asked.spec, charge);
    }
  }

  /// Brings the claims and the quota up to date with what the scenario's pods have taken.
  void follow_scenario() {
    const std::string& ns = subject_->pod.meta.ns;
    for (PodClaim& claim : pod_.claims) {
      std::size_t consumers = 1;
      if (const auto at = claim.shared ? taken_->shared.find({ns, claim.asked.name}) : taken_->shared.end();
          at != taken_->shared.end()) {
        consumers += at->second.consumers;
        if (at->second.allocation) claim.asked.allocation = at->second.allocation;
        questions_.clear();
      }
      if (claim.stored != nullptr) {
        const bool is_among = !subject_->is_copy && claim.stored->is_reserved_for(subject_->self());
        consumers += claim.stored->reserved_for.size() - (is_among ? 1 : 0);
      }
      const Claim unstored{.meta = {.ns = ns, .name = claim.asked.name}};
      if (claim.asked.obstacle.empty())
        claim.asked.obstacle = obstacle_to(claim.stored != nullptr ? *claim.stored : unstored, consumers);
    }
    QuotaAmounts charge;
    add_charges(charge);
    quota_ = {};
    for (const auto& [key, quota] : state_->quotas.in(ns)) {
      if (!subject_->scheduler_checks || !quota || !quota->scopes.empty()) continue;
      if (KnownQuota::Room room = quota->room_for(charge, taken_->charged[ns]); room.copies < quota_.copies)
        quota_ = std::move(room);
    }
  }

  /// A claim loses its devices with its last pod. Those that the pod itself holds are left as they are.
  void free_claims_of(const std::vector<Owner>& removed) {
    const Owner self = subject_->self();
    if (std::ranges::all_of(removed, [&](const Owner& pod) { return pod.is(self); })) return;
    std::set<Owner> freed;
    std::set<Inventory::PoolId> pools;
    for (const auto& entry : books_->claims()) {
      const Claim& claim = entry.second;
      const auto is_removed = [&](const Consumer& one) {
        return std::ranges::any_of(removed, [&](const Owner& pod) { return pod.ns() == claim.meta.ns && one.is(pod); });
      };
      if (!claim.allocation || claim.reserved_for.empty() || !std::ranges::all_of(claim.reserved_for, is_removed))
        continue;
      if (const auto own = std::ranges::find(pod_.claims, &claim, &PodClaim::stored); own != pod_.claims.end()) {
        if (claim.is_reserved_for(self)) continue;
        own->asked.allocation = nullptr;
      }
      freed.insert(entry.first);
      for (const Held& result : claim.allocation->results) {
        if (!result.admin) pools.emplace(result.driver, result.pool);
      }
    }
    for (const Inventory::PoolId& pool : pools) {
      overlay_.recount(pod_.inventory->pools().at(pool), [&](const Owner& claim) { return !freed.contains(claim); });
    }
  }

  /// An error on one node ends kube-scheduler's attempt on all, if it gets as far as that node and that device.
  void look_for_errors(const Scenario& scenario) {
    if (pod_.claims.empty()) return;
    const NodeWishes wishes = NodeWishes::read(subject_->root());
    const gpualloc::detail::NodeSelection selection{subject_->pod.node_selector, wishes.affinity};
    for (const Rank rank : scenario.open(std::nullopt)) {
      const Site site(*this, rank);
      if (!question(site, false).fails_on(site.view, overlay_) || !selection.selects(*nodes_->at(rank))) continue;
      error_elsewhere_ = doubt_that(
          {"claim-error", concat("kube-scheduler gives up on it if it tries node ", printable(site.view.name),
                                 ", where ", explain(*nodes_->at(rank)).message)});
      error_elsewhere_->cause = Objection::Cause::caveat;
      return;
    }
  }

  Objection::Cause remedy_for(Ruling ruling, const Site& site) {
    using enum detail::Cause;
    const bool may_be_use = ruling.cause >= in_use && ruling.cause <= together;
    if (may_be_use && ruling.crowded) {
      Overlay idle;
      for (std::size_t at = 0; at < site.view.reaches.size(); ++at) {
        const Pool* pool = site.view.reaches[at].pool;
        if (at == 0 || pool != site.view.reaches[at - 1].pool)
          idle.recount(*pool, [](const Owner& /*claim*/) { return false; });
      }
      ruling = question(site, false).rule(site.view, idle);
      if (ruling.result != Outcome::unfit) return Objection::Cause::held;
    }
    if (ruling.cause == selector || ruling.cause == elsewhere) return Objection::Cause::excluded;
    const bool is_hardware = ruling.cause != taint && (ruling.cause <= together || ruling.cause == too_many_devices);
    return is_hardware ? Objection::Cause::hardware : Objection::Cause::out_of_service;
  }

  /// `claim` is `namespace/name`.
  void add_consumers(std::string_view claim, std::set<Owner>& pods) const {
    const std::string_view ns = claim.substr(0, claim.find('/'));
    const std::string_view name = claim.substr(ns.size() + 1);
    const Claim* stored = std::max(ns.size(), name.size()) > 253 ? nullptr : books_->stored({ns, name});
    if (stored == nullptr) return;
    for (const Consumer& one : stored->reserved_for) {
      if (one.is_pod()) pods.emplace(ns, one.name, one.uid);
    }
  }

  PodClaims pod_;
  std::shared_ptr<const KnownNodes> nodes_;
  bool slices_omitted_;
  Overlay overlay_;
  KnownQuota::Room quota_;
  std::optional<Objection> doubt_;
  std::optional<Objection> unlisted_;
  std::optional<Objection> error_elsewhere_;
  std::map<std::tuple<detail::Cause, std::uint32_t, std::uint32_t>, std::size_t> kinds_;  // Positions in `lacks_`.

  // Valid only while it judges.
  const Books* books_;
  const ClusterState* state_;
  const Subject* subject_;
  Taken* taken_;

  mutable std::mutex wording_;  // Threads may share an answer, and a question learns as it goes.
  mutable std::map<std::pair<std::uint32_t, bool>, std::unique_ptr<Question>> questions_;
  mutable std::vector<Lack> lacks_;
};

}  // namespace gpualloc::dra::detail
