#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/kube/detail/shape.hpp>
#include <gpualloc/scheduling/detail/pod_info.hpp>
#include <string>

// What is kept of a bound pod, so that its replacement can be judged.
namespace gpualloc::detail {

/// The members of a pod's spec that bear on where it can go, but for its volumes.
inline const Shape& placing_shape() {
  static const std::vector<Shape> container{{"name"},
                                            {"restartPolicy"},
                                            {"resources"},
                                            {"ports", {{"hostPort"}, {"containerPort"}, {"protocol"}, {"hostIP"}}}};
  static const Shape shape{"",
                           {{"containers", container},
                            {"initContainers", container},
                            {"nodeSelector"},
                            {"hostNetwork"},
                            {"resources"},
                            {"overhead"},
                            {"activeDeadlineSeconds"},
                            {"priority"},
                            {"priorityClassName"},
                            {"schedulerName"},
                            {"affinity"},
                            {"tolerations", {{"key"}, {"operator"}, {"value"}, {"effect"}}},
                            {"topologySpreadConstraints"},
                            {"resourceClaims"}}};
  return shape;
}

inline void write_text(const std::string& text, std::string& out) {
  const auto needs_escape = [](char letter) { return letter == '"' || letter == '\\' || letter < ' ' || letter > '~'; };
  if (std::any_of(text.begin(), text.end(), needs_escape)) {
    out += dump(Json(text));
  } else {
    out.append(1, '"').append(text).append(1, '"');
  }
}

/// Appends the members that the shape has, as JSON. Every pod of a listing goes through it, and `dump` is much slower.
inline void write_shaped(const Json& value, const Shape& shape, std::string& out) {
  if (value.is_string()) return write_text(value.get_ref<const std::string&>(), out);
  if (!value.is_structured()) {
    out += value.is_number_integer() ? std::to_string(value.get<std::int64_t>()) : dump(value);
    return;
  }
  out += value.is_array() ? '[' : '{';
  for (auto at = value.begin(); at != value.end(); ++at) {
    const Shape* own = value.is_array() ? &shape : shape.find(at.key());
    if (own == nullptr) continue;
    if (out.back() != '[' && out.back() != '{') out += ',';
    if (value.is_object()) {
      write_text(at.key(), out);
      out += ':';
    }
    write_shaped(*at, *own, out);
  }
  out += value.is_array() ? ']' : '}';
}

/// Whether an annotation tells what became of one pod, so that its replacement would not start with it.
inline bool is_outcome(std::string_view key) noexcept {
  constexpr auto signs =
      std::to_array<std::string_view>({"allocat", "-time", "/vgpu-node", "/bind-", "predicate-", "assigned", "/gpu-ids",
                                       "/gpu-index", "-ids-new", "CAMBRICON_", "cni."});
  return std::ranges::any_of(signs, [&](std::string_view sign) { return contains(key, sign); });
}

/// @throws Error if its volumes are malformed.
inline Origin origin_of(const kube::Pod& pod, const Cursor& spec) {
  const auto consent = pod.meta.annotation("cluster-autoscaler.kubernetes.io/safe-to-evict");
  Origin origin{.controller = pod.controller_uid,
                .daemon = pod.controller_kind == "DaemonSet",
                .mirror = pod.controller_kind == "Node" || pod.meta.annotation("kubernetes.io/config.mirror"),
                .grouped = !pod.group.empty() || pod.meta.label("scheduling.x-k8s.io/pod-group") ||
                           pod.meta.annotation("scheduling.k8s.io/group-name") || pod.meta.annotation("pod-group-name"),
                .refuses = consent == "false" || pod.meta.annotation("karpenter.sh/do-not-disrupt") == "true",
                .consents = consent == "true"};
  if (pod.controller_kind.empty() || origin.daemon || origin.mirror || !spec.json().is_object()) return origin;

  std::string& out = origin.recipe;
  out.reserve(640);
  out += R"({"volumes":[)";
  for (const Cursor& volume : spec["volumes"].items()) {
    origin.local_data = origin.local_data || volume["hostPath"] ||
                        (volume["emptyDir"] && volume["emptyDir"]["medium"].text() != "Memory");
    if (!volume["persistentVolumeClaim"] && !volume["ephemeral"]) continue;
    if (out.back() != '[') out += ',';
    write_shaped(volume.json(), {}, out);
  }
  out += R"(],"annotations":{)";
  for (const auto& [key, value] : pod.meta.annotations) {
    if (is_outcome(key)) continue;
    if (out.back() != '{') out += ',';
    write_text(key, out);
    out += ':';
    write_text(value, out);
  }
  out += R"(},"spec":)";
  write_shaped(spec.json(), placing_shape(), out);
  out += '}';
  return origin;
}

}  // namespace gpualloc::detail
