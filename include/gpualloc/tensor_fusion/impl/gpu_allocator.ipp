#pragma once

#include <gpualloc/tensor_fusion/detail/gpu_state.hpp>
#include <gpualloc/tensor_fusion/gpu_allocator.hpp>

namespace gpualloc::tensor_fusion {

GPUALLOC_DECL GpuAllocator::GpuAllocator(const GpuAllocatorOptions& options)
    : Follower("Pod"),
      state_(std::make_unique<detail::TfGpuState>(options.domain, options.max_workers_per_node, options.legacy_status)),
      reservation_(options.reservation) {
  if (options.max_workers_per_node < 0) {
    throw Error({"GPU allocator", "max_workers_per_node"},
                detail::concat(options.max_workers_per_node, " is negative"));
  }
  if (reservation_ <= Duration::zero()) {
    throw Error({"GPU allocator", "reservation"}, detail::concat(reservation_.count(), " ns is not positive"));
  }
  for (detail::FollowedKind& kind : state_->kinds()) follow(std::move(kind));
}

GPUALLOC_DECL GpuAllocator::GpuAllocator(GpuAllocator&& other) noexcept = default;
GPUALLOC_DECL GpuAllocator& GpuAllocator::operator=(GpuAllocator&& other) noexcept = default;
GPUALLOC_DECL GpuAllocator::~GpuAllocator() = default;

GPUALLOC_DECL Result<GpuPlacement> GpuAllocator::place(const kube::Pod& pod, Time now, Candidates nodes) {
  if (auto refusal = unready(pod.title())) return *std::move(refusal);
  const Owner id = pod.owner();
  if (pod.stopped() || is_gone(id))
    return Refusal{Reason::not_held, detail::pod_label(id) + ": has stopped or is gone"};
  const auto held = state_->book.reserve(id, pod.meta, state_->inventory, detail::after(now, reservation_), nodes);
  if (!held) return held.refusal();
  return GpuPlacement{held->node, held->holder.gpus, state_->book.annotations(pod.meta, *held)};
}

GPUALLOC_DECL bool GpuAllocator::cancel(const kube::Pod& pod) {
  return state_->book.release(pod.owner(), Stage::reserved);
}

GPUALLOC_DECL Result<Explanation> GpuAllocator::explain(const kube::Pod& pod, Candidates nodes) {
  if (auto refusal = unready(pod.title())) return *std::move(refusal);
  return state_->book.explain(pod.owner(), pod.meta, state_->inventory, nodes);
}

GPUALLOC_DECL void GpuAllocator::on_expire(Time now) { state_->book.expire(now); }
GPUALLOC_DECL std::vector<Action> GpuAllocator::due(Time now, bool all) { return state_->statuses(now, all); }
GPUALLOC_DECL std::vector<Finding> GpuAllocator::current_findings() const { return state_->findings(); }

}  // namespace gpualloc::tensor_fusion
