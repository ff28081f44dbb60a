#pragma once

#include <cstdint>
#include <gpualloc/core/owner.hpp>
#include <gpualloc/kube/detail/cursor.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc::kube {

/// The metadata of an object.
struct Meta {
  std::string ns{};
  std::string name{};  ///< Empty at admission for a pod that has only a `generate_name`.
  std::string generate_name{};
  std::string uid{};  ///< Empty at admission.
  std::string resource_version{};
  TextMap labels{};
  TextMap annotations{};
  std::optional<Time> created{};  ///< Empty if it is missing or malformed.
  bool deleting = false;

  [[nodiscard]] std::optional<std::string_view> label(std::string_view key) const {
    return gpualloc::detail::lookup(labels, key);
  }
  [[nodiscard]] std::optional<std::string_view> annotation(std::string_view key) const {
    return gpualloc::detail::lookup(annotations, key);
  }
};

}  // namespace gpualloc::kube

namespace gpualloc::detail {

/// How errors name an object: `pod ml/train-0`, `node n1`.
inline std::string object_label(std::string_view kind, std::string_view ns, std::string_view name) {
  return concat(kind, ' ', ns, ns.empty() ? "" : "/", name.empty() ? "(unnamed)" : name);
}

inline std::string object_label(std::string_view kind, const kube::Meta& meta) {
  return object_label(kind, meta.ns, meta.name.empty() ? meta.generate_name : meta.name);
}

/// A scalar of `metadata` as text; empty if it is missing or malformed. It never throws.
inline std::string peek_meta(const Json& object, std::string_view key) {
  const auto metadata = object.find("metadata");
  if (metadata == object.end()) return {};
  const auto value = metadata->find(key);
  return value == metadata->end() || value->is_structured() ? std::string() : Cursor(*value, {}).text();
}

/// The label of an object that has not been read yet, and may be malformed.
inline std::string peek_label(std::string_view kind, const Json& object, std::string_view default_ns = {}) {
  const std::string ns = peek_meta(object, "namespace");
  const std::string name = peek_meta(object, "name");
  return object_label(kind, ns.empty() ? default_ns : ns, name.empty() ? peek_meta(object, "generateName") : name);
}

/// `default_ns` stands in for a missing namespace.
inline kube::Meta read_meta(const Cursor& object, std::string_view default_ns = {}) {
  const Cursor metadata = object["metadata"];
  const auto name = [&](std::string_view key) {
    std::string text = metadata[key].text();
    if (text.size() > 253) throw metadata[key].expected("a name of at most 253 bytes");
    return text;
  };
  kube::Meta meta{.ns = name("namespace"),
                  .name = name("name"),
                  .generate_name = name("generateName"),
                  .uid = name("uid"),
                  .resource_version = metadata["resourceVersion"].text(),
                  .labels = metadata["labels"].text_map(),
                  .annotations = metadata["annotations"].text_map(),
                  .created = parse_rfc3339(peek_meta(object.json(), "creationTimestamp")),
                  .deleting = static_cast<bool>(metadata["deletionTimestamp"])};
  if (meta.ns.empty()) meta.ns = default_ns;
  return meta;
}

/// @throws Error if the object has no name.
inline Owner owner_of(std::string_view kind, const kube::Meta& meta) {
  if (meta.name.empty()) throw Error({object_label(kind, meta), "metadata.name"}, "is missing");
  return {meta.ns, meta.name, meta.uid};
}

/// @throws Error if the object says that it is of another kind, or has the snake_case keys of a client's `to_dict()`.
inline void require_kind(const Cursor& object, std::string_view kind) {
  if (!object.json().is_object()) throw object.expected(concat("a ", kind));
  if (object["kind"].text(kind) != kind) throw object["kind"].expected(kind);
  if (object.json().contains("api_version")) {
    throw object["api_version"].error("is the spelling of a client's to_dict(); pass the model itself");
  }
}

}  // namespace gpualloc::detail
