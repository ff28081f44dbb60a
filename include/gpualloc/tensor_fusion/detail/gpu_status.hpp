#pragma once

// The part of a GPU's status that follows from its holders, and that only the allocator writes.

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/holder.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

using TfHolders = std::vector<const TfHolder*>;

inline Json tf_amounts_json(std::int64_t tflops, std::int64_t vram) {
  Json both;
  both["tflops"] = to_string(tf_thousandths(tflops));
  both["vram"] = to_string(tf_bytes(vram));
  return both;
}

inline Json tf_available(const Cursor& status, const TfHolders& holders, const TfModel* model) {
  const std::int64_t all_tflops = tf_amount(status["capacity"]["tflops"].required(), true);
  const std::int64_t all_vram = tf_amount(status["capacity"]["vram"].required(), false);
  std::int64_t tflops = all_tflops;
  std::int64_t vram = all_vram;
  for (const TfHolder* holder : holders) {
    const TfCharge charge = TfCharge::of(holder->asked, model, all_tflops, all_vram);
    tflops -= std::min(tflops, charge.tflops);
    vram -= std::min(vram, charge.vram);
  }
  Json available = tf_amounts_json(tflops, vram);
  for (const char* key : {"tflops", "vram"}) {
    const Json& before = status["available"][key].json();
    if (tf_same_quantity(before, available[key])) available[key] = before;
  }
  return available;
}

inline Json tf_running_apps(const TfHolders& holders, std::int64_t capacity, bool with_pods) {
  std::map<std::pair<std::string, std::string>, Json> apps;
  for (const TfHolder* holder : holders) {
    Json& app = apps[{holder->ns, holder->workload}];
    app["name"] = holder->workload;
    app["namespace"] = holder->ns;
    app["count"] = app.value("count", 0) + 1;
    if (!with_pods || holder->name.empty()) continue;
    const TfRequest& asked = holder->asked;
    Json& pod = app["pods"].emplace_back();
    pod["name"] = holder->name;
    pod["namespace"] = holder->ns;
    pod["uid"] = holder->uid;
    pod["qos"] = holder->qos;
    pod["requests"] = tf_amounts_json(asked.request.tflops_on(capacity), asked.request.vram);
    pod["limits"] = tf_amounts_json(asked.limit.tflops_on(capacity), asked.limit.vram);
  }
  Json all = Json::array();
  for (auto& [name, app] : apps) all.push_back(std::move(app));
  return all;
}

/// The patch of `allocatedPartitions`: a holder's stored entry stays as it is, and one without a holder goes.
/// Null if nothing changes.
inline Json tf_partition_changes(const TfObject& gpu, const TfHolders& holders, const TfModel* model, Time now) {
  const TfPartitions stored = tf_stored_partitions(gpu);
  TfLayout layout(model, gpu["status"]["vendor"].text("NVIDIA"));
  const TfPartitions held = tf_lay_out(layout, gpu.meta.name, stored, holders);
  Json changes;
  for (const auto& [uid, partition] : stored) {
    if (!held.contains(uid)) changes[uid] = nullptr;
  }
  for (const TfHolder* holder : holders) {
    if (holder->uid.empty() || stored.contains(holder->uid) || !held.contains(holder->uid)) continue;
    const TfPartition& partition = held.at(holder->uid);
    if (partition.template_id.empty()) continue;
    Json& entry = changes[holder->uid];
    entry["templateId"] = partition.template_id;
    entry["podUid"] = holder->uid;
    entry["podName"] = holder->name;
    entry["namespace"] = holder->ns;
    entry["allocatedAt"] = format_rfc3339(now);
    if (partition.group) entry["isolationGroupId"] = *partition.group;
    if (!partition.has_slots()) continue;
    entry["allocatedSlotStart"] = partition.first_slot;
    entry["allocatedSlotEnd"] = partition.end_slot;
  }
  return changes;
}

/// Under the dynamic policy a GPU is in the mode of its holders, unless they disagree or one has a partition.
inline void tf_note_dynamic_mode(const Cursor& before, const TfHolders& holders, Json& status) {
  const bool conflict = std::ranges::any_of(holders, [&](const TfHolder* holder) {
    const TfIsolation mode = holder->asked.isolation;
    return mode == TfIsolation::partitioned || mode != holders.front()->asked.isolation;
  });
  const bool has_mode = !holders.empty() && !conflict;
  status["activeIsolationMode"] = has_mode ? Json(tf_name(holders.front()->asked.isolation)) : Json();
  if (conflict != before["dynamicIsolationConflict"].boolean()) {
    status["dynamicIsolationConflict"] = conflict ? Json(true) : Json();
  }
}

/// The patch that brings a GPU's status in line with its holders. With `legacy` it has only v1.34.4's fields.
inline Json tf_gpu_status(const TfObject& gpu, const TfHolders& holders, const TfModels& models, Time now,
                          bool legacy) {
  const Cursor before = gpu["status"];
  const TfModel* model = models.find(before["gpuModel"].text());
  Json status;
  status["available"] = tf_available(before, holders, model);
  status["runningApps"] = tf_running_apps(holders, tf_amount(before["capacity"]["tflops"], true), !legacy);
  if (legacy) return status;
  if (before["isolationPolicy"].text() == "Dynamic") tf_note_dynamic_mode(before, holders, status);
  if (Json changes = tf_partition_changes(gpu, holders, model, now); !changes.is_null()) {
    status["allocatedPartitions"] = std::move(changes);
  }
  return status;
}

}  // namespace gpualloc::detail
