#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/matching.hpp>
#include <gpualloc/cluster/detail/backends/hami/unread.hpp>
#include <map>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// Raises what was not read of HAMi's registers, records and requests, where it bears on the pod.
class HamiDoubts final : public Filter {
 public:
  /// The scenario and the matching must outlive the judging.
  HamiDoubts(const Scenario& scenario, const Subject& subject, const Resources& requests, const HamiMatching& matching,
             const std::vector<Finding>& unread)
      : Filter(""), scenario_(&scenario), matching_(&matching) {
    const ClusterState& state = scenario.state();
    for (const auto& [resource, amount] : requests) {
      if (amount > 0 && is_extended(resource) && looks_like_accelerator(resource)) accelerators_.emplace_back(resource);
    }
    gets_no_device_ = subject.scheduler_checks && matching.workload().asks().empty() &&
                      std::ranges::any_of(unread, [&](const Finding& one) { return one.code == "uncounted"; });
    if (accelerators_.empty() && matching.workload().asks().empty()) return;
    reads_pods_ = state.pods.has_uncounted();
    for (const auto& [name, troubles] : state.hami.nodes.troubles()) troubles_[*state.pods.rank_of(name)] = &troubles;
    suspect_renaming(state.hami);
    suspect_old_iluvatar(state.hami);
    for (const Ask& ask : matching.workload().asks()) doubt_vendor(subject, *state.vendors().find(ask.policy.word()));
    if (const Finding* first = subject.scheduler_checks ? nullptr : only_unread(matching.workload(), unread)) {
      not_read_ = doubt_that({"unread", concat(first->message, "; kube-scheduler's checks count it instead")});
      not_read_->reason = Misfit::request_not_read;
    }
  }

  [[nodiscard]] bool asks_accelerators() const noexcept {
    return !accelerators_.empty() || !matching_->workload().asks().empty();
  }
  [[nodiscard]] bool has_work() const noexcept {
    return reads_pods_ || gets_no_device_ || not_read_ || !troubles_.empty() || !renamed_.empty() || old_iluvatar_ ||
           !of_vendors_.empty();
  }

  void check(const NodeInfo& node, Rank rank, Objections& found) override {
    if (gets_no_device_) found.push_back({Misfit::request_not_read, Cause::hardware});
    if (not_read_)
      found.push_back(offers_accelerator(node) ? *not_read_ : Objection{Misfit::request_not_read, Cause::hardware});
    for (const OfVendor& one : of_vendors_) {
      const bool has_devices = has_devices_of(one.vendor->word(), rank);
      const bool applies = one.where_plain ? !has_devices && offers(node, *one.vendor) : has_devices;
      if (applies) found.push_back(one.doubt);
    }
    for (const Renamed& one : renamed_) {
      if (has_devices_of(one.vendor->word(), rank) && !offers(node, *one.vendor) &&
          node.known().allocatable(one.resource) > 0) {
        found.push_back(one.doubt);
      }
    }
    if (old_iluvatar_ && node.known().allocatable("iluvatar.ai/vcuda-core") > 0) found.push_back(*old_iluvatar_);
    if (const auto at = troubles_.find(rank); at != troubles_.end()) check_troubles(*at->second, node, rank, found);
    if (reads_pods_ && node.has_uncounted()) check_pods(node, rank, found);
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& /*node*/) const override {
    return describe({.misfit = objection.reason}, nullptr);
  }

 private:
  /// A doubt about the nodes that have a vendor's devices, or `where_plain` about those that only count them.
  struct OfVendor {
    const Vendor* vendor;
    bool where_plain;
    Objection doubt;
  };
  struct Renamed {
    const Vendor* vendor;
    std::string resource;
    Objection doubt;
  };

  static bool offers(const NodeInfo& node, const Vendor& vendor) {
    return node.known().allocatable(vendor.description().count_resource) > 0;
  }
  [[nodiscard]] bool offers_accelerator(const NodeInfo& node) const {
    return std::ranges::any_of(accelerators_,
                               [&](const std::string& one) { return node.known().offer(one) != nullptr; });
  }
  [[nodiscard]] bool has_devices_of(std::string_view word, Rank rank) const {
    return lists_devices(scenario_->devices()[rank]->spec(), word);
  }

  /// A doubt that can only turn a "no" into a "yes".
  Objection hope_that(Note note, Excuse excuse) {
    Objection hope = doubt_that(std::move(note), excuse);
    hope.cause = Cause::caveat;
    hope.doubts_fit = false;
    return hope;
  }

