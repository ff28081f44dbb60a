#pragma once

#include <algorithm>
#include <functional>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/kube/detail/object_index.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/meta.hpp>
#include <gpualloc/kube/object_name.hpp>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {

/// A kind of object that a planner reads, so that its host must list and watch it.
struct Watch {
  std::string api_version{};
  std::string kind{};
  bool remote = false;  ///< In each cluster that the controller manages, not in its own.

  friend bool operator==(const Watch&, const Watch&) = default;
};

namespace detail {

inline ObjectName name_of(const Json& object) { return {peek_meta(object, "namespace"), peek_meta(object, "name")}; }

/// One label of an object that may be malformed; empty if it has none. It never throws.
inline std::string peek_label_value(const Json& object, std::string_view key) {
  const Json* at = &object;
  for (const std::string_view step : {std::string_view("metadata"), std::string_view("labels"), key}) {
    const auto next = at->find(step);
    if (next == at->end()) return {};
    at = &*next;
  }
  return at->is_structured() ? std::string() : Cursor(*at, {}).text();
}

/// A watch event, as a planner sees it.
struct Change {
  const Json* object = nullptr;
  std::string kind{};
  std::string cluster{};
  bool created = false;  ///< `ADDED`, or one of the objects of kopf's first listing.
  bool deleted = false;
};

/// Empty for a bookmark. The result points into `event`. @throws Error if it is malformed or reports a failed watch.
GPUALLOC_DECL std::optional<Change> read_change(const Json& event, std::string_view cluster);

/// What to ask of a type that is not watched and looks like a slip; else empty.
GPUALLOC_DECL std::string slip_among(const TypeMeta& type, std::span<const Watch> watches);

/// `GPU.tensor-fusion.ai`
inline std::string qualified(const Watch& watch) { return TypeMeta{watch.kind, watch.api_version}.qualified(); }

class ObjectTable;
class Place;
struct Places;
struct SnapshotAccess;

}  // namespace detail

class Planner;

/// The objects that planners observe, indexed by kind, name and label: those of the controller's own cluster (named
/// by the empty string) and of any others. Of each object it keeps the newest version, by the rules of `Follower`.
///
/// It tells "there are none" from "nobody looked": asking about a kind that no listing covered is an `Error`, so
/// that a missing input never reads as a deleted object. A kind whose name several API groups use is asked for as in
/// kubectl, `IPPool.nv-ipam.nvidia.com`; a planner sees only the groups that it watches.
/// Pointers last until the next change. Not thread-safe.
class Snapshot {
 public:
  using Kinds = std::optional<std::vector<std::string>>;
  using Objects = std::vector<const Json*>;  ///< By namespace, then name.

  GPUALLOC_DECL Snapshot() noexcept;
  GPUALLOC_DECL explicit Snapshot(Json objects, const Kinds& kinds = {});
  GPUALLOC_DECL Snapshot(const Snapshot& other);
  GPUALLOC_DECL Snapshot& operator=(const Snapshot& other);
  GPUALLOC_DECL Snapshot(Snapshot&& other) noexcept;
  GPUALLOC_DECL Snapshot& operator=(Snapshot&& other) noexcept;
  GPUALLOC_DECL ~Snapshot();

  /// A complete listing of the `kinds` named in one cluster (default: those of its typed lists, or else all). Objects
  /// of other kinds are skipped. One without a name becomes a finding, and then none is taken to be gone.
  /// @throws Error for a partial listing or an object of unknown kind.
  GPUALLOC_DECL void sync(Json objects, const Kinds& kinds = {}, std::string_view cluster = {});

  /// A watch event. One of a kind that was never listed is dropped, as is one that is older than what is known. The
  /// last 10,000 deletions of each kind are remembered. @throws Error if it is malformed.
  GPUALLOC_DECL void apply(const Json& event, std::string_view cluster = {});

  /// Records that a cluster could not be read or written. No kind counts as listed there until it is synced again.
  GPUALLOC_DECL void mark_unreachable(std::string_view cluster, std::string_view why = "unreachable");

