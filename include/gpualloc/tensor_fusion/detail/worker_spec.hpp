#pragma once

// What each release of the operator adds to the pod spec of a worker's template.

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/revisions.hpp>
#include <gpualloc/tensor_fusion/detail/spec_edit.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

inline constexpr std::int64_t tf_worker_port = 8000;
inline constexpr std::string_view tf_worker_container = "tensorfusion-worker";

/// v1.34.4 runs the template's own image and command.
inline void tf_compose_legacy_worker(Json& spec, const TfObject& workload) {
  Json& worker = spec["containers"][0];
  tf_set_env_from(worker, "POD_NAME", "metadata.name");
  tf_set_env(worker, "TENSOR_FUSION_WORKLOAD_NAME", workload.meta.name);
  tf_add_host_path(spec, "tf-data", "/tmp/tensor-fusion/data", "DirectoryOrCreate");
  tf_add_mount(worker, "tf-data", "/tmp/tensor-fusion/data")["subPathExpr"] = "${POD_NAME}";
}

/// The current release's worker.
class TfWorkerComposer {
 public:
  TfWorkerComposer(const TfPass& pass, const TfObject& workload, const TfObject& pool, Json& spec)
      : spec_(&spec),
        wanted_(workload["spec"]),
        components_(pool["spec"]["componentConfig"]),
        vendor_(wanted_["vendor"].text()),
        disabled_(tf_list(workload.meta.annotation(pass.keys.disable_features))),
        port_(tf_hypervisor_port(pool).value_or(pass.options["hypervisor_port"].integer())) {
    if (const Json* provider = tf_provider_of(pass.observed, vendor_)) provider_.emplace(*provider);
  }

  /// Returns what the worker will lack, if anything.
  std::optional<Error> compose() {
    const TfIsolation isolation = wanted_["isolation"].parse(tf_isolation);
    worker()["name"] = tf_worker_container;
    if (const std::string given = image("remoteWorker", "worker"); !given.empty()) worker()["image"] = given;
    add_basics();
    if (isolation != TfIsolation::shared) add_shared_memory();
    if (isolation == TfIsolation::hard) add_hard_limits();
    if (vendor_ == "Ascend" || vendor_ == "PPU") add_drivers();
    if (is_disabled("gpu-limiter")) tf_set_env(worker(), "DISABLE_GPU_LIMITER", "true");
    if (is_disabled("gpu-opt")) tf_set_env(worker(), "TF_ENABLE_DISPATCH_FORWARD", "1");
    if (is_disabled("mem-manager")) tf_set_env(worker(), "TF_DISABLE_MEMORY_MANAGER", "1");
    return isolation == TfIsolation::soft ? add_soft_limiter() : std::nullopt;
  }

 private:
  static constexpr std::string_view limiter_path = "/home/app/libcuda_limiter.so";

  Json& worker() { return (*spec_)["containers"][0]; }
  [[nodiscard]] bool is_disabled(std::string_view feature) const { return std::ranges::count(disabled_, feature) > 0; }

  /// The vendor's image, or else that of the pool's component.
  [[nodiscard]] std::string image(std::string_view of_provider, std::string_view component) const {
    const std::string own = provider_ ? (*provider_)["spec"]["images"][of_provider].text() : "";
    return own.empty() ? components_[component]["image"].text() : own;
  }

  void add_basics() {
    tf_set_env_from(worker(), "HYPERVISOR_IP", "status.hostIP");
    tf_set_env_from(worker(), "POD_NAME", "metadata.name");
    tf_set_env_from(worker(), "POD_NAMESPACE", "metadata.namespace");
    tf_set_env(worker(), "CONTAINER_NAME", tf_worker_container);
    tf_set_env(worker(), "TF_ENABLE_LOG", "1");
    tf_set_env(worker(), "HYPERVISOR_PORT", std::to_string(port_));
    if (member_of(worker(), "command").empty()) {
      const bool idle = is_disabled("start-worker");
      worker()["command"] = tf_list(idle ? "sleep,infinity" : concat("./tensor-fusion-worker,-p,", tf_worker_port));
    }
    if (member_of(member_of(worker(), "resources"), "requests").empty()) {
      worker()["resources"]["requests"]["cpu"] = "50m";
      worker()["resources"]["requests"]["memory"] = "128Mi";
    }
  }

