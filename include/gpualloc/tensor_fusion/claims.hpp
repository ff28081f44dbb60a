#pragma once

#include <cstdint>
#include <gpualloc/kube/node.hpp>
#include <gpualloc/kube/pod.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc::detail {

inline constexpr std::int64_t indices_per_resource = 8;

}  // namespace gpualloc::detail

namespace gpualloc::tensor_fusion {

/// Indices run from 1 to this.
inline constexpr std::uint32_t index_count = 128;

/// The container limit that spells an index for the device plugin: 83 is `index_a: 3`.
struct Claim {
  std::string resource{};
  std::int64_t amount = 0;

  friend bool operator==(const Claim&, const Claim&) = default;
};

/// @throws Error unless `index` is from 1 to 128.
inline Claim encode_claim(std::int64_t index, const Keys& keys = Keys()) {
  if (index < 1 || index > index_count) {
    throw Error({"index claim", "index"}, detail::concat(index, " is not from 1 to ", index_count));
  }
  const auto digit = static_cast<std::size_t>((index - 1) / detail::indices_per_resource);
  const std::int64_t amount = ((index - 1) % detail::indices_per_resource) + 1;
  return {keys.index_resource + detail::hex_digits[digit], amount};
}

/// The index that a pod claims; empty if it claims none. @throws Error if a claim is malformed or two disagree.
inline std::optional<std::uint32_t> decode_claim(const kube::Pod& pod, const Keys& keys = Keys()) {
  std::optional<std::uint32_t> index;
  for (std::size_t at = 0; at < pod.containers.size(); ++at) {
    for (const auto& [resource, text] : pod.containers[at].limits) {
      if (!resource.starts_with(keys.index_resource)) continue;
      const std::string label = pod.title();
      const std::string path = detail::concat(detail::container_path(pod, at), ".resources.limits.", resource);
      const std::size_t digit = detail::hex_digits.find(resource.back());
      if (resource.size() != keys.index_resource.size() + 1 || digit == std::string_view::npos) {
        throw Error({label, path}, "does not end in one lower-case hex digit");
      }
      const Quantity amount(text, {label, path});
      if (!amount.is_whole() || amount.value() < 1 || amount.value() > detail::indices_per_resource) {
        throw Error({label, path}, detail::quote(text) + " is not a whole number from 1 to 8");
      }
      const auto claimed = static_cast<std::uint32_t>(
          (static_cast<std::int64_t>(digit) * detail::indices_per_resource) + amount.value());
      if (index && *index != claimed) {
        throw Error({label, path}, detail::concat(detail::quote(text), " claims index ", claimed,
                                                  ", and an earlier limit claims ", *index));
      }
      index = claimed;
    }
  }
  return index;
}

/// What a node's device plugin advertises, so that any 128 different claims fit at once.
inline TextMap index_capacity(const Keys& keys = Keys()) {
  TextMap capacity;
  for (const char digit : detail::hex_digits) capacity[keys.index_resource + digit] = "36";  // 1 + ... + 8
  return capacity;
}

/// False for a node whose device plugin is down, which a scheduler should avoid. @throws Error for a bad quantity.
inline bool offers_indices(const kube::Node& node, const Keys& keys = Keys()) {
  const std::string resource = keys.index_resource + '0';
  const auto amount = detail::lookup(node.allocatable, resource);
  return !amount || Quantity(*amount, {node.title(), resource}) > Quantity();
}

}  // namespace gpualloc::tensor_fusion
