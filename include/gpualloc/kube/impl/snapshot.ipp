#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/derived.hpp>
#include <gpualloc/kube/detail/object_table.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <map>
#include <set>
#include <utility>

namespace gpualloc {
namespace detail {

/// A kind, and its API group if that is known.
struct GroupKind {
  std::string kind;
  std::optional<std::string> group;

  /// Reads `IPPool` or `IPPool.nv-ipam.nvidia.com`.
  static GroupKind named(std::string_view text) {
    const std::size_t dot = text.find('.');
    if (dot == std::string_view::npos) return of({std::string(text)});
    return {std::string(text.substr(0, dot)), std::string(text.substr(dot + 1))};
  }

  static GroupKind of(const TypeMeta& type) {
    if (type.api_version.empty() && !is_core_kind(type.kind)) return {type.kind, std::nullopt};
    return {type.kind, std::string(group_of(type.api_version))};
  }

  [[nodiscard]] bool may_be(const std::string& name, const std::optional<std::string>& in) const {
    return kind == name && (!group || !in || group == in);
  }
};

/// What a snapshot holds of one cluster.
class Place {
 public:
  [[nodiscard]] bool covers(const GroupKind& wanted) const {
    const auto [first, last] = tables.equal_range(wanted.kind);
    return complete || whole_kinds.contains(wanted.kind) ||
           std::any_of(first, last, [&](const auto& one) { return wanted.may_be(one.first, one.second.group); });
  }

  /// Null if there is none. Of several groups, Kubernetes' own is meant. @throws Error if that does not settle it.
  [[nodiscard]] const ObjectTable* find(const GroupKind& wanted) const {
    std::vector<const ObjectTable*> all;
    for (auto [at, last] = tables.equal_range(wanted.kind); at != last; ++at) {
      const ObjectTable& table = at->second;
      if (!wanted.may_be(table.kind, table.group)) continue;
      if (!table.group || !contains(*table.group, ".")) return &table;
      all.push_back(&table);
    }
    if (all.size() > 1) std::erase_if(all, [](const ObjectTable* table) { return table->objects.empty(); });
    if (all.size() <= 1) return all.empty() ? nullptr : all.front();
    throw Error({"snapshot", "kind"},
                concat(quote(wanted.kind), " is in several API groups; ask for ",
                       printable(concat(wanted.kind, '.', *all[0]->group, " or ", wanted.kind, '.', *all[1]->group))));
  }

  /// The table for objects of a type. Those that state no group join the first of their kind.
  ObjectTable& open(const GroupKind& type) {
    for (auto [at, last] = tables.equal_range(type.kind); at != last; ++at) {
      ObjectTable& table = at->second;
      if (!type.may_be(table.kind, table.group)) continue;
      if (!table.group) table.group = type.group;
      return table;
    }
    return tables.emplace(type.kind, ObjectTable(type.kind, type.group))->second;
  }

  std::multimap<std::string, ObjectTable> tables;
  std::set<std::string> whole_kinds;  // A listing covered every group of these.
  std::vector<Finding> strays;        // The entries whose kind cannot be told.
  bool complete = false;              // A listing covered every kind.
  std::optional<std::string> failure;
};

struct Places {
  std::map<std::string, Place, std::less<>> by_name;
  DerivedValues derived;

  [[nodiscard]] const Place* find(std::string_view cluster) const {
    const auto at = by_name.find(cluster);
    return at == by_name.end() ? nullptr : &at->second;
  }
};

/// A listing for a snapshot, read and checked before anything changes.
class SortedListing {
 public:
  /// The objects are moved out of `objects`. @throws Error if it is not a whole listing.
  SortedListing(Json& objects, const Snapshot::Kinds& kinds) : by_name_(kinds.has_value()) {
    for (const std::string& kind : kinds.value_or(std::vector<std::string>()))
      covered_.push_back(GroupKind::named(kind));
    ListingCheck check;
    walk_listing(objects, check, [&](const Item& item) { add(const_cast<Json&>(item.object), item.type); });
    extent_ = check.finish();
    if (extent_.typed) narrow_to_lists();
  }

  void give_to(Place& place) && {
    const bool all = !by_name_ && !extent_.typed;
    for (const GroupKind& kind : covered_) {
      place.open(kind);
      if (!kind.group && !extent_.typed) place.whole_kinds.insert(kind.kind);
    }
    std::map<const ObjectTable*, std::vector<Json>> by_table;
    for (auto& [type, object] : objects_) by_table[&place.open(type)].push_back(std::move(object));
    for (auto& [kind, table] : place.tables) {
      const bool covered = all || is_covered({kind, table.group});
      if (!covered && !by_table.contains(&table)) continue;
      const std::string group = table.group.value_or("");
      const bool typed = extent_.typed && covered;
      table.list(std::move(by_table[&table]), extent_.version(group, kind), typed, !covered || !strays_.empty());
    }
    place.strays = std::move(strays_);
    place.complete = place.complete || all;
    place.failure.reset();
  }

