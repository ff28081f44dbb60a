#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/time.hpp>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The last that was seen of each object of one kind, which tells news from a late or repeated event.
/// Resource versions of one kind only grow, so they order everything said about a name, whatever the UID. Without
/// them events count in order of arrival, which errs towards holding a value rather than freeing it.
class Versions {
 public:
  struct Sighting {
    std::uint64_t version = 0;  // 0 if unknown.
    Time at{};                  // When this was known to be true.
    std::uint32_t listing = 0;  // The last listing that showed it.
    std::uint32_t kept = 0;     // The last listing that showed something older.
    bool bound = false;
    bool gone = false;
    bool noted = false;  // The host showed it, and the watch has not got that far yet.
  };

  /// How long a deletion is remembered.
  static constexpr Duration memory = std::chrono::minutes(10);

  /// Whether an event says nothing newer than what is known.
  [[nodiscard]] bool is_late(const Owner& id, const Sighting& news) const {
    bool was_gone = false;
    bool replaced = false;
    if (!news.gone && news.version != 0 && news.version <= listed_version_ && find(id) == nullptr) return true;
    for (auto [at, last] = table_.equal_range(id); at != last; ++at) {
      const Sighting& known = at->second;
      if (known.noted) {
        replaced = replaced || !at->first.is(id);
        continue;
      }
      const bool ordered = news.version != 0 && known.version != 0;
      if (ordered && news.version < known.version) return true;
      if (ordered && news.version > known.version) continue;
      if (!at->first.is(id)) {
        replaced = replaced || !known.gone;
      } else if (known.gone) {
        if (ordered) return true;
        was_gone = true;
      } else if (known.bound && !news.bound && !news.gone) {
        return true;  // No pod is ever unbound again.
      }
    }
    return was_gone && replaced;
  }

  /// Records that all the objects were listed at `version`, so that any that it lacked was gone by then.
  void set_listed_version(std::uint64_t version) noexcept { listed_version_ = std::max(listed_version_, version); }

  /// Whether a later listing than one at `version` has been loaded, and what to say of that.
  [[nodiscard]] bool supersede(std::uint64_t version) const noexcept {
    return version != 0 && version < listed_version_;
  }
  [[nodiscard]] Finding outdated(std::string_view kind, std::uint64_t version) const {
    return finding("outdated", {concat("listing of ", kind), "metadata.resourceVersion"},
                   concat(version, " is before an earlier listing's, ", listed_version_,
                          ", so it was ignored; if the cluster was restored from a backup, restart"));
  }

  static constexpr std::string_view listed_twice =
      "is listed twice, with no resourceVersion to tell the newer; the last counts";

  /// Whether something newer than `version`, which is not 0, was known of this name before listing number `listing`.
  [[nodiscard]] bool knows_newer(const Owner& id, std::uint64_t version, std::uint32_t listing) const {
    const auto [first, last] = table_.equal_range(id);
    return version != 0 && std::any_of(first, last, [&](const auto& known) {
             return known.second.version > version && known.second.listing != listing && !known.second.noted;
           });
  }

  /// Lets what is known of this name stand, though listing number `listing` shows something else.
  void keep(const Owner& id, std::uint32_t listing) {
    for (auto [at, last] = table_.equal_range(id); at != last; ++at) at->second.kept = listing;
  }

  /// Holdings are found by name, so each namesake slows down all the others. A real listing has none.
  static constexpr std::size_t most_namesakes = 64;

  /// What a listing has shown so far under the name of `id`.
  struct Shown {
    const Sighting* own = nullptr;
    std::size_t namesakes = 0;
  };
  [[nodiscard]] Shown shown_in(std::uint32_t listing, const Owner& id) const {
    Shown shown;
    for (auto [at, last] = table_.equal_range(id); at != last; ++at) {
      if (at->second.listing != listing) continue;
      if (at->first.is(id)) return {&at->second};
      ++shown.namesakes;
    }
    return shown;
  }

  /// Whether anything was heard of this name at or after `time`.
  [[nodiscard]] bool heard_since(const Owner& id, Time time) const {
    const auto [first, last] = table_.equal_range(id);
    return std::any_of(first, last, [&](const auto& known) { return known.second.at >= time; });
  }

  /// Records an object as it now is. `on_replaced(owner)` is called for each namesake that this shows to be gone.
  template <class OnReplaced>
  void see(const Owner& id, const Sighting& news, OnReplaced on_replaced) {
    forget_findings(id);
    std::vector<Owner> replaced;
    Sighting* own = nullptr;
    for (auto [at, last] = table_.equal_range(id); at != last;) {
      if (at->first == id) {
        own = &(at++)->second;
      } else if (at->first.is(id)) {
        at = table_.erase(at);
      } else {
        const bool listed_together = news.listing != 0 && at->second.listing == news.listing;
        const bool may_be_later = at->second.noted && (at->second.version == 0 || at->second.version >= news.version);
        if (!at->second.gone && !listed_together && !may_be_later) replaced.push_back(at->first);
        ++at;
      }
    }
    if (own == nullptr) own = &table_.emplace(id, Sighting{})->second;
    *own = news;
    for (const Owner& old : replaced) {
      bury(old, 0, news.at);
      on_replaced(old);
    }
  }

