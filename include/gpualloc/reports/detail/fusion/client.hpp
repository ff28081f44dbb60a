#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/cluster/detail/subject.hpp>
#include <gpualloc/reports/detail/fusion/objects.hpp>
#include <gpualloc/tensor_fusion/detail/worker_pod.hpp>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

inline Note lacks_fusion_kind(std::string_view kind) {
  return {"missing-kind", concat("it asks TensorFusion for a share, and the input has no ", kind, " objects; add ",
                                 lower(kind), "s.tensor-fusion.ai to `kubectl get`")};
}

/// TensorFusion's webhook. It turns a client into the worker that would hold its GPUs, or denies it, or adds a doubt
/// and leaves it a client. All its arguments must outlive it.
class FusionClient {
 public:
  FusionClient(const FusionObjects& objects, Subject& subject, const Companions& companions)
      : objects_(&objects),
        keys_(&objects.keys()),
        subject_(&subject),
        companions_(&companions),
        given_(subject.pod.meta) {}

  /// @throws Error if the pod, or an object that it names, is malformed.
  void admit() {
    const bool resolved = start_from_profile() && choose_pool();
    if (!resolved) return;
    if (!legacy_) take_quota_defaults();
    if (!legacy_) take_native_limits();
    if (!legacy_ || note("generate-workload") == "true") take_annotations();
    if (!legacy_ && !take_dedicated_gpu()) return;
    if (const std::string why = objection(); !why.empty()) {
      deny(why);
      return;
    }
    note_fewer_workers();
    write_worker();
  }

 private:
  [[nodiscard]] std::string key(std::string_view name) const { return concat(keys_->domain, '/', name); }
  [[nodiscard]] std::string given(const std::string& full_key) const {
    return std::string(given_.annotation(full_key).value_or(""));
  }
  [[nodiscard]] std::string note(std::string_view name) const { return given(key(name)); }
  [[nodiscard]] std::string asked(const std::string& full_key) const {
    return std::string(lookup(asked_, full_key).value_or(""));
  }

  /// Whether an amount is above 0.
  [[nodiscard]] bool has(const std::string& amount) const {
    return tf_amount(lookup(asked_, amount).value_or("0"), {subject_->label, amount}, !contains(amount, "/vram-")) > 0;
  }
  [[nodiscard]] std::array<std::string, 6> amounts() const {
    return {keys_->tflops_request, keys_->compute_percent_request, keys_->vram_request,
            keys_->tflops_limit,   keys_->compute_percent_limit,   keys_->vram_limit};
  }

  /// Both return false, so that a step can end with one.
  bool deny(std::string_view why) {
    subject_->denial = concat("TensorFusion's webhook refuses it: ", why);
    return false;
  }
  bool doubt(Note why) {
    subject_->doubts.push_back(std::move(why));
    return false;
  }

  /// v1.34.4 names the workload in an annotation, and has it made or takes its request.
  [[nodiscard]] bool is_legacy() const {
    if (given_.annotation(key("generate-workload")) || given_.annotation(key("client-profile"))) return true;
    const auto is_given = [&](const std::string& one) { return !given(one).empty(); };
    return is_given(keys_->workload) && !is_given(keys_->workload_profile) && std::ranges::none_of(amounts(), is_given);
  }

  bool start_from_profile() {
    legacy_ = is_legacy();
    const bool of_workload = legacy_ && note("generate-workload") != "true";
    const std::string kind = of_workload ? "TensorFusionWorkload" : "WorkloadProfile";
    const std::string name = note(of_workload ? "workload" : legacy_ ? "client-profile" : "workload-profile");
    if (name.empty()) return true;
    const Json* found = objects_->find(kind, {given_.ns, name});
    for (const Json* other : *companions_) {
      const std::string ns = peek_meta(*other, "namespace");
      if (own_kind(*other) == kind && peek_meta(*other, "name") == name && (ns.empty() || ns == given_.ns))
        found = other;
    }
    if (found == nullptr)
      return objects_->shown(kind) ? deny(concat("there is no ", kind, ' ', quote(name)))
                                   : doubt(lacks_fusion_kind(kind));

    const TfObject profile(*found);
    asked_ = tf_request_annotations(profile["spec"], *keys_);
    asked_.erase(keys_->gpu_indices);
    if (profile["spec"]["gpuCount"].integer() == 0) asked_.erase(keys_->gpu_count);
    if (!of_workload) asked_.erase(keys_->gpu_pool);
    shares_workers_ = static_cast<bool>(profile["spec"]["replicas"]);
    return true;
  }