 private:
  [[nodiscard]] bool is_covered(const GroupKind& type) const {
    return std::ranges::any_of(covered_, [&](const GroupKind& one) { return one.may_be(type.kind, type.group); });
  }

  void add(Json& object, TypeMeta type) {
    const bool one_kind = by_name_ && covered_.size() == 1 && object.is_object();
    if (one_kind && (type.kind.empty() || (type.guessed && !is_core_kind(covered_.front().kind))))
      type.kind = covered_.front().kind;
    if (type.kind.empty()) {
      const std::string label = peek_label("object", object);
      if (!peek_meta(object, "name").empty()) throw Error({label, "kind"}, "is missing");
      strays_.push_back(finding("unreadable", {label, "metadata.name"}, "is missing"));
    } else if (GroupKind kind = GroupKind::of(type); !by_name_ || is_covered(kind)) {
      objects_.emplace_back(std::move(kind), std::move(object));
    }
  }

  void narrow_to_lists() {
    std::vector<GroupKind> borne_out;
    for (const Extent::List& list : extent_.lists) {
      if (GroupKind kind = GroupKind::of(list.items); !by_name_ || is_covered(kind))
        borne_out.push_back(std::move(kind));
    }
    if (borne_out.empty() && !covered_.empty()) throw extent_.is_not_of(covered_.front().kind);
    covered_ = std::move(borne_out);
  }

