#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/kinds.hpp>
#include <gpualloc/kube/detail/plan_builder.hpp>
#include <gpualloc/kube/pod.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_book.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// All that a `GpuAllocator` knows of the objects, and the rows by which it follows them.
class TfGpuState {
 public:
  TfGpuState(std::string_view domain, std::int64_t worker_cap, bool legacy)
      : keys(domain), book(keys, worker_cap), legacy_(legacy) {}

  [[nodiscard]] std::vector<FollowedKind> kinds() {
    return {
        followed(
            pod_kind(), &kube::Pod::read, [this](const kube::Pod& pod, const Arrival& at) { see_pod(pod, at); },
            [this](const Departure& at) { return forget_pod(at); }),
        kept_whole("GPU", false, Requirement::listing),
        kept_whole("GPUPool", false, Requirement::listing),
        kept_whole("SchedulingConfigTemplate", false, Requirement::listing),
        kept_whole("GPUResourceQuota", true, Requirement::listing),
        kept_whole("ProviderConfig", false, Requirement::nothing),
    };
  }

  /// The writes that bring the GPUs' statuses in line with their workers.
  std::vector<Action> statuses(Time now, bool all) {
    std::set<std::string> names = book.take_changed();
    if (all) names.insert(outstanding_.begin(), outstanding_.end());
    PlanBuilder plan(keys.api_version);
    for (const std::string& name : names) {
      outstanding_.erase(name);
      const Json* gpu =
          book.find(name) == nullptr || unreadable_.contains(name) ? nullptr : inventory.find("GPU", {"", name});
      if (gpu == nullptr) continue;
      try {
        Json status = book.status(TfObject(*gpu), false, now, legacy_);
        if (plan.patch_status(*gpu, std::move(status), "it reports what its workers hold")) outstanding_.insert(name);
      } catch (const Error& error) {
        unreadable_[name] = finding("unreadable", error);
      }
    }
    return std::move(plan.actions);
  }

  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> found = book.findings();
    std::erase_if(found, [&](const Finding& one) {  // A GPU that cannot be read is not gone.
      const auto is_named = [&](const auto& gpu) { return contains(one.message, "device " + quote(gpu.first)); };
      return one.code == "stale" && std::ranges::any_of(unreadable_, is_named);
    });
    for (const Json* pool : inventory.list("GPUPool")) {
      if (auto missing = tf_missing_template(*pool, inventory)) found.push_back(*std::move(missing));
    }
    for (const auto& [name, problem] : unreadable_) found.push_back(problem);
    return found;
  }

  tensor_fusion::Keys keys;
  TfGpuBook book;
  Inventory inventory;

 private:
  FollowedKind kept_whole(const std::string& kind, bool namespaced, Requirement requirement) {
    const auto name = [](const Owner& id) { return ObjectName{std::string(id.ns()), std::string(id.name())}; };
    return followed(
        {std::string(tensor_fusion::default_domain), kind, namespaced, requirement},
        [](const Json& object) { return object; },
        [=, this](Json& object, const Arrival& at) {
          inventory.put(kind, name(at.id), std::move(object));
          load(kind, name(at.id));
        },
        [=, this](const Departure& at) {
          inventory.erase(kind, name(at.id));
          load(kind, name(at.id));
        });
  }

  void load(const std::string& kind, const ObjectName& name) {
    if (kind == "GPU") load_gpu(name);
    if (kind == "ProviderConfig") book.set_providers(inventory.list(kind));
  }

  void load_gpu(const ObjectName& gpu) {
    unreadable_.erase(gpu.name);
    try {
      book.set_gpu(gpu.name, inventory.find("GPU", gpu));
    } catch (const Error& error) {
      unreadable_[gpu.name] = finding("unreadable", error);
    }
  }

  void see_pod(const kube::Pod& pod, const Arrival& at) {
    if (pod.stopped()) {
      end_pod(at.id, false);
      return;
    }
    if (at.first && !pod.meta.deleting) book.identify(at.id);
    try {
      book.show(at.id, pod.meta, pod.node_name);
    } catch (const Error& error) {
      at.findings.push_back(finding("unreadable", error));
    }
  }

  std::string forget_pod(const Departure& at) {
    const auto* held = book.record(at.id);
    const std::string gpus = held == nullptr ? "" : printable(join(held->holder.gpus, ", "));
    return end_pod(at.id, at.missed) ? gpus : "";
  }

  /// A reservation without a UID is for a later pod of its name.
  bool end_pod(const Owner& id, bool missed) {
    return book.release(id, !missed && book.is_identified(id) ? std::nullopt : std::optional(Stage::confirmed));
  }

  bool legacy_;
  std::map<std::string, Finding> unreadable_;  // By GPU.
  std::set<std::string> outstanding_;          // The GPUs whose status is still to be written.
};

}  // namespace gpualloc::detail