  bool choose_pool() {
    for (const std::string_view kind : {"GPU", "GPUPool"}) {
      if (!objects_->shown(kind)) return doubt(lacks_fusion_kind(kind));
    }
    std::string name = asked(keys_->gpu_pool);
    if (name.empty()) name = given(keys_->gpu_pool);
    if (name.empty()) name = objects_->default_pool();
    if (name.empty()) return deny(concat("it has no ", keys_->gpu_pool, ", and no pool is the default"));
    pool_ = objects_->find("GPUPool", {"", name});
    if (pool_ == nullptr) return deny("there is no GPUPool " + quote(name));
    asked_[keys_->gpu_pool] = name;
    asked_[keys_->isolation] = tf_name(tf_isolation(given(keys_->isolation), {subject_->label, keys_->isolation}));

    const std::string local = note("is-local-gpu");
    local_ = local.empty() ? TfObject(*pool_)["spec"]["defaultUsingLocalGPU"].boolean(true) : local == "true";
    local_ = (local_ || note("sidecar-worker") == "true") && !legacy_ && given_.label(keys_->component) != "client";
    return true;
  }

  void take_quota_defaults() {
    for (const Json* object : objects_->quotas(given_.ns)) {
      const TfObject quota(*object);
      const auto fill = [&](const std::string& amount, const Cursor& value) {
        if (!has(amount) && value) asked_[amount] = to_string(value.quantity());
      };
      const Cursor single = quota["spec"]["single"];
      fill(keys_->tflops_request, single["defaultRequests"]["tflops"]);
      fill(keys_->vram_request, single["defaultRequests"]["vram"]);
      fill(keys_->tflops_limit, single["defaultLimits"]["tflops"]);
      fill(keys_->vram_limit, single["defaultLimits"]["vram"]);
    }
  }

  /// A limit on a device plugin's resource, such as `nvidia.com/gpu`, stands for whole GPUs.
  void take_native_limits() {
    std::map<std::string, std::string> vendors;  // By resource.
    for (const Json* object : objects_->list("ProviderConfig")) {
      const TfObject provider(*object);
      for (const Cursor& resource : provider["spec"]["inUseResourceNames"].items())
        vendors.emplace(resource.text(), provider["spec"]["vendor"].text());
    }
    std::int64_t count = 0;
    for (const Cursor& container : subject_->root()["spec"]["containers"].items()) {
      for (const auto& [name, limit] : container["resources"]["limits"].members()) {
        const std::string resource(name);
        const bool unknown = !objects_->shown("ProviderConfig") && resource.ends_with("/gpu");
        if ((!unknown && !vendors.contains(resource)) || limit.quantity() == Quantity()) continue;
        if (unknown && native_.empty()) doubt(lacks_fusion_kind("ProviderConfig"));
        count += std::min<std::int64_t>(limit.quantity().value(), INT32_MAX);
        native_.push_back(resource);
        if (!unknown && asked(keys_->vendor).empty()) asked_[keys_->vendor] = vendors.at(resource);
      }
    }
    if (native_.empty()) return;
    if (subject_->claimed) doubt({"other-sharer", "the webhooks of both HAMi and TensorFusion would claim it"});
    asked_.try_emplace(keys_->gpu_count, std::to_string(count));
    if (asked(keys_->isolation) != "shared" && !gives_tflops()) asked_[keys_->compute_percent_limit] = "100";
  }

  [[nodiscard]] bool gives_tflops() const {
    return !given(keys_->tflops_request).empty() || !given(keys_->tflops_limit).empty();
  }

  bool take(const std::string& full_key) {
    const std::string value = given(full_key);
    if (!value.empty()) asked_[full_key] = value;
    return !value.empty();
  }

  void take_annotations() {
    for (const std::string& one : {keys_->gpu_count, keys_->gpu_model, keys_->vram_limit}) take(one);
    const bool gives_limit = take(keys_->tflops_limit);
    const bool gives_vram = take(keys_->vram_request);
    bool gives_compute = take(keys_->tflops_request);
    if (legacy_) return;

    if (gives_compute) asked_.erase(keys_->compute_percent_request);
    if (!gives_limit) take(keys_->compute_percent_limit);
    if (!gives_tflops()) gives_compute = take(keys_->compute_percent_request);
    const auto copy = [&](const std::string& to, const std::string& from) {
      if (has(from)) asked_[to] = asked(from);
    };
    if (!gives_vram && !has(keys_->vram_request)) copy(keys_->vram_request, keys_->vram_limit);
    if (!gives_compute && !has(keys_->tflops_request) && !has(keys_->compute_percent_request)) {
      copy(keys_->tflops_request, keys_->tflops_limit);
      copy(keys_->compute_percent_request, keys_->compute_percent_limit);
    }
    take(keys_->vendor);
    if (asked(keys_->isolation) == "partitioned") take(keys_->partition_id);
    if (take(keys_->gpu_indices)) asked_[keys_->gpu_count] = std::to_string(tf_list(given(keys_->gpu_indices)).size());
  }

