#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/owner.hpp>
#include <gpualloc/core/time.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc {

/// Where a holding is in its life. Once released, it is gone.
enum class Stage : std::uint8_t {
  reserved,   ///< Handed out, and not yet seen on a stored object. Ends at its deadline, if it has one.
  confirmed,  ///< Seen on a stored object. Ends only by a release.
};

namespace detail {

/// The one life cycle: who holds which value, at what stage and until when.
/// It knows nothing of what a value means. Whoever ends holdings passes `on_end`, which is given each one just before
/// it goes, frees its value, and must not touch the ledger. A holding keeps its address for life. Not thread-safe.
template <class Value>
class Ledger {
 public:
  class Terms {
   public:
    Terms(Value held, Time deadline) : value(std::move(held)), deadline_(deadline) {}
    [[nodiscard]] Stage stage() const noexcept { return deadline_ == settled ? Stage::confirmed : Stage::reserved; }
    Value value;

   private:
    friend Ledger;
    Time deadline_;
  };
  using Holding = std::pair<const Owner, Terms>;

  Ledger() = default;
  Ledger(const Ledger&) = delete;  // Its users keep pointers to holdings.
  Ledger& operator=(const Ledger&) = delete;
  Ledger(Ledger&&) noexcept = default;
  Ledger& operator=(Ledger&&) noexcept = default;
  ~Ledger() = default;

  Holding& reserve(const Owner& owner, Value value, Time deadline) {
    return *holdings_.emplace(owner, Terms(std::move(value), note(deadline)));
  }

  /// Records what a stored object shows, whoever else holds the same value.
  Holding& restore(const Owner& owner, Value value) {
    return *holdings_.emplace(owner, Terms(std::move(value), settled));
  }

  /// Gives a reservation a new deadline. A confirmed holding stays confirmed.
  void renew(Holding& holding, const Owner& owner, Time deadline) {
    if (holding.second.stage() == Stage::reserved) holding.second.deadline_ = note(deadline);
    adopt_uid(holding, owner);
  }

  void confirm(Holding& holding, const Owner& owner) {
    holding.second.deadline_ = settled;
    adopt_uid(holding, owner);
  }

  /// A holding made before the UID was known learns it, so that no later namesake can pass for its owner.
  void adopt_uid(Holding& holding, const Owner& owner) {
    if (!holding.first.uid().empty() || owner.uid().empty()) return;
    Owner key = owner;
    auto at = holdings_.equal_range(owner).first;
    while (&*at != &holding) ++at;
    auto node = holdings_.extract(at);
    node.key() = std::move(key);
    holdings_.insert(std::move(node));
  }

  /// Confirms all that `owner` holds. False if that is nothing.
  bool confirm(const Owner& owner) {
    const std::vector<Holding*> held = of(owner);
    for (Holding* holding : held) confirm(*holding, owner);
    return !held.empty();
  }

  /// Ends the holdings of `owner` that `chosen` accepts, and counts them. A namesake with another UID keeps its own.
  template <class Chosen, class OnEnd>
  std::size_t release(const Owner& owner, Chosen chosen, OnEnd on_end) {
    std::size_t ended = 0;
    for (auto [at, last] = holdings_.equal_range(owner); at != last;) {
      if (at->first.is(owner) && chosen(at->second)) {
        on_end(*at);
        at = holdings_.erase(at);
        ++ended;
      } else {
        ++at;
      }
    }
    return ended;
  }

  /// Ends every holding that `chosen` accepts, and returns their owners, sorted. Takes time linear in the ledger.
  template <class Chosen, class OnEnd>
  std::vector<Owner> release_all(Chosen chosen, OnEnd on_end) {
    std::vector<Owner> owners;
    for (auto at = holdings_.begin(); at != holdings_.end();) {
      if (chosen(at->second)) {
        on_end(*at);
        owners.push_back(at->first);
        at = holdings_.erase(at);
      } else {
        ++at;
      }
    }
    std::sort(owners.begin(), owners.end());
    owners.erase(std::unique(owners.begin(), owners.end()), owners.end());
    return owners;
  }

  /// Ends the reservations whose deadline is `now` or earlier. Costs nothing while none can be due.
  template <class OnEnd>
  std::vector<Owner> expire(Time now, OnEnd on_end) {
    if (now < earliest_) return {};
    earliest_ = never;
    return release_all(
        [&](const Terms& terms) {
          if (terms.deadline_ == settled || terms.deadline_ == never) return false;
          if (terms.deadline_ > now) note(terms.deadline_);
          return terms.deadline_ <= now;
        },
        on_end);
  }

  /// The first holding of `owner` that `chosen` accepts, or null.
  template <class Chosen>
  [[nodiscard]] Holding* find(const Owner& owner, Chosen chosen) {
    return find_in(holdings_, owner, chosen);
  }
  template <class Chosen>
  [[nodiscard]] const Holding* find(const Owner& owner, Chosen chosen) const {
    return find_in(holdings_, owner, chosen);
  }

  [[nodiscard]] std::vector<Holding*> of(const Owner& owner) { return all_in<Holding>(holdings_, owner); }
  [[nodiscard]] std::vector<const Holding*> of(const Owner& owner) const {
    return all_in<const Holding>(holdings_, owner);
  }

  /// The holdings under the name of `owner`, whatever their UID.
  [[nodiscard]] auto namesakes(const Owner& owner) const { return holdings_.equal_range(owner); }

  [[nodiscard]] auto begin() const noexcept { return holdings_.begin(); }
  [[nodiscard]] auto end() const noexcept { return holdings_.end(); }
  [[nodiscard]] std::size_t size() const noexcept { return holdings_.size(); }

 private:
  using Table = std::unordered_multimap<Owner, Terms, ByName, ByName>;
  static constexpr Time settled = Time::min();  // Stands in the deadline of a confirmed holding.

  Time note(Time deadline) noexcept {
    deadline = std::max(deadline, settled + Duration(1));
    earliest_ = std::min(earliest_, deadline);
    return deadline;
  }

  template <class Holdings, class Chosen>
  static auto find_in(Holdings& holdings, const Owner& owner, Chosen chosen) -> decltype(&*holdings.begin()) {
    for (auto [at, last] = holdings.equal_range(owner); at != last; ++at) {
      if (at->first.is(owner) && chosen(at->second)) return &*at;
    }
    return nullptr;
  }

  template <class Item, class Holdings>
  static std::vector<Item*> all_in(Holdings& holdings, const Owner& owner) {
    std::vector<Item*> found;
    for (auto [at, last] = holdings.equal_range(owner); at != last; ++at) {
      if (at->first.is(owner)) found.push_back(&*at);
    }
    return found;
  }

  Table holdings_;
  Time earliest_ = never;  // No reservation is due before this.
};

/// Choices of holdings.
inline constexpr auto any_holding = [](const auto&) { return true; };
constexpr auto at_stage(Stage stage) noexcept {
  return [stage](const auto& terms) { return terms.stage() == stage; };
}

}  // namespace detail
}  // namespace gpualloc
