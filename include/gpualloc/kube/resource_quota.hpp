#pragma once

#include <gpualloc/kube/meta.hpp>
#include <string>

namespace gpualloc::kube {

/// What the allocators read of a ResourceQuota.
struct ResourceQuota {
  Meta meta{};
  TextMap hard{};

  /// @throws Error if a field is malformed.
  static ResourceQuota read(const Json& object) {
    const std::string label = detail::peek_label("resourcequota", object, "default");
    const detail::Cursor root(object, {label});
    detail::require_kind(root, "ResourceQuota");
    return {detail::read_meta(root, "default"), root["spec"]["hard"].text_map()};
  }

  /// `resourcequota ml/gpus`
  [[nodiscard]] std::string title() const { return detail::object_label("resourcequota", meta); }
};

}  // namespace gpualloc::kube
