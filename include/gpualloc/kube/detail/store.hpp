#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/kube/detail/kind_table.hpp>
#include <gpualloc/kube/detail/versions.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// What one listing is evidence of.
struct Scope {
  struct Part {
    bool covered = false;       // The listing is all of this kind.
    bool named = false;         // The caller or a typed list says so.
    bool doubtful = false;      // It has an entry without a name, which might be any object of this kind.
    bool typed = false;         // `version` holds for all that it has of this kind.
    std::uint64_t version = 0;  // 0 if unknown.
  };
  std::vector<Part> parts{};  // By row.
  Time now{};
  Time since = never;  // Anything heard from this time on is newer than the listing.
};

/// Which objects of each kind of a table exist, and in which version. It tells the rows' handlers what is news.
class Store {
 public:
  void follow(FollowedKind row) {
    table_.add(std::move(row));
    kinds_.resize(table_.rows().size());
  }

  [[nodiscard]] const KindTable& table() const noexcept { return table_; }

  /// Whether objects of a kind were given, or a listing that says that there are none.
  [[nodiscard]] bool shown(std::string_view kind) const {
    const auto row = table_.named(kind);
    return row && kinds_[*row].shown;
  }

  /// The kinds that were in listings and are not followed, as `Job.batch`.
  [[nodiscard]] const std::set<std::string>& skipped() const noexcept { return skipped_; }
  void set_skipped(std::set<std::string> kinds, bool others_too) {
    if (others_too) skipped_.clear();
    skipped_.merge(kinds);
  }

  /// @pre The kind is followed.
  [[nodiscard]] const Versions& versions(std::string_view kind) const { return kinds_[*table_.named(kind)].versions; }
  [[nodiscard]] Versions& versions(std::string_view kind) { return kinds_[*table_.named(kind)].versions; }

  /// The first kind with that requirement that still has it, or null.
  [[nodiscard]] const Kind* awaited(Requirement requirement) const noexcept {
    for (std::size_t row = 0; row < kinds_.size(); ++row) {
      if (kind_at(row).requirement == requirement && !kinds_[row].listed) return &kind_at(row);
    }
    return nullptr;
  }

  void await_fresh_listings() noexcept {
    for (std::size_t row = 0; row < kinds_.size(); ++row) {
      if (holds(row)) kinds_[row].listed = false;
    }
  }

  /// Whether objects of the kind hold things.
  [[nodiscard]] bool holds(std::size_t row) const noexcept {
    return kind_at(row).requirement == Requirement::fresh_listing;
  }

  void add_findings(std::vector<Finding>& found) const {
    found.insert(found.end(), strays_.begin(), strays_.end());
    for (const PerKind& kind : kinds_) {
      found.insert(found.end(), kind.findings.begin(), kind.findings.end());
      kind.versions.add_findings(found);
    }
  }

  void begin_listing(const Scope& scope) {
    ++listings_;
    for (std::size_t row = 0; row < kinds_.size(); ++row) {
      if (!scope.parts[row].covered) continue;
      kinds_[row].findings.clear();
      if (holds(row)) strays_.clear();
    }
  }

  void add_listed(Follower& follower, Observed object, const Scope& scope) {
    if (!object.id) return note_nameless(object);
    const std::size_t row = *object.row;
    const Owner& id = *object.id;
    Versions& versions = kinds_[row].versions;
    kinds_[row].shown_in = listings_;
    Versions::Sighting news{.version = object.version, .at = listed_time(scope), .bound = object.bound};
    news.listing = listings_;
    if (is_outdated(row, id, news, scope)) return versions.keep(id, listings_);

    const auto [earlier, namesakes] = versions.shown_in(listings_, id);
    const auto repeated = [&](std::string_view problem) { return finding("repeated", {label(row, id)}, problem); };
    if (namesakes >= Versions::most_namesakes) {
      object.findings = {
          repeated(concat("is listed with more than the limit of ", namesakes, " UIDs; the rest are left out"))};
      return note_nameless(object);
    }
    if (earlier != nullptr && (earlier->version == 0 || object.version == 0)) {
      object.findings.push_back(repeated(Versions::listed_twice));
    } else if (earlier != nullptr && earlier->version > object.version) {
      return;
    }
    record(follower, object, news, scope.now);
  }

  void end_listing(Follower& follower, const Scope& scope) {
    for (std::size_t row = 0; row < kinds_.size(); ++row) {
      const Scope::Part& part = scope.parts[row];
      PerKind& state = kinds_[row];
      state.shown = (state.shown && !part.covered) || part.named || state.shown_in == listings_;
      if (!part.covered) continue;
      state.listed = true;
      if (is_superseded(row, part)) {
        state.findings.push_back(state.versions.outdated(kind_at(row).name, part.version));
      } else if (!part.doubtful) {
        drop_missing(follower, row, scope);
        if (part.typed) state.versions.set_listed_version(part.version);
      }
      state.versions.tidy(scope.now);
    }
  }