  bool by_name_;
  std::vector<GroupKind> covered_;
  std::vector<std::pair<GroupKind, Json>> objects_;
  std::vector<Finding> strays_;
  Extent extent_;
};

/// The kind that is meant by a name, for whoever has these watches.
inline GroupKind kind_meant(std::string_view kind, std::span<const Watch> watches) {
  const auto watch = std::ranges::find(watches, kind, &Watch::kind);
  return watch == watches.end() ? GroupKind::named(kind) : GroupKind::of({watch->kind, watch->api_version});
}

GPUALLOC_DECL std::optional<Change> read_change(const Json& event, std::string_view cluster) {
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

GPUALLOC_DECL std::string slip_among(const TypeMeta& type, std::span<const Watch> watches) {
  std::string slip;
  for (const Watch& watch : watches) {
    if (type.is(group_of(watch.api_version), watch.kind)) return {};
    if (slip.empty()) slip = slip_for(type, group_of(watch.api_version), watch.kind);
  }
  return slip.empty() ? slip_in_letters(type) : slip;
}

}  // namespace detail

GPUALLOC_DECL Snapshot::Snapshot() noexcept = default;
GPUALLOC_DECL Snapshot::Snapshot(Json objects, const Kinds& kinds) { sync(std::move(objects), kinds); }
GPUALLOC_DECL Snapshot::Snapshot(const Snapshot& base, std::span<const Watch> watches) noexcept
    : viewed_(&base.places()), watches_(watches) {}
GPUALLOC_DECL Snapshot::Snapshot(const Snapshot& other)
    : own_(std::make_unique<detail::Places>(other.places())), watches_(other.watches_) {}
GPUALLOC_DECL Snapshot& Snapshot::operator=(const Snapshot& other) {
  if (this != &other) *this = Snapshot(other);
  return *this;
}
GPUALLOC_DECL Snapshot::Snapshot(Snapshot&& other) noexcept = default;
GPUALLOC_DECL Snapshot& Snapshot::operator=(Snapshot&& other) noexcept = default;
GPUALLOC_DECL Snapshot::~Snapshot() = default;

GPUALLOC_DECL const detail::Places& Snapshot::places() const noexcept {
  static const detail::Places none;
  if (viewed_ != nullptr) return *viewed_;
  return own_ == nullptr ? none : *own_;
}

GPUALLOC_DECL detail::Place& Snapshot::open(std::string_view cluster) {
  if (own_ == nullptr) own_ = std::make_unique<detail::Places>();
  own_->derived.clear();
  return own_->by_name[std::string(cluster)];
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): its items are moved out.
GPUALLOC_DECL void Snapshot::sync(Json objects, const Kinds& kinds, std::string_view cluster) {
  detail::SortedListing listing(objects, kinds);
  std::move(listing).give_to(open(cluster));
}

GPUALLOC_DECL void Snapshot::apply(const Json& event, std::string_view cluster) {
  const auto change = detail::read_change(event, cluster);
  const detail::Place* place = places().find(cluster);
  if (!change || place == nullptr) return;
  const auto type = detail::GroupKind::of(detail::type_of(*change->object));
  if (place->covers(type)) open(cluster).open(type).hear(*change->object, change->deleted);
}

GPUALLOC_DECL void Snapshot::mark_unreachable(std::string_view cluster, std::string_view why) {
  detail::Place& place = open(cluster);
  place = {};
  place.failure = detail::printable(why);
}

GPUALLOC_DECL void Snapshot::forget(std::string_view cluster) {
  if (own_ == nullptr) return;
  own_->derived.clear();
  own_->by_name.erase(std::string(cluster));
}

GPUALLOC_DECL bool Snapshot::knows(std::string_view cluster) const { return places().find(cluster) != nullptr; }

GPUALLOC_DECL bool Snapshot::listed(std::string_view kind, std::string_view cluster) const {
  const detail::Place* place = places().find(cluster);
  return place != nullptr && place->covers(detail::kind_meant(kind, watches_));
}

GPUALLOC_DECL const detail::ObjectTable& Snapshot::table(std::string_view kind, std::string_view cluster) const {
  static const detail::ObjectTable none({}, {});
  const detail::Place* place = places().find(cluster);
  const detail::GroupKind meant = detail::kind_meant(kind, watches_);
  if (place == nullptr || !place->covers(meant)) {
    const bool failed = place != nullptr && place->failure;
    throw Error({cluster.empty() ? "" : detail::concat("cluster ", cluster)},
                failed ? *place->failure
                       : detail::concat("no listing of ", detail::printable(meant.kind), " objects was given"));
  }
  const detail::ObjectTable* found = place->find(meant);
  return found == nullptr ? none : *found;
}

GPUALLOC_DECL const Json* Snapshot::find(std::string_view kind, const ObjectName& name,
                                         std::string_view cluster) const {
  const auto& objects = table(kind, cluster).objects;
  const auto at = objects.find(name);
  return at == objects.end() ? nullptr : &at->second;
}

GPUALLOC_DECL Snapshot::Objects Snapshot::list(std::string_view kind, std::string_view cluster) const {
  Objects all;
  for (const auto& [name, object] : table(kind, cluster).objects) all.push_back(&object);
  return all;
}

GPUALLOC_DECL Snapshot::Objects Snapshot::labelled(std::string_view kind, std::string_view key, std::string_view value,
                                                   std::string_view cluster) const {
  const detail::ObjectTable& all = table(kind, cluster);
  const auto names = all.labels.find(detail::ObjectTable::Label(key, value));
  Objects found;
  if (names == all.labels.end()) return found;
  for (const ObjectName& name : names->second) found.push_back(&all.objects.at(name));
  return found;
}

GPUALLOC_DECL const Json* Snapshot::owner(std::string_view kind, const ObjectName& name, std::string_view uid) const {
  const detail::Place* place = places().find("");
  if (place == nullptr) return nullptr;
  for (auto [at, last] = place->tables.equal_range(std::string(kind)); at != last; ++at) {
    const auto found = at->second.objects.find(name);
    if (found != at->second.objects.end() && detail::peek_meta(found->second, "uid") == uid) return &found->second;
  }
  return nullptr;
}

GPUALLOC_DECL const std::set<ObjectName>& Snapshot::indexed(const detail::ObjectIndex& index,
                                                            std::string_view value) const {
  const detail::ObjectTable& all = table(index.kind, {});
  return all.indexes.find(index, value, all.objects);
}

GPUALLOC_DECL std::shared_ptr<void> Snapshot::derived(const std::string& name,
                                                      const std::function<std::shared_ptr<void>()>& make) const {
  return places().derived.find(name, make);
}

GPUALLOC_DECL std::vector<Finding> Snapshot::findings() const {
  std::vector<Finding> all;
  for (const auto& [cluster, place] : places().by_name) {
    all.insert(all.end(), place.strays.begin(), place.strays.end());
    for (const auto& [kind, one] : place.tables) all.insert(all.end(), one.findings.begin(), one.findings.end());
  }
  std::ranges::sort(all);
  return all;
}

GPUALLOC_DECL void Snapshot::put(const std::string& kind, const ObjectName& name, Json object) {
  open("").open(detail::GroupKind::named(kind)).put(name, std::move(object));
}

GPUALLOC_DECL void Snapshot::erase(const std::string& kind, const ObjectName& name) {
  open("").open(detail::GroupKind::named(kind)).erase(name);
}

}  // namespace gpualloc
