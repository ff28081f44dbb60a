#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/ledger.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/core/retry.hpp>
#include <list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {

/// TensorFusion's waits between tries for a lock. Only a host that polls needs them: a handover is returned at once.
inline constexpr RetrySchedule index_wait_schedule{std::chrono::seconds(3), 1.4, 0.1, 22};

/// The lock on one index of one node, and its holder.
struct IndexLock {
  Owner owner;
  std::string node;
  std::uint32_t index;
  Stage stage;

  friend auto operator<=>(const IndexLock&, const IndexLock&) = default;
};

/// Lets one owner at a time use each index on a node; the others wait in order of arrival.
/// An owner holds or awaits at most one lock. Every call that can free a lock returns the *handovers*: the waiters
/// that now hold one, sorted. A lock that nobody holds takes no memory. Not thread-safe.
class IndexLocks {
 public:
  using Handovers = std::vector<IndexLock>;

  /// The outcome of asking for a lock.
  struct Turn {
    bool held = false;      ///< False if the owner now waits.
    Handovers handovers{};  ///< From a lock that the owner gave up by asking for this one.
  };

  /// Indices run from 1 to `size`. @throws Error unless that is from 1 to 2^31 - 1.
  explicit IndexLocks(std::int64_t size = 128) : size_(size) {
    if (size < 1 || size > INT32_MAX) {
      throw Error({"index locks", "size"}, detail::concat(size, " is not from 1 to ", INT32_MAX));
    }
  }

  /// Takes the lock, or joins its queue. Asking again keeps the lock or the place in the queue.
  /// `deadline` ends the holding or the wait unless it is confirmed first.
  /// @throws Error if `node` is empty or `index` is out of range, as does every call.
  Turn occupy(const Owner& owner, std::string_view node, std::int64_t index, Time deadline = never) {
    const Key key = key_of(detail::pod_label(owner), node, index);
    Turn turn{.handovers = end(owner, Elsewhere{&key})};
    Holding* holding = ledger_.find(owner, detail::any_holding);
    if (holding != nullptr) {
      ledger_.renew(*holding, owner, deadline);
    } else {
      const auto lock = locks_.try_emplace(key).first;
      holding = &ledger_.reserve(owner, {lock}, deadline);
      enter(*holding, lock->second.holders.empty());
    }
    turn.held = holding->second.value.held;
    return turn;
  }

  /// Marks the owner's lock as seen on a stored object. Refused: `not_held`, if it has none or only waits.
  Result<> confirm(const Owner& owner) {
    Holding* holding = ledger_.find(owner, is_held);
    if (holding == nullptr) return Refusal{Reason::not_held, detail::pod_label(owner) + ": holds no index lock"};
    ledger_.confirm(*holding, owner);
    return {};
  }

  /// Records a lock that a stored object shows. If another holds it too, both are kept and `findings` says so.
  Handovers restore(const Owner& owner, std::string_view node, std::int64_t index) {
    const Key key = key_of(detail::pod_label(owner), node, index);
    Handovers handovers = end(owner, Elsewhere{&key});
    if (Holding* holding = ledger_.find(owner, detail::any_holding)) {
      ledger_.confirm(*holding, owner);
      if (!holding->second.value.held) promote(*holding);
    } else {
      enter(ledger_.restore(owner, {locks_.try_emplace(key).first}), true);
    }
    return handovers;
  }

  /// Gives up the owner's lock or its place in a queue.
  Handovers release(const Owner& owner) { return end(owner, detail::any_holding); }

  /// Ends the reservations and waits that are due.
  Handovers expire(Time now) {
    std::vector<Key> touched;
    ledger_.expire(now, Leave{&touched});
    return hand_over(touched);
  }

  /// More than one only if `restore` recorded a duplicate. Sorted.
  [[nodiscard]] std::vector<Owner> holders(std::string_view node, std::int64_t index) const {
    std::vector<Owner> owners = owners_in(&Lock::holders, node, index);
    std::ranges::sort(owners);
    return owners;
  }

  /// The longest waiter first.
  [[nodiscard]] std::vector<Owner> waiters(std::string_view node, std::int64_t index) const {
    return owners_in(&Lock::waiters, node, index);
  }

