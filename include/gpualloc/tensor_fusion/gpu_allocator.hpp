#pragma once

#include <gpualloc/kube/follower.hpp>
#include <gpualloc/placement/fleet.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <memory>
#include <string>
#include <vector>

namespace gpualloc::detail {
class TfGpuState;
}  // namespace gpualloc::detail

namespace gpualloc::tensor_fusion {

struct GpuAllocatorOptions {
  std::string domain{default_domain};
  std::int64_t max_workers_per_node = 256;  ///< 0 is no cap.
  Duration reservation = std::chrono::minutes(30);
  bool legacy_status = false;  ///< Write only the status fields that v1.34.4 keeps.
};

/// A worker's GPUs.
struct GpuPlacement {
  std::string node{};
  std::vector<std::string> gpus{};
  TextMap annotations{};  ///< To write on the pod, at best with its Binding.
};

/// TensorFusion's GPU allocator. It follows Pods, GPUs, GPUPools, SchedulingConfigTemplates and GPUResourceQuotas.
/// What is available comes from the pods alone. The writes that `sync`, `apply` and `expire` return bring each GPU's
/// status in line with them; `sync` and `expire` repeat those until a GPU is seen to have it. It is ready once all
/// five kinds are listed. Partition templates come from ProviderConfigs, which are optional. Not thread-safe.
class GpuAllocator : public Follower {
 public:
  /// @throws Error if an option is out of range.
  GPUALLOC_DECL explicit GpuAllocator(const GpuAllocatorOptions& options = {});
  GPUALLOC_DECL GpuAllocator(GpuAllocator&& other) noexcept;
  GPUALLOC_DECL GpuAllocator& operator=(GpuAllocator&& other) noexcept;
  GPUALLOC_DECL ~GpuAllocator() override;

  /// Reserves a worker's GPUs, on one of `nodes` if those are given. They are confirmed when a stored pod shows the
  /// annotations. Asking again gives the same GPUs and a new deadline, which is how a waiting gang keeps them.
  /// Refused: `not_leader`, `not_ready`, `no_fit`, `not_held` for a pod that is gone or stopped, and over a quota
  /// `out_of_range` (a `single` bound: final) or `exhausted` (a `total` one).
  /// @throws Error if the request is malformed, or its pool is missing.
  GPUALLOC_DECL Result<GpuPlacement> place(const kube::Pod& pod, Time now, Candidates nodes = {});

  /// Frees a reservation, as when the write of its annotations has failed. False if there was none.
  GPUALLOC_DECL bool cancel(const kube::Pod& pod);

  /// How the worker would fare on each node, quota apart. It reserves nothing.
  GPUALLOC_DECL Result<Explanation> explain(const kube::Pod& pod, Candidates nodes = {});

 private:
  GPUALLOC_DECL void on_expire(Time now) override;
  GPUALLOC_DECL std::vector<Action> due(Time now, bool all) override;
  [[nodiscard]] GPUALLOC_DECL Findings current_findings() const override;

  std::unique_ptr<detail::TfGpuState> state_;
  Duration reservation_;
};

}  // namespace gpualloc::tensor_fusion

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/tensor_fusion/impl/gpu_allocator.ipp>
#endif
