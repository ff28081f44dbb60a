#pragma once

#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/kube/action.hpp>
#include <gpualloc/kube/detail/kinds.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/node.hpp>
#include <gpualloc/kube/pod.hpp>
#include <gpualloc/kube/resource_quota.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc {

/// What a listing covers.
struct Listed {
  /// The kinds that it holds in full, such as `Pod`. Other objects in it are ignored. Default: all. Typed lists, such
  /// as a `PodList`, never cover more than their own kinds.
  std::optional<std::vector<std::string>> kinds{};
  /// A time from before the list request was sent. Whatever was seen since then is kept. Default: nothing is newer.
  std::optional<Time> at{};
};

namespace detail {

class Store;

/// The last that was seen of an object that exists.
struct LastSeen {
  std::uint64_t version = 0;  ///< 0 if unknown.
  bool bound = false;
};

}  // namespace detail

/// A listing that a follower is being given piece by piece. The follower must outlive it, and must not be moved.
class Listing {
 public:
  GPUALLOC_DECL Listing(Listing&& other) noexcept;
  GPUALLOC_DECL Listing& operator=(Listing&& other) noexcept;
  GPUALLOC_DECL ~Listing();

  /// Reads more of it: an object, a page, a list, or an array of those. It does not use the follower, so it needs no
  /// lock. @throws Error if that is no part of a listing; the listing can then not be finished.
  GPUALLOC_DECL void add(const Json& objects);

  /// Does what `sync` does. @throws Error, with nothing changed, if a page is missing.
  GPUALLOC_DECL std::vector<Action> finish();

  /// The same two steps for this library's own readers, which check the listing themselves.
  GPUALLOC_DECL void add(const Json& object, const detail::TypeMeta& type);
  GPUALLOC_DECL std::vector<Action> finish(const detail::Extent& extent);

 private:
  friend Follower;
  struct State;

  GPUALLOC_DECL explicit Listing(std::unique_ptr<State> state) noexcept;
  [[nodiscard]] GPUALLOC_DECL State& open() const;

  std::unique_ptr<State> state_;  // Null once it has finished or failed.
};

/// What `Cluster`, `HostPorts` and the others share: a cache of Kubernetes objects, built by listings and kept up by
/// watch events, however late, repeated or lost those are. `sync`, `apply` and `expire` return the writes now due.
/// Not thread-safe. It is a base for this library's own classes, not for users'.
class Follower {
 public:
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  GPUALLOC_DECL virtual ~Follower();

  /// Replaces what is known with a complete listing: one object, an array, a `List`, or an array of pages or lists.
  /// Reservations are kept, and so is whatever is known in a later version than the listing's. An unreadable object
  /// becomes a finding, and keeps whatever it was known to hold; if not even its name can be read, nothing is freed.
  /// @throws Error if `objects` is not a complete listing.
  GPUALLOC_DECL std::vector<Action> sync(const Json& objects, Time now, const Listed& listed = {});

  /// `sync` in steps, so that no more than a page is ever held as JSON. Nothing changes until the listing is finished.
  /// @throws Error if a kind that is named is not followed.
  [[nodiscard]] GPUALLOC_DECL Listing begin_listing(Time now, const Listed& listed = {});

  /// The same for a new follower's first listing, in less memory: each object takes effect as it is added, so the
  /// follower must be thrown away if a step fails.
  [[nodiscard]] GPUALLOC_DECL Listing begin_load(Time now);

  /// Follows one watch event, `{"type": ..., "object": ...}`. A null type means `MODIFIED`. After an `ERROR` event
  /// nothing expires until the next pod event or listing of pods. After a 410, a pod event counts only once some kind
  /// has been listed again.
  /// @throws Error if the envelope is malformed; an unreadable object becomes a finding.
  GPUALLOC_DECL std::vector<Action> apply(const Json& event, Time now);

  /// Ends overdue reservations. Call it every few seconds.
  GPUALLOC_DECL std::vector<Action> expire(Time now);

  /// What is wrong in the objects given, sorted. What the last listing showed to have `leaked` is among them.
  [[nodiscard]] GPUALLOC_DECL std::vector<Finding> findings() const;

  /// Whether this replica leads, has loaded a listing of pods since it began to, and has one of any other kind that it
  /// cannot do without. Nothing is handed out before.
  [[nodiscard]] bool ready() const noexcept { return leader_ && listed_; }

  /// A replica leads until told otherwise. One that is elected is not ready until its next `sync`.
  [[nodiscard]] bool leader() const noexcept { return leader_; }
  GPUALLOC_DECL void set_leader(bool leader) noexcept;

  /// The members that it reads of each kind, for this library's own readers. They never change.
  [[nodiscard]] GPUALLOC_DECL const detail::Shapes& shapes() const noexcept;

 protected:
  using Findings = std::vector<Finding>;

  /// `assumed_kind` is that of an object that shows none.
  GPUALLOC_DECL explicit Follower(std::string assumed_kind = {});
  GPUALLOC_DECL Follower(Follower&& other) noexcept;
  GPUALLOC_DECL Follower& operator=(Follower&& other) noexcept;

  /// Adds a row to its table of kinds. Only a constructor may.
  GPUALLOC_DECL void follow(detail::FollowedKind row);

  /// What it knows of each kind. It keeps its address when the follower is moved.
  [[nodiscard]] const detail::Store& store() const noexcept { return *store_; }

  /// Why `who` cannot be served now, if so.
  [[nodiscard]] GPUALLOC_DECL std::optional<Refusal> unready(std::string_view who) const;

  /// Empty unless the object exists.
  [[nodiscard]] GPUALLOC_DECL std::optional<detail::LastSeen> last_seen(const Owner& id,
                                                                        std::string_view kind = "Pod") const;

  /// Whether an object that the host still shows is known to be gone. No event would end what it was given now.
  [[nodiscard]] GPUALLOC_DECL bool is_gone(const Owner& id, std::string_view kind = "Pod") const;

  /// Notes a stored pod that the host has shown outside the watch, so that a later listing can tell that it is gone.
  GPUALLOC_DECL void note_pod(const kube::Pod& pod, Time now);

  /// Follows an object that came by another way than the watch, and so says nothing of the watch's health.
  GPUALLOC_DECL void learn(const Json& object, std::string_view kind, Time now);

  /// Brackets a listing, whose objects come in any order.
  virtual void on_listing(bool /*begins*/, Time /*now*/) {}
  virtual void on_expire(Time now) = 0;
  /// The writes that the last call made due; with `all`, those still outstanding too.
  virtual std::vector<Action> due(Time /*now*/, bool /*all*/) { return {}; }
  /// Findings that concern several objects.
  [[nodiscard]] virtual Findings current_findings() const = 0;

 private:
  friend Listing;
  enum class Watch : std::uint8_t { up, broken, expired };

  GPUALLOC_DECL std::vector<Action> writes(Time now, bool all);

  std::unique_ptr<detail::Store> store_;
  std::string assumed_kind_;
  Watch watch_ = Watch::up;
  bool leader_ = true;
  bool listed_ = false;  // No kind is awaited.
};

namespace detail {

/// A follower of pods alone.
class PodFollower : public Follower {
 protected:
  GPUALLOC_DECL PodFollower();

  virtual void on_pod(const kube::Pod& pod, const Arrival& arrival) = 0;
  /// `missed` means that only a listing showed it. Returns what it still held, in words.
  virtual std::string on_gone(const Owner& id, bool missed) = 0;
};

}  // namespace detail
}  // namespace gpualloc

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/kube/impl/follower.ipp>
#endif