  /// The lock that the owner holds, if any.
  [[nodiscard]] std::optional<IndexLock> lock_of(const Owner& owner) const {
    const Holding* holding = ledger_.find(owner, is_held);
    return holding == nullptr ? std::nullopt : std::optional(describe(*holding));
  }

  /// Every held lock, sorted.
  [[nodiscard]] std::vector<IndexLock> holdings() const {
    std::vector<IndexLock> all;
    for (const Holding& holding : ledger_) {
      if (holding.second.value.held) all.push_back(describe(holding));
    }
    std::ranges::sort(all);
    return all;
  }

  /// A `duplicate` for each lock held under several names.
  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> found;
    for (const auto& [key, lock] : locks_) {
      if (lock.holders.size() < 2) continue;
      const std::string value = detail::concat("index ", key.second, " on node ", detail::printable(key.first));
      if (auto shared = detail::duplicate(holders(key.first, key.second), "index", value)) {
        found.push_back(*std::move(shared));
      }
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  struct Place;
  using Ledger = detail::Ledger<Place>;
  using Key = std::pair<std::string, std::uint32_t>;
  struct Entry {
    const Owner* owner;
    Place* place;
  };
  using Queue = std::list<Entry>;
  struct Lock {
    Queue holders;
    Queue waiters;  // Between calls, never anyone without a holder.
  };
  using Locks = std::map<Key, Lock>;
  struct Place {
    Locks::iterator lock;
    Queue::iterator entry{};
    bool held = false;
  };
  using Holding = Ledger::Holding;

  static bool is_held(const Ledger::Terms& terms) noexcept { return terms.value.held; }
  struct Elsewhere {
    const Key* key;
    bool operator()(const Ledger::Terms& terms) const noexcept { return terms.value.lock->first != *key; }
  };
  struct Leave {
    std::vector<Key>* touched;
    void operator()(const Holding& holding) const {
      const Place& place = holding.second.value;
      touched->push_back(place.lock->first);
      (place.held ? place.lock->second.holders : place.lock->second.waiters).erase(place.entry);
    }
  };

  [[nodiscard]] Key key_of(std::string_view object, std::string_view node, std::int64_t index) const {
    if (node.empty()) throw Error({object, "node"}, "\"\" is not a node name");
    if (index < 1 || index > size_) throw Error({object, "index"}, detail::concat(index, " is not from 1 to ", size_));
    return {std::string(node), static_cast<std::uint32_t>(index)};
  }

  static void enter(Holding& holding, bool held) {
    Place& place = holding.second.value;
    Queue& queue = held ? place.lock->second.holders : place.lock->second.waiters;
    place.entry = queue.insert(queue.end(), {&holding.first, &place});
    place.held = held;
  }

  static void promote(Holding& holding) { promote(holding.second.value); }
  static void promote(Place& place) {
    Lock& lock = place.lock->second;
    lock.holders.splice(lock.holders.end(), lock.waiters, place.entry);
    place.held = true;
  }

  template <class Chosen>
  Handovers end(const Owner& owner, Chosen chosen) {
    std::vector<Key> touched;
    ledger_.release(owner, chosen, Leave{&touched});
    return hand_over(touched);
  }

  Handovers hand_over(const std::vector<Key>& touched) {
    Handovers handovers;
    for (const Key& key : touched) {
      const auto lock = locks_.find(key);
      if (lock == locks_.end() || !lock->second.holders.empty()) continue;
      if (lock->second.waiters.empty()) {
        locks_.erase(lock);
        continue;
      }
      const Entry next = lock->second.waiters.front();
      promote(*next.place);
      handovers.push_back({*next.owner, key.first, key.second, Stage::reserved});
    }
    std::ranges::sort(handovers);
    return handovers;
  }

  static IndexLock describe(const Holding& holding) {
    const Key& key = holding.second.value.lock->first;
    return {holding.first, key.first, key.second, holding.second.stage()};
  }

  [[nodiscard]] std::vector<Owner> owners_in(Queue Lock::* queue, std::string_view node, std::int64_t index) const {
    std::vector<Owner> owners;
    if (const auto lock = locks_.find(key_of("index locks", node, index)); lock != locks_.end()) {
      for (const Entry& entry : lock->second.*queue) owners.push_back(*entry.owner);
    }
    return owners;
  }

  std::int64_t size_;
  Locks locks_;
  Ledger ledger_;
};

}  // namespace gpualloc
