#pragma once

// Whether a write would change an observed object.

#include <gpualloc/kube/detail/cursor.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace gpualloc::detail {

/// The member of a mapping; `null` if `value` has none or is no mapping.
inline const Json& member_of(const Json& value, std::string_view key) {
  static const Json null;
  const auto at = value.find(key);
  return at == value.end() ? null : *at;
}

/// Whether a JSON merge patch would change `target`. An empty list or mapping equals an absent one, since Go's
/// clients drop them.
inline bool patch_changes(const Json& target, const Json& patch) {
  if (!patch.is_object()) return patch != target && !(target.is_null() && patch.is_array() && patch.empty());
  if (!target.is_object() && !target.is_null()) return true;
  for (const auto& [key, value] : patch.get_ref<const Json::object_t&>()) {
    if (patch_changes(member_of(target, key), value)) return true;
  }
  return false;
}

/// The path of the first field that a merge patch would change; empty if there is none.
inline std::string first_change(const Json& target, const Json& patch) {
  if (!patch.is_object()) return {};
  for (const auto& [key, value] : patch.get_ref<const Json::object_t&>()) {
    if (!patch_changes(member_of(target, key), value)) continue;
    const std::string inner = first_change(member_of(target, key), value);
    return inner.empty() ? key : concat(key, '.', inner);
  }
  return {};
}

/// Whether `desired` has a selector that `observed` lacks. Even an empty one may mean something else than none.
inline bool adds_selector(const Json& observed, const Json& desired) {
  if (!desired.is_object()) return false;
  for (const auto& [key, value] : desired.get_ref<const Json::object_t&>()) {
    const Json& stored = member_of(observed, key);
    if (key.ends_with("Selector") ? value.is_object() && stored.is_null() : adds_selector(stored, value)) return true;
  }
  return false;
}

/// The merge patch that makes `current` exactly `desired`: `desired`, with a `null` for each member that it lacks.
inline Json replacing(const Json& current, Json desired) {
  if (!current.is_object() || !desired.is_object()) return desired;
  for (const auto& [key, value] : current.get_ref<const Json::object_t&>()) {
    Json& wanted = desired[key];
    wanted = replacing(value, std::move(wanted));
  }
  return desired;
}

/// Whether `desired` leaves out a field that its manager owns. `owned` is that part of a `fieldsV1` tree.
inline bool drops_owned_field(const Json& observed, const Json& desired, const Json& owned) {
  if (!observed.is_object() || !owned.is_object()) return false;
  if (owned.empty()) return desired.is_object() && patch_changes(observed, replacing(observed, desired));
  for (const auto& [key, value] : observed.get_ref<const Json::object_t&>()) {
    const Json& inner = member_of(owned, "f:" + key);
    const Json& wanted = member_of(desired, key);
    if (!inner.is_null() && (wanted.is_null() || drops_owned_field(value, wanted, inner))) return true;
  }
  return false;
}

/// Whether a server-side apply of `desired` would change `observed`. Without `managedFields`, the whole `spec` is
/// taken to be the manager's, and labels and annotations that `desired` lacks to be someone else's.
inline bool apply_changes(const Json& observed, const Json& desired, std::string_view manager) {
  const Json& spec = member_of(observed, "spec");
  const Json& metadata = member_of(observed, "metadata");
  if (patch_changes(spec, member_of(desired, "spec")) || patch_changes(metadata, member_of(desired, "metadata"))) {
    return true;
  }
  if (adds_selector(spec, member_of(desired, "spec"))) return true;
  for (const Json& entry : member_of(metadata, "managedFields")) {
    if (member_of(entry, "manager") == Json(manager) && member_of(entry, "operation") == "Apply") {
      return drops_owned_field(observed, desired, member_of(entry, "fieldsV1"));
    }
  }
  return patch_changes(spec, replacing(spec, member_of(desired, "spec")));
}

}  // namespace gpualloc::detail
