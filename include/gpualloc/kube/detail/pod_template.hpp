#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/meta.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc::detail {

inline constexpr std::array<std::string_view, 6> templated_kinds{"Deployment", "StatefulSet", "ReplicaSet",
                                                                 "DaemonSet",  "Job",         "CronJob"};

/// The pod that a workload's controller would submit; empty if `object` is no workload.
/// @throws Error if it has no template.
inline std::optional<Json> templated_pod(const Json& object) {
  const std::string kind = kind_of(object);
  const auto spec = object.find("spec");
  const bool looks_it = kind.empty() && spec != object.end() && spec->contains("template");
  if (!looks_it && std::ranges::find(templated_kinds, kind) == templated_kinds.end()) return std::nullopt;
  const std::string label = peek_label(looks_it ? "workload" : kind, object, "default");
  const Cursor root(object, {label});
  const kube::Meta own = read_meta(root, "default");
  const Cursor source = (kind == "CronJob" ? root["spec"]["jobTemplate"] : root)["spec"]["template"].required();
  Json pod;
  pod["kind"] = "Pod";
  pod["metadata"] = Json::object_t{{"namespace", own.ns},
                                   {"generateName", own.name.substr(0, 252) + '-'},
                                   {"labels", source["metadata"]["labels"].text_map()},
                                   {"annotations", source["metadata"]["annotations"].text_map()}};
  pod["spec"] = source["spec"].required().json();
  return pod;
}

}  // namespace gpualloc::detail
