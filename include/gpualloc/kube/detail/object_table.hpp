#pragma once

#include <gpualloc/kube/detail/kind_table.hpp>
#include <gpualloc/kube/detail/object_index.hpp>
#include <gpualloc/kube/detail/versions.hpp>
#include <gpualloc/kube/object_name.hpp>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The objects of one kind in one cluster, each in the newest version that was given.
class ObjectTable {
 public:
  using Label = std::pair<std::string, std::string>;

  ObjectTable(std::string name, std::optional<std::string> of_group)
      : kind(std::move(name)), group(std::move(of_group)) {}

  /// Takes in a listing of the kind, made at `version` if that is not 0.
  /// With `typed`, that version is sure to hold for all of it. With `doubtful`, it may lack some objects.
  void list(std::vector<Json> listed, std::uint64_t version, bool typed, bool doubtful) {
    findings.clear();
    if (typed && versions_.supersede(version)) {
      findings.push_back(versions_.outdated(kind, version));
      return;
    }
    ++listings_;
    for (Json& object : listed) {
      const std::optional<Owner> id = identify(object);
      if (id) add_listed(*id, std::move(object), version);
      doubtful = doubtful || !id;
    }
    if (doubtful) return;
    for (const Owner& id : versions_.missing(listings_, never, version)) bury(id, 0);
    if (typed) versions_.set_listed_version(version);
  }

  /// Follows an event, unless it is late.
  void hear(const Json& object, bool deleted) {
    const std::optional<Owner> id = identify(object);
    const Versions::Sighting news{.version = version_of(object), .at = clock_, .gone = deleted};
    if (!id || versions_.is_late(*id, news)) return;
    if (!deleted) return see(*id, news, object);
    for (const Owner& older : versions_.older_namesakes(*id, news.version)) bury(older, 0);
    bury(*id, news.version);
  }

  /// These two go by no version.
  void put(const ObjectName& name, Json object) {
    erase(name);
    for (Label& label : labels_of(object)) labels[std::move(label)].insert(name);
    object["kind"] = kind;
    indexes.add(name, object);
    objects.emplace(name, std::move(object));
  }

  void erase(const ObjectName& name) {
    const auto at = objects.find(name);
    if (at == objects.end()) return;
    for (const Label& label : labels_of(at->second)) {
      const auto names = labels.find(label);
      names->second.erase(name);
      if (names->second.empty()) labels.erase(names);
    }
    indexes.remove(name, at->second);
    objects.erase(at);
  }

  std::string kind;
  std::optional<std::string> group;  // Empty until one of its objects states an `apiVersion`.
  std::map<ObjectName, Json> objects;
  std::map<Label, std::set<ObjectName>> labels;
  ObjectIndexes<ObjectName> indexes;
  std::vector<Finding> findings;

 private:
  /// A snapshot is told no time, so it counts deletions instead, and remembers this many.
  static constexpr int remembered_deletions = 10'000;

  static ObjectName name_in(const Owner& id) { return {std::string(id.ns()), std::string(id.name())}; }

  std::optional<Owner> identify(const Json& object) {
    std::optional<Owner> id = peek_owner(object, true, "");
    if (!id) {
      findings.push_back(finding("unreadable", {peek_label(kind, object), "metadata.name"},
                                 peek_meta(object, "name").empty() ? "is missing" : "is longer than 253 bytes"));
    }
    return id;
  }

  void add_listed(const Owner& id, Json object, std::uint64_t listed_at) {
    const std::uint64_t version = version_of(object);
    if (versions_.knows_newer(id, std::max(version, listed_at), listings_)) return versions_.keep(id, listings_);
    const auto [own, namesakes] = versions_.shown_in(listings_, id);
    if (const auto earlier = objects.find(name_in(id)); earlier != objects.end() && (own != nullptr || namesakes > 0)) {
      const std::uint64_t before = version_of(earlier->second);
      if (version != 0 && version < before) return;
      object["kind"] = kind;
      if ((version == 0 || before == 0 || version == before) && object != earlier->second)
        findings.push_back(finding("repeated", {peek_label(kind, object)}, Versions::listed_twice));
      if (own == nullptr) bury(*peek_owner(earlier->second, true, ""), 0);
    }
    see(id, {.version = version, .at = clock_, .listing = listings_}, std::move(object));
  }

  void see(const Owner& id, const Versions::Sighting& news, Json object) {
    versions_.see(id, news, [&](const Owner&) { count_deletion(); });
    put(name_in(id), std::move(object));
    versions_.tidy(clock_);
  }

  void bury(const Owner& id, std::uint64_t version) {
    count_deletion();
    versions_.bury(id, version, clock_);
    if (!versions_.has_name(id)) erase(name_in(id));
    versions_.tidy(clock_);
  }

  void count_deletion() noexcept { clock_ += Versions::memory / remembered_deletions; }

  static std::vector<Label> labels_of(const Json& object) {
    std::vector<Label> all;
    const Json& metadata = object.at("metadata");
    if (const auto spec = object.find("spec"); spec != object.end()) {
      const auto node = spec->find("nodeName");
      if (node != spec->end() && !node->is_structured()) all.emplace_back(bound_to, Cursor(*node, {}).text());
    }
    const auto map = metadata.find("labels");
    if (map == metadata.end() || !map->is_object()) return all;
    for (const auto& [key, value] : map->get_ref<const Json::object_t&>()) {
      if (!value.is_structured() && key != bound_to) all.emplace_back(key, Cursor(value, {}).text());
    }
    return all;
  }

  Versions versions_;
  std::uint32_t listings_ = 0;
  Time clock_{};
};

}  // namespace gpualloc::detail
