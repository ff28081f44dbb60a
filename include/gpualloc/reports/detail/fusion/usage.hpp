#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/usage.hpp>
#include <gpualloc/reports/detail/fusion/gpus.hpp>
#include <gpualloc/reports/detail/fusion/units.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_policy.hpp>
#include <map>
#include <set>
#include <string>
#include <utility>

// TensorFusion's GPUs among the devices of `Cluster::usage`.
namespace gpualloc::detail {

inline Amounts fusion_amounts(const Cursor& both) {
  return {0, tf_amount(both["vram"], false), tf_amount(both["tflops"], true)};
}

/// `status` is the allocator's. `closed` is why the node takes no pod, if so.
inline Json fusion_gpu_usage(Device gpu, const Cursor& status, std::string_view closed) {
  const Amounts taken = Amounts{0, gpu.memory, gpu.cores} - fusion_amounts(status["available"]);
  Amounts requested;
  Json holders = Json::array();
  for (const Cursor& app : status["runningApps"].items()) {
    for (const Cursor& pod : app["pods"].items()) {
      Amounts own = fusion_amounts(pod["requests"]);
      own.slots = 1;
      requested += own;
      Json& holder = holders.emplace_back(amounts_json(in_cluster_units(own, gpu.cores)));
      holder["namespace"] = pod["namespace"].text();
      holder["name"] = pod["name"].text();
      holder["stage"] = "confirmed";
    }
  }
  // A whole GPU or a partition costs more than was requested, and what is available stops at 0.
  const Amounts used = in_cluster_units(
      {requested.slots, std::max(taken.memory, requested.memory), std::max(taken.cores, requested.cores)}, gpu.cores);
  if (holders.size() == 1) holders[0].update(amounts_json(used));

  const Amounts total =
      in_cluster_units({tensor_fusion::GpuAllocatorOptions().max_workers_per_node, gpu.memory, gpu.cores}, gpu.cores);
  gpu.vendor = fusion_name;
  gpu.index = std::max(gpu.index, 0);
  const DeviceState state{
      .total = total, .used = used, .device = &gpu, .healthy = gpu.healthy, .cordoned = gpu.cordoned};
  Json usage = device_usage(state, {});
  usage["holders"] = std::move(holders);
  usage["stranded"] = stranded(state, total, closed);
  return usage;
}

/// The allocator has no status for a GPU that it cannot read.
inline void add_fusion_usage(const FusionGpus& gpus, Json::array_t& nodes) {
  for (const auto& [name, status] : gpus.statuses()) {
    const TfObject gpu(*gpus.objects().find("GPU", {"", name}));
    Json& node = usage_entry(nodes, node_of_gpu(gpu.json()));
    const std::string_view state = text_in(node, "status");
    const std::string_view closed = state == "down" ? "node-down" : state == "cordoned" ? "node-cordoned" : "";
    node["devices"].push_back(
        fusion_gpu_usage(tf_device(gpu, gpus.objects().keys()), Cursor(status, {gpu.label}), closed));
  }
}

/// Sums the holders that `add_fusion_usage` shows.
inline void add_fusion_namespaces(const FusionGpus& gpus, Json::array_t& rows) {
  struct Use {
    std::set<std::string_view> pods{};
    Amounts held{};
  };
  Json::array_t nodes;
  add_fusion_usage(gpus, nodes);
  std::map<std::string_view, Use> uses;
  for (const Json& node : nodes) {
    for (const Json& gpu : node["devices"]) {
      for (const Json& holder : gpu["holders"]) {
        Use& use = uses[text_in(holder, "namespace")];
        use.pods.insert(text_in(holder, "name"));
        use.held += Amounts{1, holder["memory"].get<std::int64_t>(), holder["cores"].get<std::int64_t>()};
      }
    }
  }
  for (const auto& [ns, use] : uses) rows.push_back(namespace_row(ns, fusion_name, std::ssize(use.pods), use.held));
}

}  // namespace gpualloc::detail