  /// Keeps what is wrong with an object until it is next seen, or gone.
  void report(const Owner& id, std::vector<Finding> findings) {
    if (!findings.empty()) findings_.emplace(id, std::move(findings));
  }
  void add_findings(std::vector<Finding>& found) const {
    for (const auto& [id, own] : findings_) found.insert(found.end(), own.begin(), own.end());
  }

  /// Records that an object exists, with nothing said about its namesakes.
  void note(const Owner& id, std::uint64_t version, Time now) {
    forget_findings(id);
    for (auto [at, last] = table_.equal_range(id); at != last;) at = at->first == id ? table_.erase(at) : std::next(at);
    table_.emplace(id, Sighting{.version = version, .at = now, .noted = true});
  }

  /// The live objects with the name of `id` and another UID that were last seen before `version`.
  [[nodiscard]] std::vector<Owner> older_namesakes(const Owner& id, std::uint64_t version) const {
    std::vector<Owner> older;
    for (auto [at, last] = table_.equal_range(id); at != last; ++at) {
      const Sighting& known = at->second;
      if (!known.gone && !at->first.is(id) && known.version != 0 && known.version < version) older.push_back(at->first);
    }
    return older;
  }

  /// Records that an object is gone, and remembers that for long enough to know its late events.
  void bury(const Owner& id, std::uint64_t version, Time now) {
    forget_findings(id);
    for (auto [at, last] = table_.equal_range(id); at != last;) {
      const bool superseded = at->first.is(id) || at->second.gone;
      if (superseded) version = std::max(version, at->second.version);
      at = superseded ? table_.erase(at) : std::next(at);
    }
    table_.emplace(id, Sighting{.version = version, .at = now, .gone = true});
    graves_.emplace_back(now, id);
  }

  /// Forgets the objects that have been gone for long.
  void tidy(Time now) {
    for (; !graves_.empty() && after(graves_.front().first, memory) <= now; graves_.pop_front()) {
      for (auto [at, last] = table_.equal_range(graves_.front().second); at != last;) {
        at = at->second.gone && at->second.at <= graves_.front().first ? table_.erase(at) : std::next(at);
      }
    }
  }

  /// The objects that listing number `listing` lacks and should have had, sorted: they were last seen before `since`,
  /// and at no version after the listing's own, if it has one.
  [[nodiscard]] std::vector<Owner> missing(std::uint32_t listing, Time since, std::uint64_t version) const {
    std::vector<Owner> absent;
    for (const auto& [id, known] : table_) {
      if (known.gone || known.listing == listing || known.kept == listing) continue;
      if (known.at < since && (version == 0 || known.version <= version)) absent.push_back(id);
    }
    std::ranges::sort(absent);
    return absent;
  }

  /// The live object that is `id`, or null.
  [[nodiscard]] const Sighting* find(const Owner& id) const {
    for (auto [at, last] = table_.equal_range(id); at != last; ++at) {
      if (!at->second.gone && at->first.is(id)) return &at->second;
    }
    return nullptr;
  }

  /// Whether any object of this name is live.
  [[nodiscard]] bool has_name(const Owner& id) const {
    const auto [first, last] = table_.equal_range(id);
    return std::any_of(first, last, [](const auto& known) { return !known.second.gone; });
  }

  /// Whether the object with this very UID is remembered as gone.
  [[nodiscard]] bool is_gone(const Owner& id) const {
    const auto [first, last] = table_.equal_range(id);
    return !id.uid().empty() &&
           std::any_of(first, last, [&](const auto& known) { return known.second.gone && known.first == id; });
  }

  [[nodiscard]] auto begin() const noexcept { return table_.begin(); }
  [[nodiscard]] auto end() const noexcept { return table_.end(); }

 private:
  void forget_findings(const Owner& id) {
    if (findings_.empty()) return;
    for (auto [at, last] = findings_.equal_range(id); at != last;)
      at = at->first.is(id) ? findings_.erase(at) : std::next(at);
  }

  std::unordered_multimap<Owner, Sighting, ByName, ByName> table_;  // For a name: the live, and at most one gone.
  std::unordered_multimap<Owner, std::vector<Finding>, ByName, ByName> findings_;
  std::deque<std::pair<Time, Owner>> graves_;
  std::uint64_t listed_version_ = 0;
};

}  // namespace gpualloc::detail
