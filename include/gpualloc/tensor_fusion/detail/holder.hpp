#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/labels.hpp>
#include <gpualloc/tensor_fusion/detail/partitions.hpp>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace gpualloc::detail {

/// What a worker takes of one GPU: thousandths of TFLOPS, and bytes.
struct TfCharge {
  std::int64_t tflops = 0;
  std::int64_t vram = 0;
  bool whole = false;

  /// On a GPU with those capacities. A partition costs what its template does; without one, the hypervisor hands over
  /// the whole GPU.
  static TfCharge of(const TfRequest& asked, const TfModel* model, std::int64_t tflops, std::int64_t vram) {
    if (asked.isolation == TfIsolation::partitioned) {
      const TfTemplate* known = model == nullptr ? nullptr : model->named(asked.partition);
      return known == nullptr ? TfCharge{tflops, vram, true} : TfCharge{known->tflops_on(tflops), known->vram};
    }
    const TfCharge wanted{asked.request.tflops_on(tflops), asked.request.vram};
    if (asked.isolation != TfIsolation::shared) return wanted;
    return {std::max(wanted.tflops, tflops), std::max(wanted.vram, vram), true};
  }
};

/// A worker, as the GPUs that it holds report it.
struct TfHolder {
  std::string ns{};
  std::string name{};  // Empty while the pod is still to be created.
  std::string uid{};
  std::string workload{};
  std::string qos{};
  TfRequest asked{};
  std::vector<std::string> gpus{};
  std::map<std::string, TfPartition> reserved{};  // By GPU: where its partition was put, which no pod records.

  /// With the GPUs that the pod shows. Nothing is known of what it asked for yet, so it has them whole.
  static TfHolder of(const kube::Meta& pod, const tensor_fusion::Keys& keys) {
    TfHolder holder{.ns = pod.ns,
                    .name = pod.name,
                    .uid = pod.uid,
                    .workload = std::string(pod.label(keys.workload).value_or(pod.name)),
                    .qos = std::string(pod.annotation(keys.qos).value_or("")),
                    .asked = {.isolation = TfIsolation::shared},
                    .gpus = tf_list(tf_held_gpus(pod, keys))};
    if (holder.qos != "low" && holder.qos != "high" && holder.qos != "critical") holder.qos = "medium";
    return holder;
  }

  [[nodiscard]] bool lacks_template(const TfModel* model) const {
    return asked.isolation == TfIsolation::partitioned && TfCharge::of(asked, model, 0, 0).whole;
  }
};

inline Finding tf_unknown_template(const TfHolder& holder, const tensor_fusion::Keys& keys) {
  const std::string& named = holder.asked.partition;
  return finding("unknown-template", {object_label("pod", holder.ns, holder.name), keys.partition_id},
                 (named.empty() ? "is missing" : quote(named) + " is no template of its GPU's model") +
                     ", so it is taken to have the whole GPU");
}

/// Adds the partitions of a GPU's holders to `layout`, and returns them. Those with a stored or reserved position come
/// first; the others follow by their time and UID, in the first place that is free.
inline TfPartitions tf_lay_out(TfLayout& layout, const std::string& gpu, const TfPartitions& stored,
                               const std::vector<const TfHolder*>& holders) {
  std::multimap<std::tuple<bool, bool, std::string, std::string>, TfPartition> in_order;
  for (const TfHolder* holder : holders) {
    const auto entry = stored.find(holder->uid);
    if (entry == stored.end() && holder->asked.isolation != TfIsolation::partitioned) continue;
    const TfPartition partition = entry != stored.end()            ? entry->second
                                  : holder->reserved.contains(gpu) ? holder->reserved.at(gpu)
                                                                   : TfPartition{holder->asked.partition};
    in_order.emplace(std::tuple(!partition.has_slots(), !partition.group, partition.allocated_at, holder->uid),
                     partition);
  }
  TfPartitions all;
  for (const auto& [order, partition] : in_order) all[std::get<3>(order)] = layout.add(partition);
  return all;
}

}  // namespace gpualloc::detail
