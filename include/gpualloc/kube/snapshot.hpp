#pragma once

#include <algorithm>
#include <functional>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/meta.hpp>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc {

/// The namespace (empty at cluster scope) and name of an object.
struct ObjectName {
  std::string ns{};
  std::string name{};

  friend auto operator<=>(const ObjectName&, const ObjectName&) = default;
};

namespace detail {

/// A snapshot indexes `spec.nodeName` as a label with this key, which no real label can have.
inline constexpr std::string_view bound_to = ".spec.nodeName";

inline ObjectName name_of(const Json& object) { return {peek_meta(object, "namespace"), peek_meta(object, "name")}; }

/// Whether both objects have a resource version, and that of `one` is the lower.
inline bool is_older(const Json& one, const Json& other) {
  const auto version = [](const Json& object) {
    return to_integer<std::uint64_t>(peek_meta(object, "resourceVersion"));
  };
  return version(one) && version(one) < version(other);
}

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
inline std::optional<Change> read_change(const Json& event, std::string_view cluster) {
  const Cursor root(event, {"watch event"});
  const std::string type = root["type"].text();
  if (type == "BOOKMARK") return std::nullopt;
  if (type == "ERROR") throw root.error("the watch failed; list again: " + quote(root["object"]["message"].text()));
  if (!type.empty() && type != "ADDED" && type != "MODIFIED" && type != "DELETED") {
    throw root["type"].expected("ADDED, MODIFIED, DELETED, BOOKMARK or ERROR");
  }
  const Cursor object = root["object"].required();
  if (object["metadata"]["name"].text().empty()) throw object["metadata"]["name"].error("is missing");
  std::string kind = kind_of(object.json());
  if (kind.empty()) throw object["kind"].error("is missing");
  return Change{&object.json(), std::move(kind), std::string(cluster), type.empty() || type == "ADDED",
                type == "DELETED"};
}

}  // namespace detail

/// The objects that planners observe, indexed by kind, name and label: those of the controller's own cluster (named
/// by the empty string) and of any others.
///
/// It tells "there are none" from "nobody looked": asking about a kind that no listing covered is an `Error`, so
/// that a missing input never reads as a deleted object. Pointers last until the next change. Not thread-safe.
class Snapshot {
 public:
  using Kinds = std::optional<std::vector<std::string>>;
  using Objects = std::vector<const Json*>;  ///< By namespace, then name.

  Snapshot() = default;
  explicit Snapshot(Json objects, const Kinds& kinds = {}) { sync(std::move(objects), kinds); }

  /// A complete listing of the `kinds` named (default: all) in one cluster. Objects of other kinds are skipped, and
  /// one without a name becomes a finding. @throws Error for a partial listing or an object of unknown kind.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): its items are moved out.
  void sync(Json objects, const Kinds& kinds = {}, std::string_view cluster = {}) {
    std::map<std::string, Table, std::less<>> tables;
    for (const std::string& kind : kinds.value_or(std::vector<std::string>())) tables[kind];
    detail::for_each_object(objects, [&](const Json& object, std::string kind) {
      if (kind.empty() && kinds && kinds->size() == 1) kind = kinds->front();
      if (kind.empty() && !detail::peek_meta(object, "name").empty()) {
        throw Error({detail::peek_label("object", object), "kind"}, "is missing");
      }
      if (kinds && !tables.contains(kind)) return;
      tables[kind].put(std::move(const_cast<Json&>(object)), kind);  // It is part of `objects`, which is ours.
    });
    Place& place = places_[std::string(cluster)];
    if (!kinds) place.tables.clear();
    for (auto& [kind, table] : tables) place.tables[kind] = std::move(table);
    place.complete = place.complete || !kinds;
    place.failure.reset();
  }

  /// A watch event. One of a kind that was never listed is dropped, as is one that is older than the object known.
  /// @throws Error if it is malformed.
  void apply(const Json& event, std::string_view cluster = {}) {
    const auto change = detail::read_change(event, cluster);
    const auto place = places_.find(cluster);
    if (!change || place == places_.end() || !place->second.covers(change->kind)) return;
    Table& table = place->second.tables[change->kind];
    const auto known = table.objects.find(detail::name_of(*change->object));
    if (known != table.objects.end() && detail::is_older(*change->object, known->second)) return;
    if (!change->deleted) return table.put(*change->object, change->kind);
    if (known == table.objects.end()) return;
    const std::string uid = detail::peek_meta(*change->object, "uid");
    const std::string known_uid = detail::peek_meta(known->second, "uid");
    if (uid.empty() || known_uid.empty() || uid == known_uid) table.erase(known);
  }

  /// Records that a cluster could not be read or written. No kind counts as listed there until it is synced again.
  void mark_unreachable(std::string_view cluster, std::string_view why = "unreachable") {
    places_[std::string(cluster)] = {.failure = detail::printable(why)};
  }

  /// Drops a cluster that no longer exists, with all that was listed in it.
  void forget(std::string_view cluster) { places_.erase(std::string(cluster)); }

