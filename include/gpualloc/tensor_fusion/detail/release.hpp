#pragma once

// Which of the two supported releases the objects belong to, and what each one's schema requires.

#include <gpualloc/tensor_fusion/detail/lookups.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// A field that only one release has.
struct TfSign {
  std::string object;
  std::string field;
};

/// The first object of `kind` that `shows` accepts. A kind that is not listed shows nothing.
template <class Shows>
std::optional<TfSign> tf_find_sign(const Snapshot& observed, const char* kind, const std::string& field,
                                   const Shows& shows) {
  if (!observed.listed(kind)) return std::nullopt;
  const auto values = [shows](const Json& object) { return TfValues(shows(object) ? 1 : 0); };
  const ObjectIndex signs{kind, "sign " + field, values};
  const auto& names = SnapshotAccess::indexed(observed, signs, "");
  if (names.empty()) return std::nullopt;
  return TfSign{object_label(kind, names.begin()->ns, names.begin()->name), field};
}

inline std::optional<TfSign> tf_status_sign(const Snapshot& observed, const char* kind, const char* key) {
  const auto has_it = [key](const Json& object) { return member_of(object, "status").contains(key); };
  return tf_find_sign(observed, kind, concat("status.", key), has_it);
}

inline std::optional<TfSign> tf_sign_of_current(const Snapshot& observed) {
  if (auto sign = tf_status_sign(observed, "GPU", "vendor")) return sign;
  const auto counts_workers = [](const Json& workload) {
    return to_integer<std::int64_t>(tf_peek(workload, {"status", "workerCount"})) > 0;
  };
  if (auto sign = tf_find_sign(observed, "TensorFusionWorkload", "status.workerCount", counts_workers)) return sign;
  return tf_find_sign(observed, "GPUNodeClaim", "kind", [](const Json& /*claim*/) { return true; });
}

/// A worker may outlive an upgrade, so it counts only while nothing shows that there was one.
inline std::optional<TfSign> tf_sign_of_legacy(const Snapshot& observed, const tensor_fusion::Keys& keys) {
  if (auto sign = tf_status_sign(observed, "GPUNode", "kubernetesNodeName")) return sign;
  if (auto sign = tf_status_sign(observed, "TensorFusionWorkload", "replicas")) return sign;
  if (tf_sign_of_current(observed)) return std::nullopt;
  const auto is_old_worker = [component = keys.component, key = keys.gpu_ids, legacy_key = keys.gpu](const Json& pod) {
    return peek_label_value(pod, component) == "worker" && !tf_annotation(pod, legacy_key).empty() &&
           tf_annotation(pod, key).empty();
  };
  return tf_find_sign(observed, "Pod", keys.gpu, is_old_worker);
}

/// The finding for objects that contradict the option `legacy_status`.
inline std::optional<Finding> tf_wrong_release(const Snapshot& observed, const tensor_fusion::Keys& keys, bool legacy) {
  const auto sign = legacy ? tf_sign_of_current(observed) : tf_sign_of_legacy(observed, keys);
  if (!sign) return std::nullopt;
  return finding("release", {sign->object, sign->field},
                 legacy ? "is not v1.34.4's, and the option legacy_status is set"
                        : "is v1.34.4's, and the option legacy_status is not set");
}

/// The status fields that a kind's schema requires, comma-separated.
inline std::string tf_required_status(std::string_view kind, bool legacy) {
  const std::string totals = "totalTFlops,totalVRAM,";
  const std::string others = "virtualTFlops,virtualVRAM,availableTFlops,availableVRAM,";
  if (kind == "GPUNode") return totals + (legacy ? others + "kubernetesNodeName," : "") + "phase,totalGPUs,managedGPUs";
  if (kind == "GPUPool") return totals + others + "phase,readyNodes,notReadyNodes,componentStatus";
  if (kind == "TensorFusionCluster") return totals + others + "totalPools,totalNodes,totalGPUs,retryCount";
  if (kind == "TensorFusionWorkload") return legacy ? "replicas" : "workerCount";
  return {};
}

/// The value of a required status field about which nothing is known yet.
inline Json tf_blank_status(std::string_view key) {
  if (key == "componentStatus") return Json::object();
  if (key == "phase") return "Pending";
  if (key == "kubernetesNodeName") return "";
  return key.ends_with("TFlops") || key.ends_with("VRAM") ? Json("0") : Json(0);
}

}  // namespace gpualloc::detail
