#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <gpualloc/core/result.hpp>
#include <gpualloc/kube/action.hpp>
#include <gpualloc/kube/detail/observed.hpp>
#include <gpualloc/kube/detail/sightings.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc {

/// What a listing covers.
struct Listed {
  /// The kinds that it holds in full: `Pod`, `Node`, `ResourceQuota`. Other objects in it are ignored. Default: all.
  std::optional<std::vector<std::string>> kinds{};
  /// A time from before the list request was sent. Whatever was seen since then is kept. Default: nothing is newer.
  std::optional<Time> at{};
};

namespace detail {
struct FollowerAccess;
}  // namespace detail

/// What `Cluster`, `HostPorts` and the others share: a cache of Kubernetes objects, built by listings and kept up by
/// watch events, however late, repeated or lost those are. `sync`, `apply` and `expire` return the writes now due.
/// Not thread-safe. It is a base for this library's own classes, not for users'.
class Follower {
 public:
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  virtual ~Follower() = default;

  /// Replaces what is known with a complete listing: one object, an array, a `List`, or an array of pages or lists.
  /// Reservations are kept. An unreadable object becomes a finding, and keeps whatever it was known to hold.
  /// @throws Error if `objects` is not a complete listing.
  std::vector<Action> sync(const Json& objects, Time now, const Listed& listed = {}) {
    const Scope scope = scope_of(listed, now);
    return sync_observed(read_listing(objects, scope), scope);
  }

  /// Follows one watch event, `{"type": ..., "object": ...}`. A null type means `MODIFIED`. After an `ERROR` event
  /// nothing expires until the next pod event or listing of pods. After a 410, a pod event counts only once some kind
  /// has been listed again.
  /// @throws Error if the envelope is malformed; an unreadable object becomes a finding.
  std::vector<Action> apply(const Json& event, Time now) {
    return apply_event(detail::read_event(event, only_pods_ ? "Pod" : ""), now);
  }

  /// Ends overdue reservations. Call it every few seconds.
  std::vector<Action> expire(Time now) {
    if (watch_ == Watch::up) on_expire(now);
    return writes(now, true);
  }

