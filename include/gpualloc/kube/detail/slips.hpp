#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/objects.hpp>
#include <string>
#include <string_view>

// Which kind was meant by one that is misspelt.
namespace gpualloc::detail {

/// Whether one letter added, dropped or changed, or two swapped, turns one text into the other.
inline bool is_one_slip_apart(std::string_view a, std::string_view b) {
  for (; !a.empty() && !b.empty() && a.front() == b.front(); b.remove_prefix(1)) a.remove_prefix(1);
  for (; !a.empty() && !b.empty() && a.back() == b.back(); b.remove_suffix(1)) a.remove_suffix(1);
  const bool swapped = a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0];
  return swapped || std::max(a.size(), b.size()) == 1;
}

/// Whether `text` is `Pod`, `pod` or `pods`, for the kind `Pod`.
inline bool names_kind(std::string_view text, std::string_view kind) {
  const std::string given = lower(text);
  const std::string name = lower(kind);
  return given == name || given == name + (name.ends_with('s') ? "es" : "s");
}

/// What to ask of a type that is not this kind, if it looks like a slip for it; else empty.
/// Without an `apiVersion`, only the core kinds are suspected: a DPU is no GPU misspelt.
inline std::string slip_for(const TypeMeta& type, std::string_view group, std::string_view kind) {
  const std::string_view given = group_of(type.api_version);
  if (given == group && (is_one_slip_apart(lower(type.kind), lower(kind)) || names_kind(trim(type.kind), kind)))
    return concat("is ", kind, " meant?");
  const bool near_group = !given.empty() && (is_one_slip_apart(given, group) || lower(trim(given)) == group);
  return type.kind == kind && near_group ? concat("is the group ", group, " meant?") : "";
}

/// The same for a kind that no API server would take, such as one in full-width letters.
inline std::string slip_in_letters(const TypeMeta& type) {
  const auto is_plain = [](char letter) { return contains("abcdefghijklmnopqrstuvwxyz0123456789-", {&letter, 1}); };
  return std::ranges::all_of(lower(type.kind), is_plain) ? "" : "a kind has only ASCII letters and digits";
}

}  // namespace gpualloc::detail
