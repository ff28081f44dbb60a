#pragma once

#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/meta.hpp>
#include <utility>

namespace gpualloc::detail {

GPUALLOC_DECL std::string kind_of(const Json& object) {
  if (std::string kind = own_kind(object); !kind.empty()) return kind;
  const auto has = [&](std::string_view part, std::string_view key) {
    const auto at = object.find(part);
    return at != object.end() && at->contains(key);
  };
  if (has("spec", "containers")) return "Pod";
  if (has("spec", "hard")) return "ResourceQuota";
  if (has("status", "capacity") || has("status", "allocatable")) return "Node";
  return {};
}

GPUALLOC_DECL TypeMeta type_of(const Json& object, const TypeMeta& of_list) {
  TypeMeta type{own_kind(object), std::string(text_in(object, "apiVersion"))};
  if (!object.is_object()) return type;
  if (type.kind.empty()) type.kind = of_list.kind;
  if (type.kind.empty()) {
    type.kind = kind_of(object);
    type.guessed = true;
  } else if (type.api_version.empty() && type.kind == of_list.kind) {
    type.api_version = of_list.api_version;
  }
  return type;
}

GPUALLOC_DECL TypeMeta type_of_items(const Json& list) {
  const std::string_view kind = text_in(list, "kind");
  if (kind.size() <= 4) return {};
  return {std::string(kind.substr(0, kind.size() - 4)), std::string(text_in(list, "apiVersion"))};
}

GPUALLOC_DECL bool is_list(const Json& object) {
  const std::string_view kind = text_in(object, "kind");
  if (kind.empty()) return object.contains("items");
  return kind.ends_with("List") && (object.contains("items") || peek_meta(object, "name").empty());
}

GPUALLOC_DECL std::uint64_t version_of(const Json& object) {
  return to_integer<std::uint64_t>(peek_meta(object, "resourceVersion")).value_or(0);
}

GPUALLOC_DECL bool Extent::has_list_of(std::string_view group, std::string_view kind) const noexcept {
  return std::ranges::any_of(lists, [&](const List& list) { return list.items.is(group, kind); });
}

GPUALLOC_DECL std::uint64_t Extent::version(std::string_view group, std::string_view kind) const noexcept {
  std::optional<std::uint64_t> oldest;
  const bool has_own = has_list_of(group, kind);
  for (const List& list : lists) {
    if (has_own ? list.items.is(group, kind) : list.items.kind.empty())
      oldest = std::min(list.version, oldest.value_or(list.version));
  }
  return oldest.value_or(0);
}

GPUALLOC_DECL Error Extent::is_not_of(std::string_view kinds) const {
  return {{"listing", "kinds"},
          printable(concat("names ", kinds, ", but the listing is a list of ", lists.front().items.qualified()))};
}

inline Error partial_listing() {
  return {{"listing", "metadata.continue"}, "is set, so this is one page of a listing; join all the pages first"};
}

/// Why a mapping with neither a kind nor metadata is refused.
inline Error no_object(const Json& mapping) {
  const auto because = [](const std::string& cause) -> Error {
    return {{"listing"}, "holds a mapping that is no Kubernetes object; " + cause};
  };
  const std::string_view message = text_in(mapping, "message");
  if (!message.empty()) return because("it looks like a failed request: " + quote(message));
  if (mapping.contains("type")) return because("it looks like a watch event");
  if (mapping.empty()) return because("it has neither kind nor metadata");
  return because(concat("it has ", quote(mapping.begin().key()), ", but neither kind nor metadata"));
}

GPUALLOC_DECL void ListingCheck::item(const Json& object, const TypeMeta& type, std::size_t depth) {
  untyped_ = untyped_ || depth == 0;
  if (depth > 0 && items_kind_ != type.kind) items_kind_ = items_kind_ ? std::string() : type.kind;
  if (names_ && object.is_string()) return;
  if (!object.is_object()) {
    const Error problem = Cursor(object, {"listing"}).expected("a Kubernetes object");
    // In place of a list, this is what a failed request returned.
    if (depth == 0 && (object.is_string() || object.is_null())) throw Error(problem);
    if (!stray_) stray_ = problem;
    return;
  }
  if (!peek_meta(object, "name").empty()) {
    has_objects_ = true;
    return;
  }
  if (type.kind == "Status") {
    throw Error({"listing", "kind"},
                "\"Status\" is a failed request, not a listing: " + quote(text_in(object, "message")));
  }
  if (type.kind == "Table" || type.kind == "WatchEvent" || object.contains("items"))
    throw Error({"listing", "kind"}, quote(type.kind) + " is not a list of objects");
  if (type.kind.empty() && (!object.contains("metadata") || object.contains("message"))) throw no_object(object);
  const bool has_parts = object.contains("metadata") || object.contains("spec");
  has_objects_ = has_objects_ || is_core_kind(type.kind) || (!type.kind.empty() && has_parts);
  if (!stray_) stray_ = Error({"listing"}, "holds no Kubernetes object with a name");
}

GPUALLOC_DECL void ListingCheck::list(const Json& head, std::size_t depth) {
  const Cursor root(head, {"listing"});
  if (!head.contains("items")) throw root["items"].error("is missing, so this is not a whole list");
  if (root["items"] && !root["items"].json().is_array()) throw root["items"].expected("a list");
  if (head.contains("api_version"))
    throw root["api_version"].error("is the spelling of a client's to_dict(); pass the model itself");
  if (text_in(head, "kind").empty() && head.contains("apiVersion"))
    throw root["kind"].error("is missing; kubectl writes it after the items, so this dump was cut short");

  Extent::List list{type_of_items(head), version_of(head)};
  const std::string shown = std::exchange(items_kind_, std::nullopt).value_or("");
  Page page{list.items.kind.empty() ? shown : list.items.kind, list.version, depth};
  if (const std::optional<Page> before = std::exchange(unfinished_, std::nullopt)) {
    const bool other_kind = !before->kind.empty() && !page.kind.empty() && before->kind != page.kind;
    const bool other_version = before->version != 0 && page.version != 0 && before->version != page.version;
    if (other_kind || other_version || depth < before->depth) throw partial_listing();
  }
  if (!root["metadata"]["continue"].text().empty()) unfinished_ = std::move(page);

  has_objects_ = true;
  untyped_ = untyped_ || list.items.kind.empty();
  for (Extent::List& known : extent_.lists) {
    if (known.items.kind != list.items.kind || known.items.api_version != list.items.api_version) continue;
    known.version = std::min(known.version, list.version);
    return;
  }
  if (extent_.lists.size() == 1024) throw Error({"listing"}, "has lists of more than the limit of 1024 kinds");
  extent_.lists.push_back(std::move(list));
}

GPUALLOC_DECL Extent ListingCheck::finish() const {
  if (unfinished_) throw partial_listing();
  if (stray_ && !has_objects_) throw Error(*stray_);
  return {extent_.lists, !untyped_ && !extent_.lists.empty()};
}

GPUALLOC_DECL void walk_listing(const Json& objects, ListingCheck& check, const ItemVisitor& visit) {
  const Json* current = nullptr;
  const std::function<Json()> whole = [&] { return *current; };
  const auto walk = [&](const auto& self, const Json& value, const TypeMeta& of_list, int nesting,
                        std::size_t lists) -> void {
    if (nesting > deepest_json) throw too_deep({"listing"});
    if (value.is_array()) {
      for (const Json& item : value) self(self, item, of_list, nesting + 1, lists);
    } else if (is_list(value)) {
      if (const auto items = value.find("items"); items != value.end() && items->is_array())
        self(self, *items, type_of_items(value), nesting + 1, lists + 1);
      check.list(value, lists);
    } else {
      const TypeMeta type = type_of(value, of_list);
      check.item(value, type, lists);
      current = &value;
      visit({value, type, whole});
    }
  };
  if (!objects.is_structured()) throw Cursor(objects, {"listing"}).expected("an object or a list of objects");
  walk(walk, objects, {}, 0, 0);
}

GPUALLOC_DECL void for_each_object(const Json& objects,
                                   const std::function<void(const Json&, const std::string&)>& visit) {
  ListingCheck check(true);
  walk_listing(objects, check, [&](const Item& item) { visit(item.object, item.type.name()); });
  std::ignore = check.finish();
}

}  // namespace gpualloc::detail
