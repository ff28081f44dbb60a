#pragma once

#include <gpualloc/core/error.hpp>
#include <gpualloc/kube/detail/names.hpp>
#include <string>
#include <string_view>

namespace gpualloc::tensor_fusion {

inline constexpr std::string_view default_domain = "tensor-fusion.ai";

/// TensorFusion's label, annotation and resource keys under one domain. The API group and the keys of a pool's
/// requirements are the same under every domain.
struct Keys {
  /// @throws Error unless `name` is a DNS name.
  explicit Keys(std::string_view name = default_domain) : domain(name) {
    if (!detail::is_dns_name(name)) {
      throw Error({"TensorFusion", "domain"}, detail::quote(name) + " is not a lower-case DNS name");
    }
  }

  std::string domain;
  std::string api_version = std::string(default_domain) + "/v1";

  // Host ports.
  std::string host_port = domain + "/host-port";
  std::string port_name = domain + "/port-name";
  std::string port_number = domain + "/port-number";
  std::string port_token = domain + "/port-token";

  // Indices. `index_resource` is followed by one hex digit.
  std::string index = domain + "/index";
  std::string index_resource = domain + "/index_";

  // Pods.
  std::string component = domain + "/component";
  std::string workload = domain + "/workload";
  std::string workload_profile = domain + "/workload-profile";
  std::string worker_name = domain + "/worker-name";
  std::string pod_template_hash = domain + "/pod-template-hash";
  std::string inject_container = domain + "/inject-container";
  std::string dedicated_worker = domain + "/dedicated-worker";
  std::string selected_workload = domain + "/selected-workload";
  std::string pending_owned_workload = domain + "/pending-owned-workload";
  std::string pod_counter_key = domain + "/pod-counter-key";

  // What a worker asks for, and the GPUs that it got.
  std::string gpu_pool = domain + "/gpupool";
  std::string gpu_count = domain + "/gpu-count";
  std::string tflops_request = domain + "/tflops-request";
  std::string tflops_limit = domain + "/tflops-limit";
  std::string compute_percent_request = domain + "/compute-percent-request";
  std::string compute_percent_limit = domain + "/compute-percent-limit";
  std::string vram_request = domain + "/vram-request";
  std::string vram_limit = domain + "/vram-limit";
  std::string qos = domain + "/qos";
  std::string isolation = domain + "/isolation";
  std::string gpu_model = domain + "/gpu-model";
  std::string vendor = domain + "/vendor";
  std::string gpu_indices = domain + "/gpu-indices";
  std::string partition_id = domain + "/partition-id";
  std::string container_gpu_count = domain + "/container-gpu-count";
  std::string gpu_ids = domain + "/gpu-ids";

  // Gangs.
  std::string gang_enabled = domain + "/gang-enabled";
  std::string gang_min_members = domain + "/gang-min-members";
  std::string gang_timeout = domain + "/gang-timeout";
  std::string gang_desired_members = domain + "/gang-desired-members";
  std::string gang_required_members = domain + "/gang-required-members";
  std::string gang_group_key = domain + "/gang-group-key";

  // Pools, nodes and GPUs. `pool_prefix` is followed by the pool's name.
  std::string finalizer = domain + "/finalizer";
  std::string managed_by = domain + "/managed-by";
  std::string pool_prefix = domain + "/pool-";
  std::string is_default_pool = domain + "/is-default-pool";
  std::string cluster = domain + "/cluster";
  std::string node_class = domain + "/node-class";
  std::string node_provisioner = domain + "/node-provisioner";
  std::string node_selector_hash = domain + "/node-selector-hash";
  std::string hardware_vendor = domain + "/hardware-vendor";
  std::string gpu_vendor = std::string(default_domain) + "/gpu-vendor";
  std::string hourly_pricing = domain + "/hourly-pricing";
  std::string orphan = domain + "/orphan";
  std::string used_by = domain + "/used-by";
  std::string gpu_missing_since = domain + "/gpu-missing-since";
  std::string virtualization_capabilities = domain + "/virtualization-capabilities";

  // Compaction.
  std::string manual_compaction = domain + "/manual-compaction";
  std::string do_not_disrupt = domain + "/do-not-disrupt";
  std::string should_delete = domain + "/should-delete";
  std::string last_sync = domain + "/last-sync";

  // The domain up to its last dot, which is the value of the `used_by` taint, and the scheduler named after it.
  std::string prefix = domain.substr(0, domain.rfind('.'));
  std::string scheduler_name = prefix + "-scheduler";

  // More of a pod's keys. `gpu` is v1.34.4's `gpu_ids`.
  std::string enabled = domain + "/enabled";
  std::string gpu = domain + "/gpu";
  std::string container_gpus = domain + "/container-gpus";
  std::string effective_hard_sm_percent = domain + "/effective-hard-sm-percent";
  std::string disable_features = domain + "/disable-features";
  std::string eviction_protection = domain + "/eviction-protection";

  // Versions. `adopted_hashes` is gpualloc's own.
  std::string provider_config_hash = domain + "/provider-config-hash";
  std::string provider_config_revisions = domain + "/provider-config-revisions";
  std::string adopted_hashes = domain + "/adopted-hashes";
};

}  // namespace gpualloc::tensor_fusion
