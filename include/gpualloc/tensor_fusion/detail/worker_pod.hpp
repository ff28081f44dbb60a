#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/claims.hpp>
#include <gpualloc/tensor_fusion/detail/duration.hpp>
#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <gpualloc/tensor_fusion/detail/worker_spec.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

/// The member by which a strategic merge matches the items of a pod's list; empty if the list is replaced whole.
inline std::string_view tf_merge_key(std::string_view list) {
  for (const std::string_view name :
       split("containers,initContainers,volumes,env,imagePullSecrets,resourceClaims,schedulingGates", ',')) {
    if (list == name) return "name";
  }
  if (list == "ports" || list == "hostAliases") return list == "ports" ? "containerPort" : "ip";
  if (list == "volumeMounts" || list == "volumeDevices") return list == "volumeMounts" ? "mountPath" : "devicePath";
  return list == "topologySpreadConstraints" ? "topologyKey" : "";
}

/// A strategic merge of pod templates, without directives. New items go last, so the first container stays first.
inline void tf_merge(Json& base, const Json& over, std::string_view name = {}) {
  const std::string_view key = tf_merge_key(name);
  if (base.is_object() && over.is_object()) {
    for (const auto& [member, value] : over.get_ref<const Json::object_t&>()) {
      if (!value.is_null()) tf_merge(base[member], value, member);
    }
  } else if (base.is_array() && over.is_array() && !key.empty()) {
    for (const Json& item : over) {
      const auto same = std::find_if(base.begin(), base.end(),
                                     [&](const Json& old) { return member_of(old, key) == member_of(item, key); });
      tf_merge(same == base.end() ? base.emplace_back() : *same, item);
    }
  } else {
    base = over;
  }
}

/// The annotations that say what the `spec` of a workload or a profile asks for. @throws Error if it is malformed.
inline TextMap tf_request_annotations(const Cursor& spec, const tensor_fusion::Keys& keys) {
  TextMap notes;
  const auto copy = [&](const std::string& key, const Cursor& value) {
    if (!value.text().empty()) notes[key] = value.text();
  };
  const auto amounts = [&](const Cursor& side, const std::string& tflops, const std::string& percent,
                           const std::string& vram) {
    const TfAmount amount = TfAmount::read(side);
    if (amount.tflops > 0) copy(tflops, side["tflops"]);
    if (amount.percent > 0) copy(percent, side["compute"]);
    notes[vram] = side["vram"].text("0");
  };
  amounts(spec["resources"]["requests"], keys.tflops_request, keys.compute_percent_request, keys.vram_request);
  amounts(spec["resources"]["limits"], keys.tflops_limit, keys.compute_percent_limit, keys.vram_limit);
  notes[keys.gpu_pool] = spec["poolName"].text();
  notes[keys.gpu_count] = std::to_string(std::max<std::int64_t>(spec["gpuCount"].integer(1, 0, 128), 1));
  notes[keys.qos] = tf_word(spec["qos"], {"medium", "low", "high", "critical"});
  notes[keys.isolation] = tf_name(spec["isolation"].parse(tf_isolation));
  copy(keys.gpu_model, spec["gpuModel"]);
  copy(keys.vendor, spec["vendor"]);
  copy(keys.partition_id, spec["partitionTemplateId"]);
  std::vector<std::int64_t> indices;
  for (const Cursor& index : spec["gpuIndices"].items()) indices.push_back(index.integer(0, 0, INT32_MAX));
  if (!indices.empty()) notes[keys.gpu_indices] = join(indices, ",");
  return notes;
}

/// How many workers a workload should have: its `replicas`, or what its owner wants. Empty if neither says.
inline std::optional<std::int64_t> tf_desired(const TfPass& pass, const TfObject& workload) {
  if (const Cursor own = workload["spec"]["replicas"]) return own.integer(0, 0, INT32_MAX);
  const Json owner = pass.controller_of(workload);
  for (const char* key : {"replicas", "parallelism", "completions"}) {
    if (const auto count = to_integer<std::int32_t>(tf_peek(owner, {"spec", key}))) return *count;
  }
  return std::nullopt;
}