  /// Drops a cluster that no longer exists, with all that was listed in it.
  GPUALLOC_DECL void forget(std::string_view cluster);

  /// Whether the cluster has been synced or marked unreachable, and not forgotten since.
  [[nodiscard]] GPUALLOC_DECL bool knows(std::string_view cluster) const;

  [[nodiscard]] GPUALLOC_DECL bool listed(std::string_view kind, std::string_view cluster = {}) const;

  /// Null if there is no such object. @throws Error unless the kind is `listed`, as do the two below.
  [[nodiscard]] GPUALLOC_DECL const Json* find(std::string_view kind, const ObjectName& name,
                                               std::string_view cluster = {}) const;

  [[nodiscard]] GPUALLOC_DECL Objects list(std::string_view kind, std::string_view cluster = {}) const;

  /// The objects, of any namespace, whose label `key` is `value`.
  [[nodiscard]] GPUALLOC_DECL Objects labelled(std::string_view kind, std::string_view key, std::string_view value,
                                               std::string_view cluster = {}) const;

  /// The listed objects that could not be indexed, or are listed twice with nothing to tell the newer.
  [[nodiscard]] GPUALLOC_DECL std::vector<Finding> findings() const;

 protected:
  GPUALLOC_DECL void put(const std::string& kind, const ObjectName& name, Json object);
  GPUALLOC_DECL void erase(const std::string& kind, const ObjectName& name);

 private:
  friend Planner;
  friend detail::SnapshotAccess;

  /// A view of `base` in which each watched kind means that of the watch's group. Both must outlive it.
  GPUALLOC_DECL Snapshot(const Snapshot& base, std::span<const Watch> watches) noexcept;

  /// What an owner reference names, or null. Its UID tells it in any API group, since a kind may be served in several.
  [[nodiscard]] GPUALLOC_DECL const Json* owner(std::string_view kind, const ObjectName& name,
                                                std::string_view uid) const;

  /// The names of the objects that have `value` in an index.
  [[nodiscard]] GPUALLOC_DECL const std::set<ObjectName>& indexed(const detail::ObjectIndex& index,
                                                                  std::string_view value) const;

  /// A value that `make` works out from the objects. It is kept until they change.
  [[nodiscard]] GPUALLOC_DECL std::shared_ptr<void> derived(const std::string& name,
                                                            const std::function<std::shared_ptr<void>()>& make) const;

  [[nodiscard]] GPUALLOC_DECL const detail::Places& places() const noexcept;
  [[nodiscard]] GPUALLOC_DECL const detail::ObjectTable& table(std::string_view kind, std::string_view cluster) const;
  GPUALLOC_DECL detail::Place& open(std::string_view cluster);

  std::unique_ptr<detail::Places> own_;  // Null while there is none.
  const detail::Places* viewed_ = nullptr;
  std::span<const Watch> watches_;
};

namespace detail {

/// What only the library's own planners ask of a snapshot: its private members of these names.
struct SnapshotAccess {
  static const Json* owner(const Snapshot& observed, std::string_view kind, const ObjectName& name,
                           std::string_view uid) {
    return observed.owner(kind, name, uid);
  }
  static const std::set<ObjectName>& indexed(const Snapshot& observed, const ObjectIndex& index,
                                             std::string_view value) {
    return observed.indexed(index, value);
  }
  static std::shared_ptr<void> derived(const Snapshot& observed, const std::string& name,
                                       const std::function<std::shared_ptr<void>()>& make) {
    return observed.derived(name, make);
  }
};

/// A snapshot that a follower fills, which has already told news from late events. Every kind counts as listed.
struct Inventory : Snapshot {
  Inventory() : Snapshot(Json::array()) {}
  using Snapshot::erase;
  using Snapshot::put;
};

}  // namespace detail
}  // namespace gpualloc

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/kube/impl/snapshot.ipp>
#endif
