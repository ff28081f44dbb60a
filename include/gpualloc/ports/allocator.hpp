#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/ledger.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/core/retry.hpp>
#include <gpualloc/ports/detail/pool.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gpualloc {

/// TensorFusion's waits between lookups of an owner whose ports are to be released once it is gone.
inline constexpr RetrySchedule port_release_schedule{std::chrono::seconds(10), 1.1, 0.1, 100};

/// A port and its holder. `node` is empty at cluster level.
struct PortHolding {
  Owner owner;
  std::string node;
  Port port;
  Stage stage;

  friend auto operator<=>(const PortHolding&, const PortHolding&) = default;
};

/// Host ports with owners, at two levels: unique on one node, or unique in the cluster.
/// Every call that takes a `node` means the cluster level without one. The lowest free port goes first.
/// Repeating a call changes nothing but a reservation's deadline, and a refused call changes nothing.
/// Taking and releasing one port cost constant time; a node without holdings takes no memory. Not thread-safe.
class PortAllocator {
 public:
  using Node = std::optional<std::string_view>;
  using Range = std::optional<PortRange>;

  /// A level without a range is off, and a call at that level throws `Error`.
  /// `excluded` ports are never handed out; those outside both ranges do no harm.
  /// @throws Error if the ranges overlap.
  PortAllocator(Range node_range, Range cluster_range, const std::vector<Port>& excluded = {})
      : blank_node_(blank_of(node_range, excluded)), blank_cluster_(blank_of(cluster_range, excluded)) {
    if (node_range && cluster_range && node_range->first() <= cluster_range->last() &&
        cluster_range->first() <= node_range->last()) {
      throw Error({"port allocator", "cluster_range"},
                  detail::concat(to_string(*cluster_range), " overlaps the node range ", to_string(*node_range)));
    }
  }
  PortAllocator(PortRange node_range, PortRange cluster_range, const std::vector<Port>& excluded = {})
      : PortAllocator(Range(node_range), Range(cluster_range), excluded) {}

  /// Reserves a port until `deadline`. An owner that has one at that level gets it again.
  /// Refused: `exhausted`. @throws Error if `node` is an empty name, as does every call.
  Result<Port> assign(const Owner& owner, Node node = {}, Time deadline = never) {
    detail::PortPool* pool = find(node);
    if (pool != nullptr && ledger_.find(owner, in(pool)) != nullptr) return renew(owner, pool, deadline).front();
    if (bitmap_of(pool, node).free_count() == 0) return exhausted(owner, node, 1, "");
    if (pool == nullptr) pool = &open(node);
    const Port port = pool->allocate().value_or(0);
    enter(ledger_.reserve(owner, {pool, port}, deadline));
    return port;
  }

  /// Brings the owner up to `count` ports at that level, all or none, and returns them in ascending order.
  /// With `consecutive` they form one run, which includes any that it has. Refused: `exhausted`.
  Result<std::vector<Port>> assign_many(const Owner& owner, std::int64_t count, Node node = {},
                                        bool consecutive = false, Time deadline = never) {
    if (count < 1 || count > 65535) {
      throw Error({detail::pod_label(owner), "count"}, detail::concat(count, " is not from 1 to 65535"));
    }
    const auto missing = choose(bitmap(node), ports(owner, node), static_cast<std::size_t>(count), consecutive);
    if (!missing) return exhausted(owner, node, count, consecutive ? "consecutive " : "");
    detail::PortPool& pool = open(node);
    for (const Port port : *missing) enter(ledger_.reserve(owner, {&pool, port}, deadline));
    return renew(owner, &pool, deadline);
  }

  /// Reserves the given port. Refused: `out_of_range`, or `taken`, naming the holder.
  Result<Port> take(const Owner& owner, Port port, Node node = {}, Time deadline = never) {
    if (!range(node).contains(port)) return out_of_range(owner, port, node);
    if (Holding* held = holding_of(owner, port, find(node))) {
      ledger_.renew(*held, owner, deadline);
      return port;
    }
    if (!bitmap(node).is_free(port)) return not_yours(Reason::taken, owner, port, node);
    enter(ledger_.reserve(owner, {&open(node), port}, deadline));
    return port;
  }

