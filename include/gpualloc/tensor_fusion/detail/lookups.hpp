#pragma once

// Questions that a pass asks of many objects. Each has an index, so that no pass reads them all.

#include <gpualloc/tensor_fusion/detail/objects.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

using TfValues = std::vector<std::string>;

inline Snapshot::Objects tf_look_up(const Snapshot& observed, const ObjectIndex& index, std::string_view value) {
  Snapshot::Objects found;
  for (const ObjectName& name : SnapshotAccess::indexed(observed, index, value)) {
    found.push_back(observed.find(index.kind, name));
  }
  return found;
}

/// What `make` returns as a `shared_ptr`, worked out once for all the passes over these objects.
template <class Make>
auto tf_derived(const Snapshot& observed, const std::string& name, Make make) {
  using Value = typename decltype(make())::element_type;
  return std::static_pointer_cast<Value>(SnapshotAccess::derived(observed, name, make));
}

inline std::string tf_annotation(const Json& object, std::string_view key) {
  return tf_peek(object, {"metadata", "annotations", key});
}

inline bool tf_has_stopped(const Json& pod) {
  const std::string phase = tf_peek(pod, {"status", "phase"});
  return phase == "Succeeded" || phase == "Failed";
}

/// `tf_held_gpus`, for a pod that may be malformed.
inline TfValues tf_peek_gpus(const Json& pod, std::string_view key, std::string_view legacy_key) {
  const std::string names = tf_annotation(pod, key);
  return tf_list(names.empty() ? tf_annotation(pod, legacy_key) : names);
}

/// The workers that hold a GPU and have not stopped.
inline Snapshot::Objects tf_holders_of(const Snapshot& observed, std::string_view gpu,
                                       const tensor_fusion::Keys& keys) {
  const auto held = [component = keys.component, key = keys.gpu_ids, legacy_key = keys.gpu](const Json& pod) {
    const bool holds = peek_label_value(pod, component) == "worker" && !tf_has_stopped(pod);
    return holds ? tf_peek_gpus(pod, key, legacy_key) : TfValues();
  };
  return tf_look_up(observed, {"Pod", keys.gpu_ids, held}, gpu);
}

/// The pods that serve a workload.
inline Snapshot::Objects tf_workers_of(const Snapshot& observed, const ObjectName& workload,
                                       const tensor_fusion::Keys& keys) {
  const auto served = [component = keys.component, key = keys.workload](const Json& pod) {
    const std::string name = peek_label_value(pod, key);
    if (name.empty() || peek_label_value(pod, component) == "client") return TfValues();
    return TfValues{concat(peek_meta(pod, "namespace"), '/', name)};
  };
  return tf_look_up(observed, {"Pod", keys.workload, served}, concat(workload.ns, '/', workload.name));
}

/// The objects of `kind` that have `value` at a dotted path.
inline Snapshot::Objects tf_with_field(const Snapshot& observed, std::string kind, const std::string& path,
                                       std::string_view value) {
  const auto field = [path](const Json& object) {
    const Json* at = &object;
    for (const std::string_view step : split(path, '.')) at = &member_of(*at, step);
    return at->is_string() ? TfValues{at->get<std::string>()} : TfValues();
  };
  return tf_look_up(observed, {std::move(kind), path, field}, value);
}

/// The name of a GPUNode's Node. It differs from the GPUNode's own only for one that v1.34.4 bought.
inline std::string tf_node_name(const Json& gpu_node) {
  const std::string recorded = tf_peek(gpu_node, {"status", "kubernetesNodeName"});
  return recorded.empty() ? peek_meta(gpu_node, "name") : recorded;
}

}  // namespace gpualloc::detail
