#pragma once

#include <algorithm>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/ledger.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/placement/detail/allocations.hpp>
#include <gpualloc/placement/detail/name_ranks.hpp>
#include <gpualloc/placement/detail/prefetch.hpp>
#include <gpualloc/placement/detail/selection.hpp>
#include <gpualloc/placement/explanation.hpp>
#include <gpualloc/placement/group_member.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc {

/// The names of the nodes to choose among; without it, all. A name that is not listed is passed over.
using Candidates = std::optional<std::span<const std::string>>;

/// An allocation and its holder.
struct DeviceHolding {
  Owner owner;
  Allocation allocation;
  Stage stage;

  friend bool operator==(const DeviceHolding&, const DeviceHolding&) = default;
};

class Fleet;

namespace detail {
class ClusterFleet;
inline bool amend(Fleet& fleet, const Owner& owner, Allocation allocation);
}  // namespace detail

/// Nodes, their devices and who holds what of them, in the caller's own units and with no JSON.
/// Usage is kept up to date as it changes, and `place` judges only the few nodes that an index leaves.
/// Nodes and holdings may be given in any order. A refused call changes nothing. Not thread-safe.
class Fleet {
 public:
  /// Adds a node or replaces its description. What is held on it stays held.
  /// @throws Error if it is malformed.
  void set_node(NodeSpec spec) { books_.set_node(std::move(spec)); }

  /// What is held on it still counts against quota until it is released. False if it was not listed.
  bool remove_node(std::string_view name) { return books_.remove_node(name); }

  /// `Quota{}` lifts the limits. @throws Error if a limit is negative.
  void set_quota(std::string_view ns, std::string_view vendor, const Quota& quota) {
    for (const auto& limit : {quota.memory, quota.cores}) {
      if (limit && *limit < 0)
        throw Error({detail::concat("namespace ", ns), "quota"}, detail::concat(*limit, " is negative"));
    }
    books_.set_quota(ns, vendor, quota);
  }

  /// Chooses nodes and devices by `strategy` from now on.
  template <Strategy S>
  void set_strategy(S strategy) {
    strategy_ = std::make_unique<detail::StrategyOf<S>>(std::move(strategy));
    cache_ = {};
  }

  /// Goes back to HAMi's policies, as each workload's preferences name them.
  void reset_strategy() noexcept {
    strategy_.reset();
    cache_.outdate();
  }

  /// Reserves the best node and devices until `deadline`: the first of `explain(...).best()`.
  /// An owner that is placed again first gives up what it held, and has it back if this is refused. What a stored
  /// object showed also comes back if the new reservation is cancelled or expires.
  /// Refused: `no_fit`; `already_bound` if the owner is running.
  Result<Allocation> place(const Owner& owner, const Workload& workload, Time deadline = never, Candidates among = {}) {
    Attempt attempt(*this);
    if (auto refusal = attempt.set_aside(owner)) return *std::move(refusal);
    Result<Allocation> placed = attempt.reserve(owner, workload, deadline, among);
    if (placed) attempt.commit();
    return placed;
  }

  /// Places all the members or none, and returns their allocations in the order given. They are placed one by one,
  /// the largest first, with no backtracking. @throws Error if an owner is there twice.
  Result<std::vector<Allocation>> place_group(std::span<const GroupMember> members, Time deadline = never,
                                              Candidates among = {}) {
    Attempt attempt(*this);
    const std::vector<std::size_t> order = detail::largest_first(members);
    for (const std::size_t at : order) {
      if (auto refusal = attempt.set_aside(members[at].owner)) return *std::move(refusal);
    }
    std::vector<Allocation> all(members.size());
    for (const std::size_t at : order) {
      Result<Allocation> placed = attempt.reserve(members[at].owner, members[at].workload, deadline, among);
      if (!placed) return placed.refusal();
      all[at] = *std::move(placed);
    }
    attempt.commit();
    return all;
  }

  /// Gives the owner's reservation a new deadline. False if it has none.
  bool renew(const Owner& owner, Time deadline) {
    Holding* reserved = ledger_.find(owner, detail::at_stage(Stage::reserved));
    if (reserved != nullptr) ledger_.renew(*reserved, owner, deadline);
    return reserved != nullptr;
  }

  /// Ties a reservation that was made under the owner's name, before it had a UID, to that UID.
  void identify(const Owner& owner) {
    if (Holding* reserved = ledger_.find(owner, detail::at_stage(Stage::reserved))) ledger_.adopt_uid(*reserved, owner);
  }