  /// Marks all the owner's ports as seen on a stored object, so that they no longer expire.
  /// Refused: `not_held`, if its reservations were released or have expired.
  Result<> confirm(const Owner& owner) {
    if (ledger_.confirm(owner)) return {};
    return Refusal{Reason::not_held, detail::pod_label(owner) + ": holds no port to confirm"};
  }

  /// Records a port that a stored object shows. If another holds it too, both are kept and `findings` says so.
  /// Refused: `out_of_range`.
  Result<> restore(const Owner& owner, Port port, Node node = {}) {
    if (!range(node).contains(port)) return out_of_range(owner, port, node);
    detail::PortPool& pool = open(node);
    if (Holding* held = holding_of(owner, port, &pool)) {
      ledger_.confirm(*held, owner);
    } else {
      enter(ledger_.restore(owner, {&pool, port}));
    }
    return {};
  }

  /// Frees all that the owner holds, at both levels. False if that was nothing.
  bool release(const Owner& owner) { return end(owner, detail::any_holding); }

  /// Frees one of the owner's ports. False if it was free. Refused: `out_of_range`, or `not_owner`, naming the holder.
  Result<bool> release(const Owner& owner, Port port, Node node = {}) {
    if (!range(node).contains(port)) return out_of_range(owner, port, node);
    if (end(owner, is(find(node), port))) return true;
    if (holders(port, node).empty()) return false;
    return not_yours(Reason::not_owner, owner, port, node);
  }

  /// Frees what the owner holds at one stage. False if that was nothing.
  bool release(const Owner& owner, Stage stage) { return end(owner, detail::at_stage(stage)); }

  /// Frees the owner's reservations and leaves what is confirmed. False if it had none.
  bool cancel(const Owner& owner) { return release(owner, Stage::reserved); }

  /// Frees the reservations that are due, and returns their owners.
  std::vector<Owner> expire(Time now) { return ledger_.expire(now, Leave{this}); }

  /// Frees every port of a node, and returns the owners that lost one.
  std::vector<Owner> drop_node(std::string_view node) {
    const detail::PortPool* pool = find(node);
    if (pool == nullptr) return {};
    std::vector<Owner> owners = pool->holders();
    for (const Owner& owner : owners) {
      if (find(node) != nullptr) end(owner, in(pool));  // The pool goes with its last holding.
    }
    return owners;
  }

  /// For hosts that poll: keeps the owner's ports, and lists it in `leaving` until they are released.
  void release_when_gone(const Owner& owner) {
    for (Holding* holding : ledger_.of(owner)) holding->second.value.leaving = true;
  }

  /// The owners to look up, sorted. `port_release_schedule` says how often.
  [[nodiscard]] std::vector<Owner> leaving() const {
    std::vector<Owner> owners;
    for (const auto& [owner, terms] : ledger_) {
      if (terms.value.leaving) owners.push_back(owner);
    }
    std::sort(owners.begin(), owners.end());
    owners.erase(std::unique(owners.begin(), owners.end()), owners.end());
    return owners;
  }

  /// Reports a lookup by name: the UID found, or none for "not found". Do not report a lookup that failed.
  /// Frees the owner's ports, and returns true, if it is gone or another object has its name.
  bool looked_up(const Owner& owner, std::optional<std::string_view> found_uid) {
    const bool still_there = found_uid && owner.is(Owner(owner.ns(), owner.name(), *found_uid));
    return !still_there && release(owner);
  }

  /// Everyone who holds `port`, sorted: more than one only if `restore` recorded a duplicate.
  [[nodiscard]] std::vector<Owner> holders(Port port, Node node = {}) const {
    const detail::PortPool* pool = find(node);
    return range(node).contains(port) && pool != nullptr ? pool->holders(port) : std::vector<Owner>{};
  }

  /// One holder of `port`, or null, in constant time. An owner that took the port while it was free is that one.
  /// Valid until the next change.
  [[nodiscard]] const Owner* first_holder(Port port, Node node = {}) const {
    const detail::PortPool* pool = find(node);
    return range(node).contains(port) && pool != nullptr ? pool->first_holder(port) : nullptr;
  }

