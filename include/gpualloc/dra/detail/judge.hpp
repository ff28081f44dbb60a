#pragma once

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <gpualloc/dra/detail/posing.hpp>
#include <gpualloc/dra/detail/search/search.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::dra::detail {

/// One device for one ask.
struct Choice {
  const Ask* ask;
  const Reach* reach;
  std::size_t position;

  [[nodiscard]] const Device& device() const { return reach->layout->devices[position]; }
};

/// Rules on a pod's claims, node by node. Counting comes first, and settles most nodes; nodes that offer the same
/// share one search.
class Judge {
 public:
  Judge(const Inventory& inventory, std::vector<AskedClaim> claims, const SearchOptions& options)
      : asks_{std::move(claims)}, options_(options) {
    for (std::size_t claim = 0; claim < asks_.claims.size(); ++claim) add_claim(inventory, claim);
    tallies_.resize(asks_.all.size());
  }

  [[nodiscard]] const Asks& asks() const noexcept { return asks_; }
  [[nodiscard]] const SearchOptions& options() const noexcept { return options_; }
  /// Why no node need be looked at, if so.
  [[nodiscard]] const std::string& objection() const noexcept { return objection_; }

  Ruling rule(const NodeView& node, const Overlay& overlay) {
    if (!objection_.empty()) return for_every_node_;
    count(node, overlay);
    if (const auto error = error_before_search(node)) return *error;
    const auto short_request = rule_by_counts();
    if (!short_request && counts_decide_) {
      const Tally& only = tallies_[0];
      return {.result = Outcome::allocated, .score = asks_.all[0].preference + fullness(only.selected, only.available)};
    }
    Ruling ruling = short_request ? *short_request : recall_or_search(node, overlay);
    return ruling.result == Outcome::unfit ? qualified(ruling, node) : ruling;
  }

  /// False if `rule` is sure not to find an error that is particular to the node. It is much quicker.
  bool may_fail(const NodeView& node) {
    if (!objection_.empty()) return false;
    return std::ranges::any_of(asks_.all, [&](const Ask& ask) {
      const auto fails = [&](const Reach& reach) { return (ask.selection->offer(reach).failed & reach.devices).any(); };
      return ask.alternative->all || std::ranges::any_of(node.reaches, fails);
    });
  }

  /// By request, and then in Kubernetes' order. Requires the node that was last ruled on, and allocated.
  std::vector<Choice> choose(const NodeView& node, const Overlay& overlay) {
    const search::Problem problem = Poser(asks_, node, overlay).pose(tallies_, !options_.first_fit);
    search::Search careful(problem, options_.budget);
    if (options_.first_fit ? careful.find_first() : careful.find_preferred())
      return choices(node, problem, careful.picks());
    // Choosing took too many steps. The ruling has shown that this search succeeds.
    const search::Problem plain = Poser(asks_, node, overlay).pose(tallies_, false);
    search::Search any(plain, INT64_MAX);
    any.find_any();
    return choices(node, plain, any.picks());
  }

  /// A kind of resource of which the requests together need more than there is. Like the next, it requires the node
  /// that was last ruled on.
  std::optional<search::Resource> shortage(const NodeView& node, const Overlay& overlay) {
    const search::Problem problem = Poser(asks_, node, overlay).pose(tallies_, false);
    return search::Search(problem, options_.budget).shortage(problem.wants);
  }

  bool fits_without(std::vector<bool> constraints, const NodeView& node, const Overlay& overlay) {
    const search::Problem problem = Poser(asks_, node, overlay, std::move(constraints)).pose(tallies_, false);
    return search::Search(problem, options_.budget).find_any();
  }

 private:
  using Signature = std::vector<std::uint64_t>;
  static constexpr std::size_t most_signed_slices = 64;  // A pool that spans a cluster is like no other.
  static constexpr std::uint64_t partitions_mark = std::uint64_t{1} << 63U;

  void object(Outcome result, Cause cause, std::string sentence) {
    if (!objection_.empty() && (result != Outcome::error || for_every_node_.result == Outcome::error)) return;
    for_every_node_ = about(asks_.all.size(), result, cause);
    objection_ = std::move(sentence);
  }

