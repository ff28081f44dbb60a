#pragma once

#include <array>
#include <cstdint>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/node.hpp>
#include <gpualloc/kube/pod.hpp>
#include <gpualloc/kube/resource_quota.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace gpualloc::detail {

/// The kinds that allocators follow.
enum class Kind : std::uint8_t { node, quota, pod };
inline constexpr std::array<Kind, 3> all_kinds{Kind::node, Kind::quota, Kind::pod};

constexpr std::string_view kind_name(Kind kind) noexcept {
  return kind == Kind::pod ? "Pod" : kind == Kind::node ? "Node" : "ResourceQuota";
}

/// Takes `Pod`, `pod` or `pods`.
inline std::optional<Kind> to_kind(std::string_view text) {
  for (const Kind kind : all_kinds) {
    if (text == kind_name(kind)) return kind;
  }
  for (const Kind kind : all_kinds) {
    if (const std::string name = lower(kind_name(kind)); lower(text) == name || lower(text) == name + 's') return kind;
  }
  return std::nullopt;
}

/// Whether one letter added, dropped or changed, or two swapped, turns one text into the other.
inline bool is_one_slip_apart(std::string_view a, std::string_view b) {
  for (; !a.empty() && !b.empty() && a.front() == b.front(); b.remove_prefix(1)) a.remove_prefix(1);
  for (; !a.empty() && !b.empty() && a.back() == b.back(); b.remove_suffix(1)) a.remove_suffix(1);
  return std::max(a.size(), b.size()) == 1 || (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

/// A finding if `kind` looks like a followed kind misspelt.
inline std::optional<Finding> misspelt_kind(const Json& object, std::string_view kind) {
  for (const Kind meant : all_kinds) {
    if (!is_one_slip_apart(lower(kind), lower(kind_name(meant))) && to_kind(trim(kind)) != meant) continue;
    return finding("unreadable", {peek_label("object", object), "kind"},
                   concat(quote(kind), " is not a kind; is ", kind_name(meant), " meant?"));
  }
  return std::nullopt;
}

/// One object of a listing or an event, read as far as it could be.
struct Observed {
  std::optional<Kind> kind{};
  std::optional<Owner> id{};
  std::uint64_t version = 0;  // 0 if unknown.
  std::variant<Finding, kube::Pod, kube::Node, kube::ResourceQuota> content{};
  std::vector<Finding> flaws{};  // What is wrong in it, and did not stop it from being read.
};

/// Empty for a kind that no allocator follows. It never throws for a malformed object.
inline std::optional<Observed> observe(const Json& object, std::string_view kind) {
  Observed seen{.kind = to_kind(kind)};
  if (!seen.kind && !kind.empty()) {
    auto slip = misspelt_kind(object, kind);
    return slip ? std::optional(Observed{.content = *std::move(slip)}) : std::nullopt;
  }
  const auto keep = [&](auto typed) {
    seen.id = typed.meta.name.empty() ? owner_of(lower(kind), typed.meta)
                                      : Owner(typed.meta.ns, typed.meta.name, typed.meta.uid);
    seen.version = to_integer<std::uint64_t>(typed.meta.resource_version).value_or(0);
    if (const Cursor created = Cursor(object, {})["metadata"]["creationTimestamp"]; created && !typed.meta.created) {
      const Error cause = created.expected("an RFC 3339 time");
      seen.flaws.push_back(finding("unreadable", {typed.title(), cause.field()}, cause.problem()));
    }
    seen.content = std::move(typed);
  };
  try {
    if (!object.is_object()) throw Cursor(object, {"listing"}).expected("an object");
    if (!seen.kind) throw Error({peek_label("object", object), "kind"}, "is missing");
    if (seen.kind == Kind::pod) keep(kube::Pod::read(object));
    if (seen.kind == Kind::node) keep(kube::Node::read(object));
    if (seen.kind == Kind::quota) keep(kube::ResourceQuota::read(object));
  } catch (const Error& error) {
    seen.content = finding("unreadable", error);
    const std::string name = peek_meta(object, "name");
    const std::string ns = peek_meta(object, "namespace");
    const std::string uid = peek_meta(object, "uid");
    if (seen.kind && !name.empty() && std::max({name.size(), ns.size(), uid.size()}) <= 253) {
      seen.id = Owner(seen.kind == Kind::node ? "" : ns.empty() ? "default" : ns, name, uid);
      seen.version = to_integer<std::uint64_t>(peek_meta(object, "resourceVersion")).value_or(0);
    }
  }
  return seen;
}

/// A watch event, read.
struct Event {
  enum class Type : std::uint8_t { changed, deleted, bookmark, broken, expired };
  Type type = Type::bookmark;
  std::optional<Observed> object{};
  bool of_pods = true;  // False if it is known to come from the watch of another kind.
};

/// `assumed_kind` is for an object that shows none. @throws Error if the envelope is malformed.
inline Event read_event(const Json& event, std::string_view assumed_kind = {}) {
  const Cursor root(event, {"watch event"});
  const std::string type = root["type"].text("MODIFIED");
  if (type == "BOOKMARK") return {.of_pods = root["object"]["kind"].text("Pod") == "Pod"};
  if (type == "ERROR") return {root["object"]["code"].integer() == 410 ? Event::Type::expired : Event::Type::broken};
  if (type != "ADDED" && type != "MODIFIED" && type != "DELETED") {
    throw root["type"].expected("ADDED, MODIFIED, DELETED, BOOKMARK or ERROR");
  }
  const Json& object = root["object"].required().json();
  if (!object.is_object()) throw root["object"].expected("an object");
  const std::string kind = kind_of(object);
  return {type == "DELETED" ? Event::Type::deleted : Event::Type::changed,
          observe(object, kind.empty() ? assumed_kind : kind), kind.empty() || kind == "Pod"};
}

}  // namespace gpualloc::detail
