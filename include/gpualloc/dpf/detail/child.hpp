#pragma once

#include <gpualloc/kube/detail/selector.hpp>
#include <gpualloc/kube/meta.hpp>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// An object without its spec.
inline Json child_object(std::string_view api_version, std::string_view kind, std::string_view ns,
                         std::string_view name, const TextMap& labels = {}, const TextMap& annotations = {}) {
  Json child;
  child["apiVersion"] = api_version;
  child["kind"] = kind;
  Json& metadata = child["metadata"];
  metadata["name"] = name;
  if (!ns.empty()) metadata["namespace"] = ns;
  for (const auto& [key, value] : labels) metadata["labels"][key] = value;
  for (const auto& [key, value] : annotations) metadata["annotations"][key] = value;
  return child;
}

/// Labels for a child. @throws Error for one that the API server would refuse.
inline TextMap read_labels(const Cursor& labels) {
  for (const auto& [key, value] : labels.members()) {
    if (!is_label_key(key)) throw value.error(quote(key) + " is not a label key");
    if (!is_label_value(value.text())) throw value.expected("a label value");
  }
  return labels.text_map();
}

/// The two labels by which a child names its parent.
struct OwnerLabels {
  std::string_view name{};
  std::string_view ns{};

  /// @throws Error if the parent's name does not fit in a label.
  [[nodiscard]] TextMap added_to(TextMap labels, const Cursor& parent) const {
    const Cursor own = parent["metadata"]["name"].required();
    if (!is_dns_name(own.text()) || !is_label_value(own.text())) throw own.expected("a name of at most 63 characters");
    labels[std::string(name)] = own.text();
    labels[std::string(ns)] = parent["metadata"]["namespace"].text();
    return labels;
  }
};

}  // namespace gpualloc::detail
