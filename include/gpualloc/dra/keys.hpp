#pragma once

#include <string_view>

namespace gpualloc::dra::keys {

/// The API group of slices, classes and claims.
inline constexpr std::string_view group = "resource.k8s.io";
/// The finalizer that keeps an allocated claim from being deleted.
inline constexpr std::string_view finalizer = "resource.kubernetes.io/delete-protection";
/// With a class's name after it, the extended resource that every class serves.
inline constexpr std::string_view class_resource_prefix = "deviceclass.resource.kubernetes.io/";

}  // namespace gpualloc::dra::keys