  /// Follows an event. False if it said nothing new.
  bool hear(Follower& follower, Observed object, bool deleted, Time now) {
    if (!object.id) {
      note_nameless(object);
      return false;
    }
    const std::size_t row = *object.row;
    const Owner& id = *object.id;
    Versions& versions = kinds_[row].versions;
    versions.tidy(now);
    const Versions::Sighting news{.version = object.version, .at = now, .bound = object.bound, .gone = deleted};
    if (versions.is_late(id, news)) return false;
    kinds_[row].shown = true;
    if (!deleted) {
      record(follower, object, news, now);
      return true;
    }
    // A namesake that is known only from before this deletion was there before the deleted one: it is gone too.
    for (const Owner& older : versions.older_namesakes(id, object.version)) bury(follower, row, older, 0, now, false);
    bury(follower, row, id, object.version, now, false);
    return true;
  }

 private:
  struct PerKind {
    Versions versions;
    std::vector<Finding> findings;  // Of its last listing: leaks, and objects without a name.
    std::uint32_t shown_in = 0;     // The last listing that had one.
    bool listed = false;
    bool shown = false;
  };

  [[nodiscard]] const Kind& kind_at(std::size_t row) const noexcept { return table_.rows()[row].kind; }

  [[nodiscard]] std::string label(std::size_t row, const Owner& id) const {
    return object_label(lower(kind_at(row).name), id.ns(), id.name());
  }

  /// The latest time at which the listing is sure to have been true.
  static Time listed_time(const Scope& scope) noexcept {
    return std::max(scope.since == never ? scope.now : scope.since, Time::min() + Duration(1)) - Duration(1);
  }

  /// Whether a later listing of the kind has been loaded.
  [[nodiscard]] bool is_superseded(std::size_t row, const Scope::Part& part) const noexcept {
    return part.typed && kinds_[row].versions.supersede(part.version);
  }

  /// Whether what is known of a name is newer than what a listing shows under it.
  [[nodiscard]] bool is_outdated(std::size_t row, const Owner& id, const Versions::Sighting& news,
                                 const Scope& scope) const {
    const Versions& versions = kinds_[row].versions;
    const Scope::Part& part = scope.parts[row];
    if (is_superseded(row, part)) return true;
    const bool timed = scope.since != never;
    if (timed && versions.heard_since(id, scope.since) && (news.version == 0 || versions.is_late(id, news)))
      return true;
    // The caller's word that it asked after all that was heard counts, unless a holding could be lost by it.
    if (timed && part.version == 0 && !holds(row)) return false;
    return versions.knows_newer(id, std::max(news.version, part.version), listings_);
  }

  void record(Follower& follower, Observed& object, const Versions::Sighting& news, Time now) {
    const FollowedKind& row = table_.rows()[*object.row];
    Versions& versions = kinds_[*object.row].versions;
    const Owner& id = *object.id;
    const bool first = versions.find(id) == nullptr;
    const auto replaced = [&](const Owner& old) { row.gone({follower, old, false}); };
    versions.see(id, news, replaced);
    if (object.value) row.seen(object.value.get(), {follower, id, now, first, object.findings});
    versions.report(id, std::move(object.findings));
  }

  /// What holds nothing is kept by name, so it stays while a namesake lives.
  std::string bury(Follower& follower, std::size_t row, const Owner& id, std::uint64_t version, Time at, bool missed) {
    kinds_[row].versions.bury(id, version, at);
    if (!holds(row) && kinds_[row].versions.has_name(id)) return {};
    return table_.rows()[row].gone({follower, id, missed});
  }

  void drop_missing(Follower& follower, std::size_t row, const Scope& scope) {
    for (const Owner& id : kinds_[row].versions.missing(listings_, scope.since, scope.parts[row].version)) {
      if (const std::string held = bury(follower, row, id, 0, listed_time(scope), true); !held.empty()) {
        kinds_[row].findings.push_back(
            finding("leaked", {label(row, id)}, "vanished without a delete event; freed " + held));
      }
    }
  }

  void note_nameless(const Observed& object) {
    std::vector<Finding>& findings = object.row ? kinds_[*object.row].findings : strays_;
    if (findings.empty() || findings.back() != object.findings.back()) findings.push_back(object.findings.back());
  }

  KindTable table_;
  std::vector<PerKind> kinds_;   // By row.
  std::vector<Finding> strays_;  // The entries whose kind cannot be told.
  std::set<std::string> skipped_;
  std::uint32_t listings_ = 0;
};

}  // namespace gpualloc::detail
