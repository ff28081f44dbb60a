#pragma once

#include <gpualloc/kube/meta.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <string_view>

namespace gpualloc::detail {

inline constexpr std::string_view hostname_label = "kubernetes.io/hostname";

inline bool is_tf_worker(const kube::Meta& pod, const tensor_fusion::Keys& keys) {
  return pod.label(keys.component) == "worker";
}

}  // namespace gpualloc::detail