  void doubt_vendor(const Subject& subject, const Vendor& vendor) {
    if (std::ranges::count(asked_, &vendor) > 0) return;
    asked_.push_back(&vendor);
    for (const Finding& one : vendor.unread(subject.pod))
      of_vendors_.push_back({&vendor, false, doubt_that({"unread", one.message}, Excuse::all)});

    const std::size_t registered = scenario_->state().hami.nodes.registered(vendor.word());
    const std::string resource = printable(vendor.description().count_resource);
    if (!subject.scheduler_checks && !subject.for_hami && registered < scenario_->size()) {
      const std::string why = " is a plain device plugin's on some nodes, and only kube-scheduler's checks count it";
      of_vendors_.push_back({&vendor, true, hope_that({"unread", resource + why}, Excuse::all)});
    } else if (subject.claimed && registered == 0) {
      const std::string_view flag = switch_for(vendor.description().count_resource);
      const std::string why = concat("no node has ", printable(vendor.description().register_key), ", so whether ",
                                     resource, " is HAMi's or a plain device plugin's depends on HAMi's flags",
                                     flag.empty() ? "" : concat("; if it runs without --", flag, ", give --no-", flag));
      of_vendors_.push_back({&vendor, true, hope_that({"unregistered", why}, Excuse::all)});
    }
  }

  /// A resource that no vendor reads may be a vendor's count under another name.
  void suspect_renaming(const Hami& backend) {
    for (const std::string& resource : accelerators_) {
      if (backend.vendors->reads(resource) || contains(resource, "/mig-") || resource.ends_with(".shared")) continue;
      for (const Vendor& vendor : backend.vendors->all()) {
        const std::string& count = vendor.description().count_resource;
        if (domain_of(count) != domain_of(resource) || backend.nodes.registered(vendor.word()) == 0) continue;
        const std::string why = concat("nodes with HAMi's register offer ", printable(resource), " and not ", count,
                                       "; give HAMi's ConfigMap with --config, or set resourceCountName in the `",
                                       section_for(count), "` section");
        renamed_.push_back({&vendor, resource, doubt_that({"renamed", why}, Excuse::all)});
      }
    }
  }

  /// The one dialect that the defaults lack. Its nodes have no register, and need not list its count.
  void suspect_old_iluvatar(const Hami& backend) {
    constexpr std::string_view count = "iluvatar.ai/vgpu";
    if (!backend.is_shown() || std::ranges::count(accelerators_, count) == 0 || backend.vendors->reads(count)) return;
    const std::string why = concat(count, " is of Iluvatar up to HAMi 2.7.0, which needs that release's configuration");
    old_iluvatar_ = doubt_that({"unread", why}, Excuse::all);
  }

  /// Whether the pod asks for an accelerator that the node offers and that no register here accounts for.
  [[nodiscard]] bool asks_unaccounted(const NodeInfo& node, Rank rank) const {
    return std::ranges::any_of(accelerators_, [&](const std::string& resource) {
      const auto accounts = [&](const Vendor* vendor) {
        return vendor->description().count_resource == resource && has_devices_of(vendor->word(), rank);
      };
      return node.known().offer(resource) != nullptr && std::ranges::none_of(asked_, accounts);
    });
  }

  void check_troubles(const std::vector<HamiNode::Trouble>& troubles, const NodeInfo& node, Rank rank,
                      Objections& found) {
    for (const auto& [vendor, cause, doubts_fit] : troubles) {
      if (vendor.empty() ? !asks_unaccounted(node, rank) : !asks_vendor(matching_->workload_on(rank), vendor)) continue;
      const Note note{cause.code, cause.message};
      found.push_back(doubts_fit ? doubt_that(note, Excuse::all) : hope_that(note, Excuse::all));
    }
  }

  void check_pods(const NodeInfo& node, Rank rank, Objections& found) {
    for (const Resident& resident : node.pods()) {
      for (const Uncounted& use : resident.pod->uncounted) {
        const auto who = [&] { return concat(pod_label(*resident.owner), " on ", node.known().title()); };
        const auto competes = [&] {
          return asks_vendor(matching_->workload_on(rank), use.what) && has_devices_of(use.what, rank);
        };
        if (use.kind == Uncounted::Kind::no_record && competes()) {
          found.push_back(
              doubt_that({"unrecorded", who() + " has no record of its devices, so its use is not counted"}));
        } else if (use.kind == Uncounted::Kind::unreadable_record && competes()) {
          found.push_back(
              hope_that({"unreadable", concat("the record of ", who(), " could not be read")}, Excuse::use));
        } else if (use.kind == Uncounted::Kind::unread_record && asks_unaccounted(node, rank)) {
          const std::string why = concat(who(), " has the record ", printable(use.what),
                                         ", which no enabled vendor reads", origin_of_record(use.what));
          found.push_back(doubt_that({"unread", why}, Excuse::all));
        }
      }
    }
  }

  const Scenario* scenario_;
  const HamiMatching* matching_;
  std::vector<std::string> accelerators_;  // The resources of the pod that look like some.
  std::vector<const Vendor*> asked_;
  std::vector<OfVendor> of_vendors_;
  std::vector<Renamed> renamed_;
  std::map<Rank, const std::vector<HamiNode::Trouble>*> troubles_;
  std::optional<Objection> old_iluvatar_;
  std::optional<Objection> not_read_;  // Set if the pod asks only for what no vendor reads, and nothing counts that.
  bool gets_no_device_ = false;        // It names a vendor's memory or cores, and not its count.
  bool reads_pods_ = false;
};

}  // namespace gpualloc::detail