  /// What is wrong in the objects given, sorted. What the last listing showed to have `leaked` is among them.
  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> found = current_findings();
    for (const PerKind& kind : kinds_) {
      found.insert(found.end(), kind.findings.begin(), kind.findings.end());
      for (const auto& [id, known] : kind.sightings)
        found.insert(found.end(), known.findings.begin(), known.findings.end());
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  /// Whether this replica leads, and has loaded a listing of pods since it began to. Nothing is handed out before.
  [[nodiscard]] bool ready() const noexcept { return leader_ && listed_; }

  /// A replica leads until told otherwise. One that is elected is not ready until its next `sync`.
  [[nodiscard]] bool leader() const noexcept { return leader_; }
  void set_leader(bool leader) noexcept {
    listed_ = listed_ && leader == leader_;
    leader_ = leader;
  }

 protected:
  using Kind = detail::Kind;
  using Findings = std::vector<Finding>;

  explicit Follower(bool only_pods) : only_pods_(only_pods) {}
  Follower(Follower&&) = default;
  Follower& operator=(Follower&&) = default;

  /// Why `who` cannot be served now, if so.
  [[nodiscard]] std::optional<Refusal> unready(std::string_view who) const {
    if (!leader_) return Refusal{Reason::not_leader, detail::printable(who) + ": this replica is not the leader"};
    if (listed_) return std::nullopt;
    return Refusal{Reason::not_ready,
                   detail::printable(who) + ": not ready: no complete listing of pods is loaded yet"};
  }

  /// What was last seen of a pod that exists, or null.
  [[nodiscard]] const detail::Sightings::Sighting* sighting(const Owner& pod) const {
    return kinds_[position(Kind::pod)].sightings.find(pod);
  }

  /// Whether a pod that the host still shows is known to be gone. No event would end what it was given now.
  [[nodiscard]] bool is_gone(const Owner& pod) const { return kinds_[position(Kind::pod)].sightings.is_gone(pod); }

  /// Notes a stored pod that the host has shown outside the watch, so that a later listing can tell that it is gone.
  void note_pod(const Owner& pod, Time now) {
    detail::Sightings& pods = kinds_[position(Kind::pod)].sightings;
    if (pods.find(pod) == nullptr) pods.note(pod, now);
  }

  /// A stored object is now like this. Findings about it last until it is next seen.
  virtual void on_pod(const Owner& id, const kube::Pod& pod, Findings& findings) = 0;
  virtual void on_node(const kube::Node& /*node*/, Time /*now*/, Findings& /*findings*/) {}
  virtual void on_quota(const kube::ResourceQuota& /*quota*/, Findings& /*findings*/) {}
  /// An object is gone. `missed` means that only a listing showed it. Returns what it still held, in words.
  virtual std::string on_gone(Kind kind, const Owner& id, bool missed) = 0;
  /// Brackets a listing, whose objects come in any order.
  virtual void on_listing(bool /*begins*/, Time /*now*/) {}
  virtual void on_expire(Time now) = 0;
  /// The writes that the last call made due; with `all`, those still outstanding too.
  virtual std::vector<Action> due(Time /*now*/, bool /*all*/) { return {}; }
  /// Findings that concern several objects.
  [[nodiscard]] virtual Findings current_findings() const = 0;

 private:
  friend detail::FollowerAccess;
  enum class Watch : std::uint8_t { up, broken, expired };
  struct PerKind {
    detail::Sightings sightings;
    Findings findings;  // Of its last listing: leaks, and objects without a name.
  };
  struct Scope {
    std::array<bool, 3> covers{};
    Time now{};
    Time since = never;          // Anything heard from this time on is newer than the listing.
    std::string assumed_kind{};  // Of an object that shows none.
  };

  static constexpr std::size_t position(Kind kind) noexcept { return static_cast<std::size_t>(kind); }
  [[nodiscard]] bool follows(Kind kind) const noexcept { return !only_pods_ || kind == Kind::pod; }

  [[nodiscard]] Scope scope_of(const Listed& listed, Time now) const {
    Scope scope{.now = now, .since = listed.at.value_or(never), .assumed_kind = only_pods_ ? "Pod" : ""};
    for (const Kind kind : detail::all_kinds) scope.covers[position(kind)] = !listed.kinds && follows(kind);
    for (const std::string& name : listed.kinds.value_or(std::vector<std::string>{})) {
      const auto kind = detail::to_kind(name);
      if (!kind) throw Error({"listing", "kinds"}, detail::quote(name) + " is not Pod, Node or ResourceQuota");
      scope.covers[position(*kind)] = follows(*kind);
      if (listed.kinds && listed.kinds->size() == 1) scope.assumed_kind = detail::kind_name(*kind);
    }
    return scope;
  }

  static std::vector<detail::Observed> read_listing(const Json& objects, const Scope& scope) {
    std::vector<detail::Observed> all;
    detail::for_each_object(objects, [&](const Json& object, const std::string& kind) {
      if (auto seen = detail::observe(object, kind.empty() ? scope.assumed_kind : kind))
        all.push_back(*std::move(seen));
    });
    return all;
  }

  std::vector<Action> sync_observed(const std::vector<detail::Observed>& objects, const Scope& scope) {
    begin_listing(scope);
    for (const detail::Observed& object : objects) add_listed(object, scope);
    return end_listing(scope);
  }

  void begin_listing(const Scope& scope) {
    ++listings_;
    for (const Kind kind : detail::all_kinds) {
      if (scope.covers[position(kind)]) kinds_[position(kind)].findings.clear();
    }
    on_listing(true, scope.now);
  }

  void add_listed(const detail::Observed& object, const Scope& scope) {
    if (object.kind && !scope.covers[position(*object.kind)]) return;
    if (!object.kind || !object.id) {
      note_nameless(object);
      return;
    }
    detail::Sightings& sightings = kinds_[position(*object.kind)].sightings;
    auto news = news_of(object, listed_time(scope));
    news.listing = listings_;
    if (scope.since != never && sightings.heard_since(*object.id, scope.since) &&
        (object.version == 0 || sightings.is_late(*object.id, news))) {
      return;
    }
    const auto [earlier, namesakes] = sightings.shown_in(listings_, *object.id);
    const auto repeated = [&](std::string_view problem) {
      const std::string kind = detail::lower(detail::kind_name(*object.kind));
      return detail::finding("repeated", {detail::object_label(kind, object.id->ns(), object.id->name())}, problem);
    };
    if (namesakes >= detail::Sightings::most_namesakes) {
      note_nameless({.kind = object.kind,
                     .content = repeated(detail::concat("is listed with more than the limit of ", namesakes,
                                                        " UIDs; the rest are left out"))});
      return;
    }
    if (earlier != nullptr && (earlier->version == 0 || object.version == 0)) {
      news.findings.push_back(repeated("is listed twice, with no resourceVersion to tell the newer; the last counts"));
    } else if (earlier != nullptr && earlier->version > object.version) {
      return;
    }
    record(*object.kind, *object.id, object, std::move(news), scope.now);
  }

  std::vector<Action> end_listing(const Scope& scope) {
    for (const Kind kind : detail::all_kinds) {
      if (!scope.covers[position(kind)]) continue;
      PerKind& state = kinds_[position(kind)];
      for (const Owner& id : state.sightings.missing(listings_, scope.since)) {
        state.sightings.bury(id, 0, listed_time(scope));
        if (const std::string held = on_gone(kind, id, true); !held.empty()) {
          state.findings.push_back(
              detail::finding("leaked", {detail::pod_label(id)}, "vanished without a delete event; freed " + held));
        }
      }
      state.sightings.tidy(scope.now);
    }
    if (scope.covers[position(Kind::pod)]) {
      listed_ = true;
      watch_ = Watch::up;
    } else if (watch_ == Watch::expired) {
      watch_ = Watch::broken;  // The 410 named no kind, and may have been this one's. A pod event will tell.
    }
    on_listing(false, scope.now);
    return writes(scope.now, true);
  }

  /// The latest time at which the listing is sure to have been true.
  static Time listed_time(const Scope& scope) noexcept {
    return std::max(scope.since == never ? scope.now : scope.since, Time::min() + Duration(1)) - Duration(1);
  }

  std::vector<Action> apply_event(const detail::Event& event, Time now) {
    using Type = detail::Event::Type;
    if (event.type == Type::expired) watch_ = Watch::expired;
    if (watch_ != Watch::expired && event.of_pods) watch_ = event.type == Type::broken ? Watch::broken : Watch::up;
    return event.object ? follow(*event.object, event.type == Type::deleted, now) : std::vector<Action>();
  }

  std::vector<Action> follow(const detail::Observed& object, bool deleted, Time now) {
    if (object.kind && !follows(*object.kind)) return {};
    if (!object.kind || !object.id) {
      note_nameless(object);
      return {};
    }
    detail::Sightings& sightings = kinds_[position(*object.kind)].sightings;
    sightings.tidy(now);
    auto news = news_of(object, now);
    news.gone = deleted;
    if (sightings.is_late(*object.id, news)) return {};
    if (news.gone) {
      // A namesake that is known only from before this deletion was there before the deleted one: it is gone too.
      for (const Owner& older : sightings.older_namesakes(*object.id, object.version)) {
        sightings.bury(older, 0, now);
        on_gone(*object.kind, older, false);
      }
      sightings.bury(*object.id, object.version, now);
      on_gone(*object.kind, *object.id, false);
    } else {
      record(*object.kind, *object.id, object, std::move(news), now);
    }
    return writes(now, false);
  }

  static detail::Sightings::Sighting news_of(const detail::Observed& object, Time at) {
    const auto* pod = std::get_if<kube::Pod>(&object.content);
    return {.version = object.version, .at = at, .bound = pod != nullptr && !pod->node_name.empty()};
  }

  void record(Kind kind, const Owner& id, const detail::Observed& object, detail::Sightings::Sighting news, Time now) {
    Findings& findings = kinds_[position(kind)]
                             .sightings.see(id, std::move(news), [&](const Owner& old) { on_gone(kind, old, false); })
                             .findings;
    if (const auto* pod = std::get_if<kube::Pod>(&object.content)) on_pod(id, *pod, findings);
    if (const auto* node = std::get_if<kube::Node>(&object.content)) on_node(*node, now, findings);
    if (const auto* quota = std::get_if<kube::ResourceQuota>(&object.content)) on_quota(*quota, findings);
    if (const auto* problem = std::get_if<Finding>(&object.content)) findings.push_back(*problem);
    findings.insert(findings.end(), object.flaws.begin(), object.flaws.end());
  }

  void note_nameless(const detail::Observed& object) {
    Findings& findings = kinds_[position(object.kind.value_or(Kind::pod))].findings;
    const auto& problem = std::get<Finding>(object.content);
    if (findings.empty() || findings.back() != problem) findings.push_back(problem);
  }

  std::vector<Action> writes(Time now, bool all) {
    std::vector<Action> actions = due(now, all);
    if (!ready()) actions.clear();
    return actions;
  }

  std::array<PerKind, 3> kinds_;
  std::uint32_t listings_ = 0;
  Watch watch_ = Watch::up;
  bool only_pods_;
  bool leader_ = true;
  bool listed_ = false;
};

namespace detail {

/// The steps of `sync` and `apply` one by one, for readers that never hold a whole listing as JSON.
struct FollowerAccess {
  using Scope = Follower::Scope;
  static Scope scope(const Follower& self, const Listed& listed, Time now) { return self.scope_of(listed, now); }
  static std::vector<Action> sync(Follower& self, const std::vector<Observed>& objects, const Scope& scope) {
    return self.sync_observed(objects, scope);
  }
  /// An object that came by another way than the watch, and so says nothing of the watch's health.
  static void note(Follower& self, const Observed& object, Time now) { self.follow(object, false, now); }
  static void begin(Follower& self, const Scope& scope) { self.begin_listing(scope); }
  static void add(Follower& self, const Observed& object, const Scope& scope) { self.add_listed(object, scope); }
  static std::vector<Action> end(Follower& self, const Scope& scope) { return self.end_listing(scope); }
};

}  // namespace detail
}  // namespace gpualloc