  /// Whether the cluster has been synced or marked unreachable, and not forgotten since.
  [[nodiscard]] bool knows(std::string_view cluster) const { return places_.contains(cluster); }

  [[nodiscard]] bool listed(std::string_view kind, std::string_view cluster = {}) const {
    const auto place = places_.find(cluster);
    return place != places_.end() && place->second.covers(kind);
  }

  /// Null if there is no such object. @throws Error unless the kind is `listed`, as do the two below.
  [[nodiscard]] const Json* find(std::string_view kind, const ObjectName& name, std::string_view cluster = {}) const {
    const auto& objects = table(kind, cluster).objects;
    const auto at = objects.find(name);
    return at == objects.end() ? nullptr : &at->second;
  }

  [[nodiscard]] Objects list(std::string_view kind, std::string_view cluster = {}) const {
    Objects all;
    for (const auto& [name, object] : table(kind, cluster).objects) all.push_back(&object);
    return all;
  }

  /// The objects, of any namespace, whose label `key` is `value`.
  [[nodiscard]] Objects labelled(std::string_view kind, std::string_view key, std::string_view value,
                                 std::string_view cluster = {}) const {
    const Table& all = table(kind, cluster);
    const auto names = all.labels.find(Label(key, value));
    Objects found;
    if (names == all.labels.end()) return found;
    for (const ObjectName& name : names->second) found.push_back(&all.objects.at(name));
    return found;
  }

  /// The listed objects that could not be indexed.
  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> all;
    for (const auto& [cluster, place] : places_) {
      for (const auto& [kind, one] : place.tables) all.insert(all.end(), one.findings.begin(), one.findings.end());
    }
    std::ranges::sort(all);
    return all;
  }

 protected:
  void put(const std::string& kind, const ObjectName& name, Json object) {
    places_[""].tables[kind].put(name, std::move(object), kind);
  }
  void erase(const std::string& kind, const ObjectName& name) {
    Table& all = places_[""].tables[kind];
    if (const auto known = all.objects.find(name); known != all.objects.end()) all.erase(known);
  }

 private:
  using Label = std::pair<std::string, std::string>;

  struct Table {
    std::map<ObjectName, Json> objects;
    std::map<Label, std::set<ObjectName>> labels;
    std::vector<Finding> findings;

    static std::vector<Label> labels_of(const Json& object) {
      std::vector<Label> all;
      const Json& metadata = object.at("metadata");
      if (const auto spec = object.find("spec"); spec != object.end()) {
        const auto node = spec->find("nodeName");
        if (node != spec->end() && !node->is_structured())
          all.emplace_back(detail::bound_to, detail::Cursor(*node, {}).text());
      }
      const auto map = metadata.find("labels");
      if (map == metadata.end() || !map->is_object()) return all;
      for (const auto& [key, value] : map->get_ref<const Json::object_t&>()) {
        if (!value.is_structured() && key != detail::bound_to) all.emplace_back(key, detail::Cursor(value, {}).text());
      }
      return all;
    }

    void put(Json object, const std::string& kind) {
      const ObjectName name = detail::name_of(object);
      if (name.name.empty()) {
        const std::string label = detail::peek_label(kind.empty() ? "object" : kind, object);
        findings.push_back(detail::finding("unreadable", {label, "metadata.name"}, "is missing"));
        return;
      }
      put(name, std::move(object), kind);
    }

    void put(const ObjectName& name, Json object, const std::string& kind) {
      if (const auto old = objects.find(name); old != objects.end()) erase(old);
      for (Label& label : labels_of(object)) labels[std::move(label)].insert(name);
      object["kind"] = kind;
      objects.emplace(name, std::move(object));
    }

    void erase(std::map<ObjectName, Json>::iterator at) {
      for (const Label& label : labels_of(at->second)) {
        const auto names = labels.find(label);
        names->second.erase(at->first);
        if (names->second.empty()) labels.erase(names);
      }
      objects.erase(at);
    }
  };

  struct Place {
    std::map<std::string, Table, std::less<>> tables{};
    bool complete = false;  // A listing covered every kind.
    std::optional<std::string> failure{};

    [[nodiscard]] bool covers(std::string_view kind) const { return complete || tables.contains(kind); }
  };

  [[nodiscard]] const Table& table(std::string_view kind, std::string_view cluster) const {
    static const Table none;
    const auto place = places_.find(cluster);
    if (!listed(kind, cluster)) {
      const bool failed = place != places_.end() && place->second.failure;
      throw Error({cluster.empty() ? "" : detail::concat("cluster ", cluster)},
                  failed ? *place->second.failure
                         : detail::concat("no listing of ", detail::printable(kind), " objects was given"));
    }
    const auto at = place->second.tables.find(kind);
    return at == place->second.tables.end() ? none : at->second;
  }

  std::map<std::string, Place, std::less<>> places_;
};

namespace detail {

/// A snapshot that a follower fills, which has already told news from late events. Every kind counts as listed.
struct Inventory : Snapshot {
  Inventory() : Snapshot(Json::array()) {}
  using Snapshot::erase;
  using Snapshot::put;
};

}  // namespace detail
}  // namespace gpualloc