  void add_claim(const Inventory& inventory, std::size_t claim) {
    const ClaimSpec& spec = *asks_.claims[claim].spec;
    if (!spec.unread.empty()) return object(Outcome::undecided, Cause::unsupported, spec.unread);
    const std::size_t first_constraint = asks_.constraints.size();
    for (const Constraint& constraint : spec.constraints) asks_.constraints.push_back(&constraint);
    const bool admin = std::ranges::any_of(spec.requests, [](const Request& one) { return one.alternatives[0].admin; });
    for (const Request& request : spec.requests) {
      int preference = most_alternatives;
      for (const Alternative& alternative : request.alternatives) {
        Ask ask{&alternative, nullptr, claim, asks_.requests, {}, request.prioritized ? preference-- : 0, admin};
        ask.selection = selection_for(inventory, ask);
        for (std::size_t at = first_constraint; at < asks_.constraints.size(); ++at) {
          if (alternative.is_among(asks_.constraints[at]->requests)) ask.constraints.push_back(at);
        }
        asks_.all.push_back(std::move(ask));
      }
      ++asks_.requests;
    }
  }

  Selection* selection_for(const Inventory& inventory, const Ask& ask) {
    const Criteria& criteria = ask.criteria();
    const auto found = inventory.classes().find(criteria.class_name);
    if (found == inventory.classes().end()) {
      object(Outcome::error, Cause::missing_class,
             concat("request ", printable(asks_.name_of(ask)), " names the DeviceClass ", quote(criteria.class_name),
                    ", which does not exist"));
      return nullptr;
    }
    if (!found->second.unread.empty()) object(Outcome::undecided, Cause::unsupported, found->second.unread);
    const auto same = std::ranges::find(asks_.selections, criteria, &Selection::criteria);
    return same != asks_.selections.end() ? &*same : &asks_.selections.emplace_back(criteria, found->second);
  }

  /// Fills the tallies, and the signature, which is all that a search depends on unless `exact_signature_` is false.
  void count(const NodeView& node, const Overlay& overlay) {
    std::ranges::fill(tallies_, Tally{});
    signature_.clear();
    exact_signature_ = !options_.first_fit;
    counts_decide_ = tallies_.size() == 1 && asks_.constraints.empty();
    crowded_ = false;
    const Pool* signed_pool = nullptr;
    for (const Reach& reach : node.reaches) {
      const Usage& usage = overlay.usage_of(*reach.pool);
      const Usage::OfSlice& used = usage.slices[reach.slice];
      for (std::size_t at = 0; at < tallies_.size(); ++at) {
        const Ask& ask = asks_.all[at];
        const Offer& offer = ask.selection->offer(reach);
        Tally& tally = tallies_[at];
        const DeviceSet selected = offer.selected & reach.devices;
        tally.failed |= (offer.failed & reach.devices).any();
        tally.unknown |= (offer.unknown & reach.devices).any() || (reach.unread && selected.any());
        if (!selected.any() || reach.unread) continue;
        const DeviceSet untainted = selected - offer.tainted;
        const DeviceSet available = ask.alternative->admin ? untainted : untainted - used.whole;
        tally.selected += selected.size();
        tally.untainted += untainted.size();
        tally.available += available.size();
        crowded_ |= (selected & (used.whole | used.shared)).any();
        exact_signature_ &= !(selected & reach.layout->shareable).any() &&
                            (usage.slices.size() <= most_signed_slices || !(selected & reach.layout->consuming).any());
        counts_decide_ &= !(selected & (reach.layout->shareable | reach.layout->consuming)).any();
        if (!exact_signature_) continue;
        sign(at, node, reach, selected, available);
        if (!(selected & reach.layout->consuming).any()) continue;
        signature_.push_back(partitions_mark | reach.slice);
        if (std::exchange(signed_pool, reach.pool) != reach.pool) sign_counters(*reach.pool, usage);
      }
    }
    for (std::size_t at = 0; at < tallies_.size(); ++at) {
      const Alternative& alternative = *asks_.all[at].alternative;
      tallies_[at].wanted = alternative.all ? std::max<std::int64_t>(tallies_[at].selected, 1) : alternative.count;
      exact_signature_ &= !tallies_[at].unknown;
    }
  }