  /// Whether the owner has a reservation under its very UID, and not only under its name.
  [[nodiscard]] bool is_identified(const Owner& owner) const {
    const Holding* reserved = ledger_.find(owner, detail::at_stage(Stage::reserved));
    return reserved != nullptr && (owner.uid().empty() || reserved->first == owner);
  }

  /// Judges every candidate, as if the owner held nothing. It changes nothing.
  [[nodiscard]] Explanation explain(const Owner& owner, const Workload& workload, Candidates among = {}) const {
    const std::vector<const Holding*> own = ledger_.of(owner);
    detail::Scratch scratch;
    const auto headroom_of = [&](std::string_view word) { return headroom(owner.ns(), word, own); };
    const detail::Judge judge(workload, scratch, headroom_of);
    const bool lowest_wins = strategy_ == nullptr && workload.preferences.spread_nodes;
    const std::vector<const NodeState*> chosen = among ? nodes(*among) : std::vector<const NodeState*>();
    Explanation all;
    const Nodes judged = among ? Nodes(chosen) : nodes();
    detail::ExplanationAccess::begin(all, books_.specs(), judged.size(), lowest_wins);
    const auto add = [&](const NodeState& node) {
      detail::ExplanationAccess::add(all, node, detail::assess(strategy_.get(), judge, node), scratch);
    };
    for (std::size_t at = 0; at < judged.size(); ++at) {
      detail::prefetch_ahead(judged, at);
      const NodeState* node = judged[at];
      const auto is_here = [&](const Holding* holding) { return holding->second.value.node == node; };
      if (std::none_of(own.begin(), own.end(), is_here)) {
        add(*node);
      } else {
        add(detail::Books::without(static_cast<const detail::FleetNode&>(*node), std::span(&owner, 1)));
      }
    }
    return all;
  }

  /// Marks the owner's reservation as running, so that it no longer expires.
  /// Refused: `not_held`, if it was released or has expired.
  Result<> confirm(const Owner& owner) {
    Holding* reserved = ledger_.find(owner, detail::at_stage(Stage::reserved));
    if (reserved != nullptr) {
      end(owner, detail::at_stage(Stage::confirmed));
      reserved->second.value.running = true;
    }
    if (ledger_.confirm(owner)) return {};
    return Refusal{Reason::not_held, detail::pod_label(owner) + ": holds no device to confirm"};
  }

  /// Records what a stored object shows, even if that over-commits a device, in place of what it showed before.
  /// An owner that is not yet `running` may be placed again, and keeps a reservation that differs from this.
  /// @throws Error if the allocation is malformed.
  void restore(const Owner& owner, Allocation allocation, bool running = true) {
    detail::require_well_formed(owner, allocation);
    const Holding* reserved = ledger_.find(owner, detail::at_stage(Stage::reserved));
    if (reserved != nullptr && detail::ends_reservation(reserved->second.value, allocation, running)) {
      end(owner, detail::at_stage(Stage::reserved));
      reserved = nullptr;
    }
    Holding* stored = ledger_.find(owner, detail::at_stage(Stage::confirmed));
    const detail::Booking* before = stored == nullptr ? nullptr : &stored->second.value;
    const bool placed_again = reserved != nullptr && !running && before != nullptr && !before->charged;
    const bool given_up = placed_again && detail::same_grants(before->allocation, allocation);
    if (before != nullptr && before->allocation == allocation) {
      ledger_.confirm(*stored, owner);
    } else {
      end(owner, detail::at_stage(Stage::confirmed));
      stored = &ledger_.restore(owner, {std::move(allocation)});
      books_.enter(*stored);
    }
    stored->second.value.running = running;
    books_.set_charged(stored->second.value, !given_up);
  }

  /// Frees all that the owner holds. False if that was nothing.
  bool release(const Owner& owner) { return end(owner, detail::any_holding) && note_end(owner, true); }

  /// Frees what `restore` or `confirm` recorded, and leaves a reservation. False if there was none.
  bool release_confirmed(const Owner& owner) {
    return end(owner, detail::at_stage(Stage::confirmed)) && note_end(owner, true);
  }

  /// Frees the owner's reservation, and leaves what is confirmed. False if it had none.
  bool cancel(const Owner& owner) {
    bool stored = false;
    const auto reserved = [&](const auto& terms) {
      stored = stored || terms.stage() == Stage::confirmed;
      return terms.stage() == Stage::reserved;
    };
    if (!end(owner, reserved)) return false;
    if (stored) resume(owner);
    return note_end(owner, false);
  }

  /// Frees the reservations that are due, and returns their owners.
  std::vector<Owner> expire(Time now) {
    std::vector<Owner> owners = ledger_.expire(now, [&](Holding& holding) { books_.leave(holding); });
    for (const Owner& owner : owners) {
      resume(owner);
      note_end(owner, false);
    }
    return owners;
  }