  void add_shared_memory() {
    tf_add_host_path(*spec_, "tf-data", "/run/tensor-fusion", "DirectoryOrCreate");
    Json& mount = tf_add_mount(worker(), "tf-data", "/run/tensor-fusion/shm");
    mount["subPathExpr"] = "shm/$(POD_NAMESPACE)/$(POD_NAME)";
    mount["mountPropagation"] = "HostToContainer";
  }

  void add_hard_limits() {
    const TfAmount limit = TfAmount::read(wanted_["resources"]["limits"]);
    for (const char* name : {"TF_GPU_MEMORY_LIMIT", "TF_CUDA_MEMORY_LIMIT"}) {
      tf_set_env(worker(), name, std::to_string(limit.vram >> 20));
    }
    if (limit.percent > 0)
      tf_set_env(worker(), "TF_CUDA_SM_PERCENT_LIMIT", std::to_string((limit.percent + 999) / 1000));
  }

  std::optional<Error> add_soft_limiter() {
    tf_set_env(worker(), "TF_ISOLATION_MODE", "soft");
    tf_set_env(worker(), "TF_SHM_PATH", "/run/tensor-fusion/shm/shm");
    if ((vendor_.empty() || vendor_ == "NVIDIA") && !is_disabled("gpu-limiter")) {
      tf_set_env(worker(), "LD_PRELOAD", limiter_path);
    }
    const std::string source = image("middleware", "hypervisor");
    if (source.empty()) {
      return components_["hypervisor"]["image"].error(
          "is missing, and no ProviderConfig has the middleware, so soft workers get no limiter");
    }
    tf_put((*spec_)["volumes"], "name", "soft-limiter")["emptyDir"] = Json::object();
    Json& init = tf_put((*spec_)["initContainers"], "name", "init-soft-limiter");
    init["image"] = source;
    init["command"] = tf_list("sh,-c,cp /build/* /soft-limiter/ 2>/dev/null; true");
    for (const char* side : {"requests", "limits"}) {
      init["resources"][side]["cpu"] = "20m";
      init["resources"][side]["memory"] = "256Mi";
    }
    tf_add_mount(init, "soft-limiter", "/soft-limiter");
    mount_limiter_file("nvidia-smi", "/usr/local/bin/nvidia-smi");
    mount_limiter_file(limiter_library(), limiter_path);
    return std::nullopt;
  }

  [[nodiscard]] std::string_view limiter_library() const {
    if (vendor_ == "Ascend") return "libascend_limiter.so";
    if (vendor_ == "MooreThreads") return "libmusa_limiter.so";
    return vendor_ == "PPU" ? "libppu_limiter.so" : "libcuda_limiter.so";
  }

  void mount_limiter_file(std::string_view file, std::string_view path) {
    Json& mount = tf_add_mount(worker(), "soft-limiter", path);
    mount["subPath"] = file;
    mount["readOnly"] = true;
  }

  void add_drivers() {
    if (vendor_ == "Ascend" && tf_peek(*spec_, {"runtimeClassName"}).empty()) (*spec_)["runtimeClassName"] = "ascend";
    if (!provider_) return;
    const Cursor hypervisor = (*provider_)["spec"]["hypervisor"];
    if (const std::string more = hypervisor["ldLibraryPath"].text(); !more.empty()) {
      std::string path;
      for (const Json& variable : worker()["env"]) {
        if (member_of(variable, "name") == "LD_LIBRARY_PATH") path = tf_peek(variable, {"value"});
      }
      tf_set_env(worker(), "LD_LIBRARY_PATH", path.empty() ? more : concat(path, ':', more));
    }
    for (const Cursor& entry : hypervisor["hostPathMounts"].items()) {
      const std::string name = entry["name"].required().text();
      tf_add_host_path(*spec_, name, entry["hostPath"].required().text(), "Directory");
      Json& mount = tf_add_mount(worker(), name, entry["mountPath"].required().text());
      if (entry["readOnly"].boolean()) mount["readOnly"] = true;
    }
  }

  Json* spec_;
  Cursor wanted_;
  Cursor components_;
  std::string vendor_;
  std::vector<std::string> disabled_;
  std::int64_t port_;
  std::optional<TfObject> provider_;
};

}  // namespace gpualloc::detail