/// Makes the worker pods of one workload.
class TfWorkerMaker {
 public:
  /// @throws Error if the workload or its pool's template is malformed, or the worker would have no image.
  TfWorkerMaker(TfPass& pass, const TfObject& workload, const TfObject& pool, const std::string& hash)
      : pass_(&pass), pod_(pass.child("Pod", "", pass.self)) {
    const tensor_fusion::Keys& keys = pass.keys;
    const Cursor config = pool["spec"]["componentConfig"]["worker"];
    const Cursor over = workload["spec"]["workerPodTemplate"];
    Json merged = config["podTemplate"]["template"].required().json();
    tf_check_template(config["podTemplate"]["template"]);
    tf_check_template(over);
    if (over) tf_merge(merged, addressed_to(merged, over.json()));
    if (member_of(member_of(merged, "spec"), "containers").empty()) {
      throw config["podTemplate"]["template"]["spec"]["containers"].error("is missing");
    }
    Json& spec = pod_["spec"] = merged["spec"];
    if (pass.legacy || pass.options["pin_workers"].boolean()) {
      tf_compose_legacy_worker(spec, workload);
    } else {
      lack_ = TfWorkerComposer(pass, workload, pool, spec).compose();
    }
    Json& first = spec["containers"][0];
    if (tf_peek(first, {"image"}).empty()) first["image"] = config["image"].text();
    if (tf_is_blank(first["image"])) throw config["image"].error("is missing, and the template has no image either");
    spec["schedulerName"] = keys.scheduler_name;
    spec["enableServiceLinks"] = false;
    spec["terminationGracePeriodSeconds"] = 5;
    Json& toleration = spec["tolerations"].emplace_back();
    toleration["key"] = keys.used_by;
    toleration["operator"] = "Equal";
    toleration["value"] = keys.prefix;
    toleration["effect"] = "PreferNoSchedule";

    Json& metadata = pod_["metadata"];
    const Cursor given = Cursor(merged, {})["metadata"];
    for (const char* part : {"labels", "annotations"}) {
      for (const auto& [key, value] : given[part].text_map()) metadata[part][key] = value;
    }
    metadata["generateName"] = workload.meta.name + "-tf-worker-";
    metadata["finalizers"].push_back(keys.finalizer);
    metadata["labels"][keys.component] = "worker";
    metadata["labels"][keys.workload] = workload.meta.name;
    metadata["labels"][keys.pod_template_hash] = hash;
    Json& notes = metadata["annotations"];
    for (const auto& [key, value] : tf_request_annotations(workload["spec"], keys)) notes[key] = value;
    notes[keys.inject_container] = tf_peek(first, {"name"});
    if (const auto counts = workload.meta.annotation(keys.container_gpu_count))
      notes[keys.container_gpu_count] = *counts;
    if (workload["spec"]["gangScheduling"]) note_gang(notes, workload);
    claimed_ = tensor_fusion::decode_claim(kube::Pod::read(pod_), keys).has_value();
  }

  /// A worker that listens on `port`, with nothing more.
  [[nodiscard]] Json listening(std::int64_t port, bool on_host) const {
    Json pod = pod_;
    Json ports;
    Json& entry = ports["ports"].emplace_back();
    entry["name"] = "remote-vgpu";
    entry["containerPort"] = port;
    entry["protocol"] = "TCP";
    if (on_host) entry["hostPort"] = port;
    Json& first = pod["spec"]["containers"][0];
    if (first.contains("ports") && first["ports"].is_array()) {
      std::erase_if(first["ports"].get_ref<Json::array_t&>(),
                    [](const Json& old) { return member_of(old, "name") == "remote-vgpu"; });
    }
    tf_merge(first, ports);
    return pod;
  }

  /// The workload's worker number `turn`, for the scheduler. Its claim goes round the ring from a place that differs
  /// from workload to workload; the index locks make a repeat safe.
  [[nodiscard]] Json make(std::size_t turn) const {
    if (lack_) pass_->report("no-limiter", *lack_);
    Json pod = listening(tf_worker_port, false);
    if (claimed_) return pod;
    const auto index = static_cast<std::int64_t>((pass_->dice("index") + turn) % tensor_fusion::index_count) + 1;
    const tensor_fusion::Claim claim = tensor_fusion::encode_claim(index, pass_->keys);
    pod["spec"]["containers"][0]["resources"]["limits"][claim.resource] = std::to_string(claim.amount);
    return pod;
  }

 private:
  /// A workload's template may call the first container by the name that it has in the finished pod.
  static Json addressed_to(const Json& base, Json over) {
    const Json& containers = member_of(member_of(base, "spec"), "containers");
    if (containers.empty() || member_of(member_of(over, "spec"), "containers").empty()) return over;
    for (Json& container : over["spec"]["containers"]) {
      if (tf_peek(container, {"name"}) == tf_worker_container) container["name"] = member_of(containers[0], "name");
    }
    return over;
  }

  void note_gang(Json& notes, const TfObject& workload) const {
    const tensor_fusion::Keys& keys = pass_->keys;
    const Cursor gang = workload["spec"]["gangScheduling"];
    const std::int64_t least = gang["minMembers"].integer(0, 0, INT32_MAX);
    const std::int64_t desired = tf_desired(*pass_, workload).value_or(least);
    notes[keys.gang_enabled] = "true";
    if (least > 0) notes[keys.gang_min_members] = std::to_string(least);
    if (tf_duration(gang["timeout"].text())) notes[keys.gang_timeout] = gang["timeout"].text();
    if (desired < 2) return;
    notes[keys.gang_desired_members] = std::to_string(desired);
    notes[keys.gang_required_members] = std::to_string(least >= 2 ? least : desired);
    notes[keys.gang_group_key] = concat(workload.meta.ns, '/', workload.meta.name);
  }

  TfPass* pass_;
  Json pod_;
  std::optional<Error> lack_;
  bool claimed_ = false;
};

}  // namespace gpualloc::detail