  /// What is left of a pool's counters follows from how it is built and which devices are in use.
  void sign_counters(const Pool& pool, const Usage& usage) {
    signature_.push_back(partitions_mark | reinterpret_cast<std::uintptr_t>(pool.build.get()));
    for (const Usage::OfSlice& slice : usage.slices) {
      signature_.push_back((slice.whole | slice.shared).low());
      signature_.push_back((slice.whole | slice.shared).high());
    }
  }

  void sign(std::size_t ask, const NodeView& node, const Reach& reach, DeviceSet selected, DeviceSet available) {
    const auto slice = static_cast<std::uint64_t>(&reach - node.reaches.data());
    signature_.push_back((ask << 40U) | (slice << 8U) | static_cast<std::uint64_t>(selected.size()));
    signature_.push_back(available.low());
    signature_.push_back(available.high());
    for (const std::size_t constraint : asks_.all[ask].constraints) {
      const QualifiedName& name = asks_.constraints[constraint]->attribute;
      const auto column = reach.layout->column_of(name.domain, name.id);
      signature_.push_back(column ? reinterpret_cast<std::uintptr_t>(reach.columns[*column].get()) : 0);
    }
  }

  [[nodiscard]] std::optional<Ruling> error_before_search(const NodeView& node) const {
    std::int64_t in_claim = 0;
    std::int64_t in_request = INT64_MAX;
    for (std::uint32_t at = 0; at < tallies_.size(); ++at) {
      const Ask& ask = asks_.all[at];
      const Tally& tally = tallies_[at];
      if (ask.alternative->all) {
        if (node.incomplete != nullptr || node.invalid != nullptr)
          return about(at, Outcome::error, Cause::all_with_broken_pool);
        if (tally.failed) return about(at, Outcome::error, Cause::selector);
        if (tally.unknown || node.malformed != nullptr) return about(at, Outcome::undecided, Cause::unsupported);
      }
      in_request = std::min(in_request, ask.alternative->all ? tally.selected : tally.wanted);
      if (!ends_request(at)) continue;
      in_claim += std::exchange(in_request, INT64_MAX);
      if (in_claim > static_cast<std::int64_t>(most_results)) return about(at, Outcome::error, Cause::too_many_devices);
      if (at + 1 < tallies_.size() && asks_.all[at + 1].claim != ask.claim) in_claim = 0;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool ends_request(std::size_t ask) const {
    return ask + 1 == asks_.all.size() || asks_.all[ask + 1].request != asks_.all[ask].request;
  }

  [[nodiscard]] Ruling about(std::size_t ask, Outcome result, Cause cause) const {
    const Tally tally = ask < tallies_.size() ? tallies_[ask] : Tally{};
    return {result, cause, crowded_, static_cast<std::uint32_t>(ask), 0, tally.wanted, tally.available};
  }

  static Cause cause_of_shortfall(const Tally& tally) {
    if (tally.selected < tally.wanted) return tally.selected == 0 ? Cause::no_device : Cause::too_few;
    if (tally.untainted < tally.wanted) return Cause::taint;
    switch (tally.obstacle) {
      case Obstacle::capacity: return Cause::capacity;
      case Obstacle::counter: return Cause::counter;
      case Obstacle::constraint: return Cause::constraint;
      default: return Cause::in_use;
    }
  }

  /// Finds a request for which no alternative has enough devices, and blames the alternative that came closest.
  [[nodiscard]] std::optional<Ruling> rule_by_counts() const {
    std::optional<Ruling> closest;
    bool served = false;
    for (std::size_t at = 0; at < tallies_.size(); ++at) {
      served |= tallies_[at].enough();
      if (!served) {
        const Cause cause = cause_of_shortfall(tallies_[at]);
        if (!closest || cause > closest->cause) closest = about(at, Outcome::unfit, cause);
      }
      if (!ends_request(at)) continue;
      if (!std::exchange(served, false)) return closest;
      closest.reset();
    }
    return std::nullopt;
  }

  Ruling recall_or_search(const NodeView& node, const Overlay& overlay) {
    if (!exact_signature_) return search_on(node, overlay);
    auto known = known_.find(signature_);
    if (known == known_.end()) known = known_.emplace(signature_, search_on(node, overlay)).first;
    Ruling ruling = known->second;
    ruling.crowded |= crowded_;
    return ruling;
  }

  Ruling search_on(const NodeView& node, const Overlay& overlay) {
    interruption_point();
    const search::Problem problem = Poser(asks_, node, overlay).pose(tallies_, false);
    for (const Tally& tally : tallies_) crowded_ |= tally.obstacle == Obstacle::counter;
    if (const auto short_request = rule_by_counts()) return *short_request;
    search::Search search(problem, options_.budget);
    if (options_.first_fit ? search.find_first() : search.find_any()) {
      return {.result = Outcome::allocated, .score = score_of(problem, search.picks())};
    }
    if (search.gave_up()) return about(0, Outcome::undecided, Cause::budget);
    const std::size_t constraints = asks_.constraints.size();
    const bool constrained = constraints > 0 && fits_without(std::vector(constraints, true), node, overlay);
    return about(0, Outcome::unfit, constrained ? Cause::constraint : Cause::together);
  }

  [[nodiscard]] double score_of(const search::Problem& problem, const std::vector<search::Pick>& picks) const {
    std::vector<bool> used(tallies_.size());
    for (const search::Pick& pick : picks) used[problem.candidates[pick.candidate].alternative] = true;
    int preference = 0;
    std::int64_t selected = 0;
    std::int64_t available = 0;
    for (std::size_t at = 0; at < used.size(); ++at) {
      if (!used[at]) continue;
      preference += asks_.all[at].preference;
      selected += tallies_[at].selected;
      available += tallies_[at].available;
    }
    return preference + fullness(selected, available);
  }

  static double fullness(std::int64_t selected, std::int64_t available) noexcept {
    return selected == 0 ? 0 : static_cast<double>(selected - available) / static_cast<double>(selected);
  }

  /// What a lack of devices means where something could not be read, or is wrong.
  [[nodiscard]] Ruling qualified(const Ruling& unfit, const NodeView& node) const {
    if (node.malformed != nullptr) return about(unfit.ask, Outcome::undecided, Cause::unsupported);
    const bool one_request_is_short = rule_by_counts().has_value();
    for (std::size_t at = 0; at < tallies_.size(); ++at) {
      const bool matters = !one_request_is_short || asks_.all[at].request == asks_.all[unfit.ask].request;
      if (tallies_[at].unknown && matters) return about(at, Outcome::undecided, Cause::unsupported);
    }
    for (std::size_t at = 0; at < tallies_.size(); ++at) {
      if (tallies_[at].failed) return about(at, Outcome::error, Cause::selector);
    }
    if (node.invalid != nullptr) return about(unfit.ask, Outcome::invalid_pool, Cause::invalid_pool);
    const bool lacks_devices = unfit.cause == Cause::no_device || unfit.cause == Cause::too_few;
    return node.incomplete != nullptr && lacks_devices ? about(unfit.ask, Outcome::unfit, Cause::incomplete_pool)
                                                       : unfit;
  }

  [[nodiscard]] std::vector<Choice> choices(const NodeView& node, const search::Problem& problem,
                                            const std::vector<search::Pick>& picks) const {
    std::vector<bool> picked(problem.candidates.size());
    for (const search::Pick& pick : picks) picked[pick.candidate] = true;
    std::vector<Choice> chosen;
    for (search::Id id = 0; id < picked.size(); ++id) {
      if (!picked[id]) continue;
      const search::UsableDevice& device = problem.device_of(id);
      chosen.push_back({&asks_.all[problem.candidates[id].alternative], &node.reaches[device.reach], device.position});
    }
    return chosen;
  }

  Asks asks_;
  SearchOptions options_;
  std::string objection_;
  Ruling for_every_node_;
  std::unordered_map<Signature, Ruling, boost::hash<Signature>> known_;

  // Of the node last ruled on.
  std::vector<Tally> tallies_;  // One for each ask.
  Signature signature_;
  bool exact_signature_ = false;
  bool counts_decide_ = false;  // One request with no constraint wants whole devices that share nothing.
  bool crowded_ = false;
};

}  // namespace gpualloc::dra::detail
