#pragma once

// The annotations that tell the hypervisor what a worker was given.

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/holder.hpp>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// A pod's `container-gpu-count`, by container.
/// @throws Error if it is malformed, or gives out more than the pod's `gpus`.
inline TfCounts tf_container_counts(const kube::Meta& pod, const tensor_fusion::Keys& keys, std::int64_t gpus) {
  const std::string_view text = pod.annotation(keys.container_gpu_count).value_or("");
  if (text.empty()) return {};
  const std::string label = object_label("pod", pod);
  const Field field{label, keys.container_gpu_count};
  const Json parsed = parse_json(text, field);
  TfCounts counts = tf_counts(Cursor(parsed, field));
  std::int64_t sum = 0;
  for (const auto& [container, count] : counts) sum += count;
  if (sum > gpus) throw Error(field, concat(quote(text), " gives out ", sum, " GPUs, and the pod has ", gpus));
  return counts;
}

/// `capacity` is the first GPU's thousandths of TFLOPS, or 0 if that is not known.
inline TextMap tf_commit_annotations(const kube::Meta& pod, const TfHolder& holder, std::int64_t capacity,
                                     const tensor_fusion::Keys& keys) {
  const TfRequest& asked = holder.asked;
  TextMap notes;
  notes[keys.gpu_ids] = join(holder.gpus, ",");
  if (asked.isolation == TfIsolation::partitioned && !asked.partition.empty()) {
    notes[keys.partition_id] = asked.partition;
  }
  if (asked.isolation == TfIsolation::hard && asked.limit.tflops > 0 && capacity > 0) {
    const std::int64_t percent = ((100 * asked.limit.tflops) + capacity - 1) / capacity;
    notes[keys.effective_hard_sm_percent] = std::to_string(std::min<std::int64_t>(percent, 100));
  }
  Json by_container;
  auto next = holder.gpus.begin();
  for (const auto& [container, count] : tf_container_counts(pod, keys, std::ssize(holder.gpus))) {
    by_container[container] = std::vector<std::string>(next, next + count);
    next += count;
  }
  if (!by_container.is_null()) notes[keys.container_gpus] = dump(by_container);
  return notes;
}

}  // namespace gpualloc::detail
