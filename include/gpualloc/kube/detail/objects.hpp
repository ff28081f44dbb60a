#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/detail/cursor.hpp>
#include <gpualloc/kube/detail/shape.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What counts as a whole listing, and what kind each of its objects is.
namespace gpualloc::detail {

/// A member that is text; empty if it is missing or anything else.
inline std::string_view text_in(const Json& object, std::string_view key) {
  const auto at = object.find(key);
  return at != object.end() && at->is_string() ? std::string_view(at->get_ref<const std::string&>()) : "";
}

/// The `kind` that the object itself states; empty if none.
inline std::string own_kind(const Json& object) { return std::string(text_in(object, "kind")); }

/// The object's `kind`. Items of a typed list have none, so a Pod, Node or ResourceQuota is also known by its shape.
/// Empty if neither tells.
GPUALLOC_DECL std::string kind_of(const Json& object);

/// `apps` for `apps/v1`; empty for `v1`.
inline std::string_view group_of(std::string_view api_version) noexcept {
  const std::size_t slash = api_version.find('/');
  const std::string_view group = api_version.substr(0, slash == std::string_view::npos ? 0 : slash);
  return group == "core" ? "" : group;
}

inline bool is_core_kind(std::string_view kind) noexcept {
  return kind == "Pod" || kind == "Node" || kind == "ResourceQuota";
}

/// What an object is. Either part is empty if nothing tells.
struct TypeMeta {
  std::string kind{};
  std::string api_version{};
  bool guessed = false;  ///< Only the object's shape tells its kind.

  /// An object that states no `apiVersion` may be of any group.
  [[nodiscard]] bool in(std::string_view group) const noexcept {
    return api_version.empty() || group_of(api_version) == group;
  }
  [[nodiscard]] bool is(std::string_view group, std::string_view name) const noexcept {
    return kind == name && in(group);
  }

  /// As kubectl writes it: `Pod`, `Node.longhorn.io`.
  [[nodiscard]] std::string qualified() const { return in("") ? kind : concat(kind, '.', group_of(api_version)); }

  /// The kind alone, unless it would then pass for a Pod, Node or ResourceQuota.
  [[nodiscard]] std::string name() const { return is_core_kind(kind) ? qualified() : kind; }
};

/// The type of an object: its own, else that of the typed list that it is in, else `kind_of`'s guess.
GPUALLOC_DECL TypeMeta type_of(const Json& object, const TypeMeta& of_list = {});

/// `Pod` for a `PodList`; empty for a `List`.
GPUALLOC_DECL TypeMeta type_of_items(const Json& list);

/// Whether `object` is a `List` or a typed list such as `PodList`.
GPUALLOC_DECL bool is_list(const Json& object);

/// The `resourceVersion` of an object or a list; 0 if it is missing or no number.
GPUALLOC_DECL std::uint64_t version_of(const Json& object);

/// What a listing says of itself.
struct Extent {
  struct List {
    TypeMeta items;
    std::uint64_t version;
  };
  std::vector<List> lists{};  ///< Of several lists of one type, the oldest.
  bool typed = false;         ///< It has nothing but typed lists, so it says nothing of other kinds.

  [[nodiscard]] GPUALLOC_DECL bool has_list_of(std::string_view group, std::string_view kind) const noexcept;

  /// The version at which it shows a kind; 0 if it does not say.
  [[nodiscard]] GPUALLOC_DECL std::uint64_t version(std::string_view group, std::string_view kind) const noexcept;

  /// For a typed listing that has no list of the `kinds` that its caller names.
  [[nodiscard]] GPUALLOC_DECL Error is_not_of(std::string_view kinds) const;
};

/// Is shown the parts of a listing in order, and refuses what is not provably all of one: that would read as if the
/// objects that it lacks were gone. `depth` is the number of lists around a part. Each member throws `Error`.
class ListingCheck {
 public:
  /// With `names`, text may stand for an object.
  explicit ListingCheck(bool names = false) : names_(names) {}

  GPUALLOC_DECL void item(const Json& object, const TypeMeta& type, std::size_t depth);

  /// Comes after the list's items, and needs its `items` member only to see that it is a list.
  GPUALLOC_DECL void list(const Json& head, std::size_t depth);

  [[nodiscard]] GPUALLOC_DECL Extent finish() const;

 private:
  struct Page {
    std::string kind;
    std::uint64_t version;
    std::size_t depth;
  };

  Extent extent_;
  std::optional<Page> unfinished_;         // The last list, if another page must follow it.
  std::optional<std::string> items_kind_;  // Of the items since the last list; empty if they differ.
  std::optional<Error> stray_;             // What is wrong with the first item that is no object.
  bool has_objects_ = false;
  bool untyped_ = false;
  bool names_;
};

/// One object of a listing.
struct Item {
  const Json& object;  ///< It may have only the members that were asked for.
  const TypeMeta& type;
  const std::function<Json()>& whole;  ///< Reads it again, with every member.
};
using ItemVisitor = std::function<void(const Item&)>;

/// Visits each object of some listing, with at least the members named, and shows all its parts to the check.
using ListingReader = std::function<void(const Shapes&, ListingCheck&, const ItemVisitor&)>;

/// Visits one object, or each in an array, a `List`, a typed list, or any nesting of those, and shows all to `check`.
GPUALLOC_DECL void walk_listing(const Json& objects, ListingCheck& check, const ItemVisitor& visit);

/// Calls `visit(object, kind)` for each object, or name of one, in a listing. @throws Error if it is not whole.
GPUALLOC_DECL void for_each_object(const Json& objects,
                                   const std::function<void(const Json&, const std::string&)>& visit);

}  // namespace gpualloc::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/kube/impl/objects.ipp>
#endif