  /// The owner's ports at one level, ascending.
  [[nodiscard]] std::vector<Port> ports(const Owner& owner, Node node = {}) const {
    std::vector<Port> found;
    const detail::PortPool* pool = find(node);
    for (const Holding* holding : ledger_.of(owner)) {
      if (holding->second.value.pool == pool) found.push_back(holding->second.value.port);
    }
    std::sort(found.begin(), found.end());
    return found;
  }

  /// Every holding, sorted; or those under one namespace and name, whatever their UID.
  [[nodiscard]] std::vector<PortHolding> holdings() const { return describe(ledger_.begin(), ledger_.end()); }
  [[nodiscard]] std::vector<PortHolding> holdings(const Owner& name) const {
    const auto [first, last] = ledger_.namesakes(name);
    return describe(first, last);
  }

  /// The bounds, free count and words of one level. Excluded ports read as taken. Valid until the next change.
  [[nodiscard]] const PortBitmap<>& bitmap(Node node = {}) const { return bitmap_of(find(node), node); }
  [[nodiscard]] std::size_t free_count(Node node = {}) const { return bitmap(node).free_count(); }
  [[nodiscard]] Range node_range() const noexcept { return blank_node_ ? Range(blank_node_->range()) : Range(); }
  [[nodiscard]] Range cluster_range() const noexcept {
    return blank_cluster_ ? Range(blank_cluster_->range()) : Range();
  }

