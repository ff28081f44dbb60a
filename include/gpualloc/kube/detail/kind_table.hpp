#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/kube/detail/kinds.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/detail/slips.hpp>
#include <gpualloc/kube/meta.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Who an object is, however malformed the rest of it; empty if its name is missing or too long.
inline std::optional<Owner> peek_owner(const Json& object, bool namespaced, std::string_view default_ns = "default") {
  const std::string name = peek_meta(object, "name");
  const std::string ns = namespaced ? peek_meta(object, "namespace") : "";
  const std::string uid = peek_meta(object, "uid");
  if (name.empty() || std::max({name.size(), ns.size(), uid.size()}) > 253) return std::nullopt;
  return Owner(namespaced && ns.empty() ? default_ns : std::string_view(ns), name, uid);
}

/// One object of a listing or an event, read as far as it could be.
struct Observed {
  std::optional<std::size_t> row{};  // Empty if its kind cannot be told.
  std::optional<Owner> id{};
  std::uint64_t version = 0;  // 0 if unknown.
  bool bound = false;
  FollowedKind::Value value{};  // Null if it is unreadable.
  std::vector<Finding> findings{};
};

/// The kinds that one follower follows. It does not change once the follower is made, so threads may share it.
class KindTable {
 public:
  /// A kind that is added twice is read by both rows, and told to both.
  void add(FollowedKind row) {
    row.kind.shape.widen(meta_shape());
    shapes_.widen(row.kind.name, row.kind.shape);
    if (const auto at = find({row.kind.name, row.kind.group + "/v1"})) {
      rows_[*at] = both(std::move(rows_[*at]), std::move(row));
    } else {
      rows_.push_back(std::move(row));
    }
  }

  [[nodiscard]] const std::vector<FollowedKind>& rows() const noexcept { return rows_; }
  [[nodiscard]] const Shapes& shapes() const noexcept { return shapes_; }

  [[nodiscard]] std::optional<std::size_t> find(const TypeMeta& type) const noexcept {
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      if (type.is(rows_[at].kind.group, rows_[at].kind.name)) return at;
    }
    return std::nullopt;
  }

  /// The row that a caller means by `Pod`, `pod` or `pods`.
  [[nodiscard]] std::optional<std::size_t> named(std::string_view text) const {
    if (const auto exact = find({std::string(text)})) return exact;
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      if (names_kind(text, rows_[at].kind.name)) return at;
    }
    return std::nullopt;
  }

  /// Empty for a kind that is not followed. It never throws for a malformed object.
  [[nodiscard]] std::optional<Observed> read(const Json& object, const TypeMeta& type) const {
    if (!object.is_object()) return unknown(Cursor(object, {"listing"}).expected("an object"));
    if (type.kind.empty()) return unknown(Error({peek_label("object", object), "kind"}, "is missing"));
    const auto row = find(type);
    if (!row) return misspelt(object, type);
    const Kind& kind = rows_[*row].kind;
    Observed seen{row, peek_owner(object, kind.namespaced), version_of(object)};
    const auto label = [&] { return peek_label(lower(kind.name), object, kind.namespaced ? "default" : ""); };
    try {
      FollowedKind::Value value = rows_[*row].read(object);
      if (!seen.id) throw Error({label(), "metadata.name"}, "is missing");
      const Cursor root(object, {});
      if (const Cursor created = root["metadata"]["creationTimestamp"];
          created && !parse_rfc3339(peek_meta(object, "creationTimestamp"))) {
        const Error cause = created.expected("an RFC 3339 time");
        seen.findings.push_back(finding("unreadable", {label(), cause.field()}, cause.problem()));
      }
      seen.bound = kind.name == "Pod" && !root["spec"]["nodeName"].text().empty();
      seen.value = std::move(value);
    } catch (const Error& error) {
      seen.findings.push_back(error.object().empty() ? finding("unreadable", {label(), error.field()}, error.problem())
                                                     : finding("unreadable", error));
    }
    return seen;
  }

 private:
  static Observed unknown(const Error& problem) { return {.findings = {finding("unreadable", problem)}}; }

  [[nodiscard]] std::optional<Observed> misspelt(const Json& object, const TypeMeta& type) const {
    std::string slip;
    for (const FollowedKind& row : rows_) {
      if (slip.empty()) slip = slip_for(type, row.kind.group, row.kind.name);
    }
    if (slip.empty()) slip = slip_in_letters(type);
    if (slip.empty()) return std::nullopt;
    return unknown(Error({peek_label("object", object), "kind"}, concat(quote(type.kind), " is not a kind; ", slip)));
  }

  static FollowedKind both(FollowedKind first, FollowedKind second) {
    using Values = std::pair<FollowedKind::Value, FollowedKind::Value>;
    Kind kind = first.kind;
    kind.requirement = std::max(kind.requirement, second.kind.requirement);
    const auto rows =
        std::make_shared<const std::pair<FollowedKind, FollowedKind>>(std::move(first), std::move(second));
    return followed(
        std::move(kind),
        [rows](const Json& object) { return Values(rows->first.read(object), rows->second.read(object)); },
        [rows](const Values& values, const Arrival& arrival) {
          rows->first.seen(values.first.get(), arrival);
          rows->second.seen(values.second.get(), arrival);
        },
        [rows](const Departure& departure) {
          const std::string one = rows->first.gone(departure);
          const std::string other = rows->second.gone(departure);
          return concat(one, one.empty() || other.empty() ? "" : ", ", other);
        });
  }

  std::vector<FollowedKind> rows_;
  Shapes shapes_;
};

}  // namespace gpualloc::detail
