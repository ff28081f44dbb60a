#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/kube/detail/resources.hpp>
#include <string>
#include <string_view>

// The signs of the other schedulers that share accelerators. They are recognised so that an answer can name them.
namespace gpualloc::detail {

struct SharerSign {
  enum class In : std::uint8_t { annotation, label, resource, kind };
  enum class Means : std::uint8_t { asks, holds, both };

  std::string_view sharer;
  In in;
  Means means;
  std::string_view key;  // A `*` at either end stands for any text.

  [[nodiscard]] constexpr bool matches(std::string_view text) const noexcept {
    if (key.starts_with('*')) return text.ends_with(key.substr(1));
    return key.ends_with('*') ? text.starts_with(key.substr(0, key.size() - 1)) : text == key;
  }
};

inline constexpr auto sharer_signs = [] {
  using enum SharerSign::In;
  using enum SharerSign::Means;
  return std::to_array<SharerSign>({
      {"KAI", annotation, both, "gpu-fraction"},
      {"KAI", annotation, both, "gpu-memory"},
      {"Koordinator", resource, both, "koordinator.sh/gpu*"},
      {"Koordinator", kind, holds, "Device.scheduling.koordinator.sh"},
      {"Aliyun gpushare", resource, both, "aliyun.com/gpu-*"},
      {"Volcano vGPU", resource, asks, "volcano.sh/vgpu-*"},
      {"Volcano gpushare", resource, both, "volcano.sh/gpu-*"},
      {"HAMi's remote GPUs", resource, asks, "nvidia.com/remote-gpu*"},
      {"TensorFusion", label, asks, "tensor-fusion.ai/enabled"},
      {"TensorFusion", annotation, asks, "*/tflops-request"},
      {"TensorFusion", annotation, asks, "*/vram-request"},
      {"TensorFusion", annotation, asks, "tensor-fusion.ai/gpupool"},
      {"TensorFusion", annotation, holds, "*/gpu-ids"},
      {"TensorFusion", annotation, holds, "tensor-fusion.ai/gpu"},
      {"TensorFusion", kind, holds, "GPU.tensor-fusion.ai"},
      {"TensorFusion", kind, holds, "GPU"},
  });
}();

/// The first sign of that place and that meaning that `text` is, or null.
inline const SharerSign* sign_of(SharerSign::In in, std::string_view text, SharerSign::Means means) noexcept {
  for (const SharerSign& sign : sharer_signs) {
    if (sign.in == in && (sign.means == means || sign.means == SharerSign::Means::both) && sign.matches(text))
      return &sign;
  }
  return nullptr;
}

/// Whether pods ask another scheduler for a share by this resource.
inline bool is_other_sharers(std::string_view resource) noexcept {
  return sign_of(SharerSign::In::resource, resource, SharerSign::Means::asks) != nullptr;
}

/// A sharer that a pod shows, and the key that shows it. Both are empty if there is none.
struct OtherShare {
  std::string_view sharer{};
  std::string_view key{};
};

inline OtherShare other_share(const kube::Pod& pod, const Resources& requests, SharerSign::Means means) {
  using In = SharerSign::In;
  for (const auto& [resource, amount] : requests) {
    if (const SharerSign* sign = amount > 0 ? sign_of(In::resource, resource, means) : nullptr)
      return {sign->sharer, resource};
  }
  for (const auto& [key, value] : pod.meta.labels) {
    if (const SharerSign* sign = value == "true" ? sign_of(In::label, key, means) : nullptr) return {sign->sharer, key};
  }
  for (const auto& [key, value] : pod.meta.annotations) {
    if (const SharerSign* sign = sign_of(In::annotation, key, means)) return {sign->sharer, key};
  }
  return {};
}

/// The other scheduler that a pod asks for a share, and the one that has given a bound pod one.
inline OtherShare other_share_asked(const kube::Pod& pod, const Resources& requests) {
  return other_share(pod, requests, SharerSign::Means::asks);
}
inline OtherShare other_share_held(const kube::Pod& pod, const Resources& requests) {
  return other_share(pod, requests, SharerSign::Means::holds);
}

/// KAI shares a card among the pods that have one value of this label. One more such pod holds the whole card for them.
inline constexpr std::string_view kai_group_label = "runai-gpu-group";

/// Takes out the host port that TensorFusion's webhook gave the pod, since each copy would get its own.
inline void drop_assigned_port(kube::Pod& pod) {
  for (const auto& [key, value] : pod.meta.annotations) {
    if (!key.ends_with("/port-number")) continue;
    const auto assigned = to_integer<std::int32_t>(value);
    for (kube::Container& container : pod.containers)
      std::erase_if(container.ports, [&](const kube::ContainerPort& port) { return port.host_port == assigned; });
  }
}

}  // namespace gpualloc::detail
