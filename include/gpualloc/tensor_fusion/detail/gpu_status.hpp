#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/gpu_request.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// A worker, as the GPUs that it holds report it.
struct TfHolder {
  std::string ns{};
  std::string name{};  // Empty while the pod is still to be created.
  std::string uid{};
  std::string workload{};
  std::string qos{};
  TfRequest asked{};
  std::vector<std::string> gpus{};

  /// With the GPUs that the pod shows. Nothing is known of what it asked for yet, so it has them whole.
  static TfHolder of(const kube::Meta& pod, const tensor_fusion::Keys& keys) {
    TfHolder holder{.ns = pod.ns,
                    .name = pod.name,
                    .uid = pod.uid,
                    .workload = std::string(pod.label(keys.workload).value_or(pod.name)),
                    .qos = std::string(pod.annotation(keys.qos).value_or("")),
                    .asked = {.isolation = TfIsolation::shared},
                    .gpus = tf_list(pod.annotation(keys.gpu_ids))};
    if (holder.qos != "low" && holder.qos != "high" && holder.qos != "critical") holder.qos = "medium";
    return holder;
  }
};

inline Json tf_amounts_json(std::int64_t tflops, std::int64_t vram) {
  Json both;
  both["tflops"] = to_string(tf_thousandths(tflops));
  both["vram"] = to_string(tf_bytes(vram));
  return both;
}

/// The patch that brings a GPU's `available`, `runningApps` and `activeIsolationMode` in line with its holders.
inline Json tf_gpu_status(const TfObject& gpu, const std::vector<const TfHolder*>& holders) {
  const Cursor before = gpu["status"];
  const std::int64_t capacity = tf_amount(before["capacity"]["tflops"].required(), true);
  std::int64_t tflops = capacity;
  std::int64_t vram = tf_amount(before["capacity"]["vram"].required(), false);
  std::map<std::pair<std::string, std::string>, Json> apps;
  for (const TfHolder* holder : holders) {
    const TfRequest& asked = holder->asked;
    const bool whole = asked.isolation == TfIsolation::shared;
    tflops -= whole ? tflops : std::min(tflops, asked.request.tflops_on(capacity));
    vram -= whole ? vram : std::min(vram, asked.request.vram);
    Json& app = apps[{holder->ns, holder->workload}];
    app["name"] = holder->workload;
    app["namespace"] = holder->ns;
    app["count"] = app.value("count", 0) + 1;
    if (holder->name.empty()) continue;
    Json& pod = app["pods"].emplace_back();
    pod["name"] = holder->name;
    pod["namespace"] = holder->ns;
    pod["uid"] = holder->uid;
    pod["qos"] = holder->qos;
    pod["requests"] = tf_amounts_json(asked.request.tflops_on(capacity), asked.request.vram);
    pod["limits"] = tf_amounts_json(asked.limit.tflops_on(capacity), asked.limit.vram);
  }
  Json status;
  Json& available = status["available"] = tf_amounts_json(tflops, vram);
  for (const char* key : {"tflops", "vram"}) {
    if (tf_same_quantity(before["available"][key].json(), available[key]))
      available[key] = before["available"][key].json();
  }
  status["runningApps"] = Json::array();
  for (auto& [name, app] : apps) status["runningApps"].push_back(std::move(app));
  if (before["isolationPolicy"].text() == "Dynamic") {
    status["activeIsolationMode"] = holders.empty() ? Json() : Json(tf_name(holders.front()->asked.isolation));
  }
  return status;
}

}  // namespace gpualloc::detail
