#pragma once

#include <gpualloc/kube/meta.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <optional>
#include <string_view>

namespace gpualloc::detail {

inline constexpr std::string_view hostname_label = "kubernetes.io/hostname";

inline bool is_tf_worker(const kube::Meta& pod, const tensor_fusion::Keys& keys) {
  return pod.label(keys.component) == "worker";
}

/// The comma-separated names of the GPUs that a pod was given, under either release's key.
inline std::optional<std::string_view> tf_held_gpus(const kube::Meta& pod, const tensor_fusion::Keys& keys) {
  const auto names = pod.annotation(keys.gpu_ids);
  return names && !names->empty() ? names : pod.annotation(keys.gpu);
}

}  // namespace gpualloc::detail