  bool take_dedicated_gpu() {
    if (note("dedicated-gpu") != "true") return true;
    const std::string model = asked(keys_->gpu_model);
    if (model.empty()) return deny(concat(key("dedicated-gpu"), " needs ", keys_->gpu_model));
    for (const Json* object : objects_->list("GPU")) {
      if (tf_peek(*object, {"status", "gpuModel"}) != model) continue;
      for (const std::string& amount : amounts()) asked_.erase(amount);
      const TfObject gpu(*object);
      const auto capacity = [&](const char* of) {
        return to_string(gpu["status"]["capacity"][of].required().quantity());
      };
      for (const std::string& amount : {keys_->tflops_request, keys_->tflops_limit})
        asked_[amount] = capacity("tflops");
      for (const std::string& amount : {keys_->vram_request, keys_->vram_limit}) asked_[amount] = capacity("vram");
      return true;
    }
    return deny("no GPU is of the model " + quote(model));
  }

  /// Empty if the request stands.
  [[nodiscard]] std::string objection() const {
    if (has(keys_->tflops_request) && has(keys_->compute_percent_request))
      return "it requests both TFLOPS and a percentage";
    if (has(keys_->tflops_limit) && has(keys_->compute_percent_limit))
      return "it is limited by both TFLOPS and a percentage";
    const std::string isolation = asked(keys_->isolation);
    const bool requests = has(keys_->tflops_request) || has(keys_->compute_percent_request) || has(keys_->vram_request);
    if (!requests && !legacy_ && isolation != "shared" && asked(keys_->partition_id).empty())
      return "it requests neither TFLOPS nor VRAM";
    const bool several = subject_->root()["spec"]["containers"].items().size() > 1;
    if ((legacy_ || (several && native_.empty())) && given(keys_->inject_container).empty())
      return concat("it needs ", keys_->inject_container, " to say which containers use the GPU");
    const std::string vendor = asked(keys_->vendor);
    if (isolation == "soft" && (vendor == "AMD" || vendor == "Hygon" || vendor == "MetaX"))
      return concat(vendor, " has no soft isolation");
    return local_ && !note("worker-pod-template").empty()
               ? concat(key("worker-pod-template"), " is only for remote GPUs")
               : "";
  }

  /// Copies are counted at one worker each.
  void note_fewer_workers() {
    std::vector<Note>& notes = subject_->is_copy ? subject_->doubts : subject_->notes;
    if (!local_ && (shares_workers_ || legacy_))
      notes.push_back(
          {"shared-workers", "its replicas share their workload's workers, so they may need fewer than one each"});
    if (const std::string most = note("enabled-replicas"); !most.empty())
      notes.push_back({"enabled-replicas", concat("TensorFusion converts only ", quote(most), " of its owner's pods")});
  }

  /// The pool's template of a worker, with the client's changes.
  [[nodiscard]] Json worker_template() const {
    const TfObject pool(*pool_);
    const Cursor own = pool["spec"]["componentConfig"]["worker"]["podTemplate"]["template"];
    Json made = own ? own.json() : Json::object();
    if (const std::string changes = note("worker-pod-template"); !changes.empty())
      tf_merge(made, parse_json(changes, {subject_->label, key("worker-pod-template")}));
    const Cursor root(made, {pool.label, "spec.componentConfig.worker.podTemplate.template"});
    if (root["spec"]["containers"].items().empty()) made["spec"]["containers"][0]["name"] = "worker";
    return made;
  }

  void write_worker() {
    Json& pod = subject_->object;
    if (local_) {
      for (Json& container : pod["spec"]["containers"]) {
        for (const std::string& resource : native_) {
          for (const char* part : {"limits", "requests"}) {
            if (member_of(member_of(container, "resources"), part).contains(resource))
              container["resources"][part].erase(resource);
          }
        }
      }
    } else {
      Json worker = worker_template();
      pod["metadata"]["labels"] = Cursor(worker, {subject_->label})["metadata"]["labels"].json();
      pod["spec"] = std::move(worker["spec"]);
      subject_->notes.push_back(
          {"remote-worker", "it uses a remote GPU, so what is judged is one worker of its pool, and not its own node"});
    }
    pod["spec"]["schedulerName"] = keys_->scheduler_name;
    pod["metadata"]["labels"][keys_->component] = "worker";
    Json& notes = pod["metadata"]["annotations"];
    for (const auto& [name, value] : asked_) notes[name] = value;
    for (const std::string& amount : amounts()) {
      if (!asked_.contains(amount)) notes.erase(amount);
    }
    subject_->pod = kube::Pod::read(pod);
  }

  const FusionObjects* objects_;
  const tensor_fusion::Keys* keys_;
  Subject* subject_;
  const Companions* companions_;
  kube::Meta given_;
  TextMap asked_;  // The worker's annotations.
  std::vector<std::string> native_;
  const Json* pool_ = nullptr;
  bool legacy_ = false;
  bool local_ = true;
  bool shares_workers_ = false;
};

}  // namespace gpualloc::detail
