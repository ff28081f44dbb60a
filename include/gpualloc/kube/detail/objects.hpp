#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/cursor.hpp>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// The `kind` that the object itself states; empty if none.
inline std::string own_kind(const Json& object) {
  const auto kind = object.find("kind");
  return kind != object.end() && kind->is_string() ? kind->get<std::string>() : std::string();
}

/// The object's `kind`. Items of a typed list have none, so a Pod, Node or ResourceQuota is also known by its shape.
/// Empty if neither tells.
inline std::string kind_of(const Json& object) {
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

inline Error partial_listing() {
  return {{"listing", "metadata.continue"}, "is set, so this is one page of a listing; join all the pages first"};
}

/// The kind of an item: its own, else its list's, else `kind_of`'s guess.
/// @throws Error if it is the API server's report of a failure, which must never read as an empty listing.
inline std::string item_kind(const Json& object, std::string_view list_kind) {
  std::string kind = own_kind(object);
  if (kind.empty() && object.is_object()) kind = list_kind.empty() ? kind_of(object) : std::string(list_kind);
  if (kind != "Status") return kind;
  throw Error({"listing", "kind"},
              "\"Status\" is a failed request, not a listing: " + quote(Cursor(object, {"listing"})["message"].text()));
}

/// `Pod` for a `PodList`; empty for a `List`. @throws Error if its `items` is no list.
inline std::string kind_of_items(const Json& list) {
  const Cursor items = Cursor(list, {"listing"})["items"];
  if (items && !items.json().is_array()) throw items.expected("a list");
  const std::string kind = own_kind(list);
  return kind.substr(0, std::max<std::size_t>(kind.size(), 4) - 4);
}

inline bool has_more_pages(const Json& list) {
  return !Cursor(list, {"listing"})["metadata"]["continue"].text().empty();
}

/// Whether `object` is a `List` or a typed list such as `PodList`.
inline bool is_list(const Json& object) {
  const std::string kind = own_kind(object);
  return kind.ends_with("List") || (kind.empty() && object.contains("items"));
}

/// Calls `visit(object, kind)` for one object, or for each in an array, a `List`, a typed list, or any nesting of
/// those.
/// @throws Error for anything else, and if the last page of a paged listing is missing.
template <class Visit>
void for_each_object(const Json& objects, Visit visit) {
  bool more_pages = false;
  const auto walk = [&](const auto& self, const Json& value, std::string_view list_kind, int depth) -> void {
    if (depth > deepest_json) throw too_deep({"listing"});
    if (value.is_array()) {
      for (const Json& item : value) self(self, item, list_kind, depth + 1);
    } else if (is_list(value)) {
      const std::string kind = kind_of_items(value);
      if (const Cursor items = Cursor(value, {})["items"]) self(self, items.json(), kind, depth + 1);
      more_pages = has_more_pages(value);
    } else {
      visit(value, item_kind(value, list_kind));
    }
  };
  if (!objects.is_structured()) throw Cursor(objects, {"listing"}).expected("an object or a list of objects");
  walk(walk, objects, {}, 0);
  if (more_pages) throw partial_listing();
}

}  // namespace gpualloc::detail