  /// The listed nodes, by name; one of them, or null; or those with the given names. Valid until the next change.
  [[nodiscard]] Nodes nodes() const noexcept { return books_.listed(); }
  [[nodiscard]] const NodeState* node(std::string_view name) const { return books_.find(name); }
  [[nodiscard]] std::vector<const NodeState*> nodes(std::span<const std::string> names) const {
    std::vector<const NodeState*> found;
    for (const std::string& name : names) {
      if (const NodeState* one = node(name)) found.push_back(one);
    }
    std::sort(found.begin(), found.end(), [](const NodeState* a, const NodeState* b) { return a->name() < b->name(); });
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  /// What the owner holds at that stage, or null. Valid until the next change.
  [[nodiscard]] const Allocation* allocation(const Owner& owner, Stage stage) const {
    const Holding* holding = ledger_.find(owner, detail::at_stage(stage));
    return holding == nullptr ? nullptr : &holding->second.value.allocation;
  }

  /// The holdings that count, by owner: all, or those on one node.
  [[nodiscard]] std::vector<DeviceHolding> holdings() const {
    std::vector<const Holding*> all;
    all.reserve(ledger_.size());
    for (const Holding& holding : ledger_) all.push_back(&holding);
    return describe(std::move(all));
  }
  [[nodiscard]] std::vector<DeviceHolding> holdings(std::string_view node) const {
    const auto at = books_.nodes().find(node);
    if (at == books_.nodes().end()) return {};
    return describe({at->second.holdings.begin(), at->second.holdings.end()});
  }

  /// A namespace's limits with one vendor, and its use, leaving out that of `except`.
  [[nodiscard]] Quota quota(std::string_view ns, std::string_view vendor) const {
    const auto* account = books_.account(ns, vendor);
    return account == nullptr ? Quota{} : account->quota;
  }
  [[nodiscard]] Amounts used(std::string_view ns, std::string_view vendor, const Owner* except = nullptr) const {
    return used(books_.account(ns, vendor), except == nullptr ? std::vector<const Holding*>() : ledger_.of(*except));
  }

  /// A `stale` finding for each grant on a device that its node does not list, sorted.
  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> found;
    for (const auto& [name, node] : books_.nodes()) {
      if (node.sound.lists_all_held) continue;
      const std::size_t before = found.size();
      for (const Holding* holding : node.holdings) detail::find_stale(*holding, found);
      node.sound.lists_all_held = found.size() == before;
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  friend detail::ClusterFleet;  // The one subclass, which keeps a record of each pod with its holding.
  friend bool detail::amend(Fleet& fleet, const Owner& owner, Allocation allocation);
  using Holding = detail::FleetHolding;

  /// New reservations, made while their owners' earlier holdings are not counted. Unless it is committed, it puts
  /// everything back as it was.
  class Attempt {
   public:
    explicit Attempt(Fleet& fleet) : fleet_(&fleet) {}
    Attempt(const Attempt&) = delete;
    Attempt& operator=(const Attempt&) = delete;
    ~Attempt() {
      for (Holding* holding : made_) end(*holding);
      for (Holding* holding : aside_) fleet_->books_.set_charged(holding->second.value, true);
    }

    std::optional<Refusal> set_aside(const Owner& owner) {
      for (Holding* holding : fleet_->ledger_.of(owner)) {
        detail::Booking& booking = holding->second.value;
        if (booking.running) {
          return Refusal{Reason::already_bound, detail::concat(detail::pod_label(owner), ": is already on node ",
                                                               detail::printable(booking.allocation.node))};
        }
        if (booking.charged) aside_.push_back(holding);
        fleet_->books_.set_charged(booking, false);
      }
      return std::nullopt;
    }

    Result<Allocation> reserve(const Owner& owner, const Workload& workload, Time deadline, Candidates among) {
      const auto headroom_of = [&](std::string_view word) { return fleet_->headroom(owner.ns(), word, {}); };
      return reserve(owner, detail::Judge(workload, fleet_->scratch_, headroom_of), deadline, among, nullptr);
    }

    Result<Allocation> reserve(const Owner& owner, const detail::Judge& judge, Time deadline, Candidates among,
                               const detail::NodeTest* test) {
      Fleet& fleet = *fleet_;
      const Workload& workload = judge.workload();
      const std::vector<std::uint32_t>* ranks = among ? &fleet.names_.of(*among, fleet.books_) : nullptr;
      detail::Selection selection(fleet.books_, judge, fleet.strategy_.get(), ranks, test);
      detail::FleetNode* node = selection.run(fleet.cache_);
      Result<Allocation> outcome =
          node == nullptr ? Result<Allocation>(selection.refusal(owner)) : book(owner, workload, deadline, *node);
      if (aside_.empty()) fleet.note_offer(owner, workload);  // A pod that is placed again is no new arrival.
      return outcome;
    }

    /// The reservation that was made last.
    [[nodiscard]] detail::Booking& newest() const noexcept { return made_.back()->second.value; }

    void commit() {
      for (Holding* holding : aside_) {
        if (holding->second.stage() == Stage::reserved) end(*holding);
      }
      made_.clear();
      aside_.clear();
    }

   private:
    Allocation book(const Owner& owner, const Workload& workload, Time deadline, detail::FleetNode& node) {
      Allocation allocation{node.name(), detail::grants_of(node.spec(), fleet_->scratch_.picks), workload.host};
      Holding& holding = fleet_->ledger_.reserve(owner, {allocation}, deadline);
      fleet_->books_.enter(holding, &node);
      fleet_->books_.set_charged(holding.second.value, true);
      made_.push_back(&holding);
      return allocation;
    }

    void end(const Holding& holding) {
      fleet_->end(Owner(holding.first), [&](const auto& terms) { return &terms == &holding.second; });
    }

    Fleet* fleet_;
    boost::container::small_vector<Holding*, 2> aside_;
    boost::container::small_vector<Holding*, 2> made_;
  };

  template <class Chosen>
  bool end(const Owner& owner, Chosen chosen) {
    return ledger_.release(owner, chosen, [&](Holding& holding) { books_.leave(holding); }) > 0;
  }

  void resume(const Owner& owner) {
    for (Holding* holding : ledger_.of(owner)) books_.set_charged(holding->second.value, true);
  }

  void note_offer(const Owner& owner, const Workload& workload) {
    if (strategy_ != nullptr && strategy_->offered(owner, workload, nodes())) cache_.outdate();
  }

  /// One of the owner's holdings has ended, and if that was the last it has departed. Returns true, to pass on.
  bool note_end(const Owner& owner, bool for_good) {
    const bool tell = strategy_ != nullptr && ledger_.find(owner, detail::any_holding) == nullptr;
    if (tell && strategy_->departed(owner, for_good)) cache_.outdate();
    return true;
  }

  static Amounts used(const detail::Tenant::Account* account, const std::vector<const Holding*>& except) noexcept {
    if (account == nullptr) return {};
    Amounts sum = account->used;
    for (const Holding* holding : except) {
      const detail::Booking& booking = holding->second.value;
      for (const detail::Charge& one : booking.charges) {
        if (booking.charged && booking.allocation.grants[one.grant].vendor == account->vendor) sum -= one.amounts;
      }
    }
    return sum;
  }

  [[nodiscard]] detail::Headroom headroom(std::string_view ns, std::string_view vendor,
                                          const std::vector<const Holding*>& except) const {
    const auto* account = books_.account(ns, vendor);
    return account == nullptr ? detail::Headroom{} : detail::Headroom::of(account->quota, used(account, except));
  }

  static std::vector<DeviceHolding> describe(std::vector<const Holding*> holdings) {
    std::sort(holdings.begin(), holdings.end(), [](const Holding* a, const Holding* b) {
      return a->first != b->first ? a->first < b->first : a->second.stage() < b->second.stage();
    });
    std::vector<DeviceHolding> all;
    for (const Holding* holding : holdings) {
      if (holding->second.value.charged)
        all.push_back({holding->first, holding->second.value.allocation, holding->second.stage()});
    }
    return all;
  }

  detail::Books books_;
  detail::NameRanks names_;
  detail::Ledger<detail::Booking> ledger_;
  std::unique_ptr<detail::AnyStrategy> strategy_;
  detail::ScoreCache cache_;
  detail::Scratch scratch_;
};

namespace detail {

/// Replaces what the owner's reservation holds, even if that over-commits a device, and keeps its deadline.
/// False if it has none. @throws Error if the allocation is malformed.
inline bool amend(Fleet& fleet, const Owner& owner, Allocation allocation) {
  require_well_formed(owner, allocation);
  FleetHolding* reserved = fleet.ledger_.find(owner, at_stage(Stage::reserved));
  if (reserved == nullptr) return false;
  fleet.books_.leave(*reserved);
  reserved->second.value = {std::move(allocation)};
  fleet.books_.enter(*reserved);
  fleet.books_.set_charged(reserved->second.value, true);
  return true;
}

}  // namespace detail
}  // namespace gpualloc