  /// A `duplicate` for each port held under several names. Namesakes do not count: only one of them can exist.
  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> found;
    for (const auto& [name, pool] : pools_) {
      for (const Port port : pool.duplicates()) {
        const std::string value = detail::concat("port ", port, where(name));
        if (auto shared = detail::duplicate(pool.holders(port), "hostPort", value)) found.push_back(*std::move(shared));
      }
    }
    std::sort(found.begin(), found.end());
    return found;
  }

 private:
  using Ledger = detail::PortLedger;
  using Holding = Ledger::Holding;

  /// Chooses the holdings in one pool, or of one port in it.
  struct Match {
    const detail::PortPool* pool;
    Port port;  // 0 is any.
    bool operator()(const Ledger::Terms& terms) const noexcept {
      return terms.value.pool == pool && (port == 0 || terms.value.port == port);
    }
  };
  static Match in(const detail::PortPool* pool) noexcept { return {pool, 0}; }
  static Match is(const detail::PortPool* pool, Port port) noexcept { return {pool, port}; }

  struct Leave {
    PortAllocator* self;
    void operator()(const Holding& holding) const {
      detail::PortPool& pool = *holding.second.value.pool;
      pool.remove(&holding, self->blank(pool.node().empty() ? Node() : Node(pool.node())));
      if (pool.unused() && !pool.node().empty()) self->pools_.erase(self->pools_.find(pool.node()));
    }
  };

  static void enter(Holding& holding) { holding.second.value.pool->add(&holding); }
  Holding* holding_of(const Owner& owner, Port port, const detail::PortPool* pool) {
    return pool == nullptr ? nullptr : pool->holding_of(owner, port, ledger_);
  }
  template <class Chosen>
  bool end(const Owner& owner, Chosen chosen) {
    return ledger_.release(owner, chosen, Leave{this}) > 0;
  }

  static std::string_view key(Node node) {
    if (node && node->empty()) throw Error({"port allocator", "node"}, "\"\" is not a node name");
    return node.value_or("");
  }
  [[nodiscard]] detail::PortPool* find(Node node) {
    const auto at = pools_.find(key(node));
    return at == pools_.end() ? nullptr : &at->second;
  }
  [[nodiscard]] const detail::PortPool* find(Node node) const {
    const auto at = pools_.find(key(node));
    return at == pools_.end() ? nullptr : &at->second;
  }
  detail::PortPool& open(Node node) {
    auto& [name, pool] = *pools_.try_emplace(std::string(key(node)), blank(node)).first;
    pool.name(name);
    return pool;
  }
  static std::optional<PortBitmap<>> blank_of(Range range, const std::vector<Port>& excluded) {
    if (!range) return std::nullopt;
    PortBitmap<> bitmap(*range);
    for (const Port port : excluded) std::ignore = bitmap.take(port);
    return bitmap;
  }
  [[nodiscard]] const PortBitmap<>& blank(Node node) const {
    const std::optional<PortBitmap<>>& level = key(node).empty() ? blank_cluster_ : blank_node_;
    if (!level)
      throw Error({"port allocator", node ? "node_range" : "cluster_range"}, "is not set, so that level is off");
    return *level;
  }
  [[nodiscard]] PortRange range(Node node) const { return blank(node).range(); }
  [[nodiscard]] const PortBitmap<>& bitmap_of(const detail::PortPool* pool, Node node) const {
    return pool == nullptr ? blank(node) : pool->bitmap();
  }

  std::vector<Port> renew(const Owner& owner, const detail::PortPool* pool, Time deadline) {
    std::vector<Port> held;
    for (Holding* holding : ledger_.of(owner)) {
      if (holding->second.value.pool != pool) continue;
      ledger_.renew(*holding, owner, deadline);
      held.push_back(holding->second.value.port);
    }
    std::sort(held.begin(), held.end());
    return held;
  }

  /// The free ports that bring `held` up to `count`.
  static std::optional<std::vector<Port>> choose(const PortBitmap<>& bitmap, const std::vector<Port>& held,
                                                 std::size_t count, bool consecutive) {
    if (consecutive) count = std::max(count, held.size());
    std::vector<Port> run;  // The last usable ports; with `consecutive`, only since the last gap.
    const auto is_held = [&](Port port) { return std::binary_search(held.begin(), held.end(), port); };
    if (!consecutive && held.size() >= count) return run;
    for (std::size_t at = bitmap.range().first(); at <= bitmap.range().last(); ++at) {
      const auto port = static_cast<Port>(at);
      if (bitmap.is_free(port) || (consecutive && is_held(port))) {
        run.push_back(port);
      } else if (consecutive) {
        run.clear();
      }
      if (!consecutive && run.size() + held.size() == count) return run;
      if (!consecutive || run.size() < count) continue;
      const Port start = run[run.size() - count];
      if (held.empty() || (start <= held.front() && held.back() <= port)) {
        std::erase_if(run, [&](Port other) { return other < start || is_held(other); });
        return run;
      }
    }
    return std::nullopt;
  }

  template <class Iterator>
  static std::vector<PortHolding> describe(Iterator first, Iterator last) {
    std::vector<PortHolding> all;
    for (; first != last; ++first) {
      const auto& [owner, terms] = *first;
      all.push_back({owner, terms.value.pool->node(), terms.value.port, terms.stage()});
    }
    std::sort(all.begin(), all.end());
    return all;
  }

  static std::string where(std::string_view node) {
    return node.empty() ? " on the cluster" : " on node " + detail::printable(node);
  }
  [[nodiscard]] Refusal exhausted(const Owner& owner, Node node, std::int64_t count, std::string_view kind) const {
    const auto free = static_cast<std::int64_t>(free_count(node));
    return {Reason::exhausted,
            detail::concat(detail::pod_label(owner), ": no available port", where(key(node)), ": ",
                           detail::counted(count, detail::concat(kind, "port")), " wanted, ", free, " free in ",
                           to_string(range(node))),
            count, free};
  }
  [[nodiscard]] Refusal out_of_range(const Owner& owner, Port port, Node node) const {
    return {Reason::out_of_range, detail::concat(detail::pod_label(owner), ": port ", port, " is outside the ",
                                                 node ? "node" : "cluster", " range ", to_string(range(node)))};
  }
  [[nodiscard]] Refusal not_yours(Reason reason, const Owner& owner, Port port, Node node) const {
    const std::vector<Owner> others = holders(port, node);
    return {reason, detail::concat(detail::pod_label(owner), ": port ", port, where(key(node)), " is ",
                                   others.empty() ? "excluded" : "held by " + detail::with_uid(others.front()))};
  }

  std::optional<PortBitmap<>> blank_node_;  // What an unused level looks like: only the excluded ports are taken.
  std::optional<PortBitmap<>> blank_cluster_;
  std::unordered_map<std::string, detail::PortPool, detail::TextHash, std::equal_to<>> pools_;  // The cluster's is "".
  Ledger ledger_;
};

}  // namespace gpualloc
