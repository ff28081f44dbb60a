#pragma once

#include <algorithm>
#include <gpualloc/reports/detail/fusion/objects.hpp>
#include <gpualloc/tensor_fusion/gpu_allocator.hpp>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// A worker that exists only in a scenario.
struct FusionCopy {
  kube::Pod pod;
  std::string node;
};
using FusionCopies = std::vector<std::shared_ptr<const FusionCopy>>;

/// A `GpuAllocator` with all the objects as they were at one time, for questions to be put to. An allocator cannot be
/// copied, so this one is brought to the scenario of each question in turn.
class FusionGpus {
 public:
  explicit FusionGpus(const FusionObjects& objects)
      : objects_(&objects), generation_(objects.generation()), busy_({.domain = objects.keys().domain}) {
    Json listing = listing_of(objects, false);
    for (const auto& [id, pod] : objects.holders()) listing.push_back(pod);
    for (Action& write : busy_.sync(listing, {})) statuses_[write.name] = std::move(write.body["status"]);
    findings_ = busy_.findings();
    find_unreadable();
    find_uncounted();
  }

  [[nodiscard]] const FusionObjects& objects() const noexcept { return *objects_; }
  [[nodiscard]] bool is_current() const noexcept { return generation_ == objects_->generation(); }
  [[nodiscard]] const std::vector<Finding>& findings() const noexcept { return findings_; }

  /// By GPU: the status that its workers give it.
  [[nodiscard]] const std::map<std::string, Json>& statuses() const noexcept { return statuses_; }

  /// Why a GPU of the node, or the request of one of its workers, could not be read; null if all could.
  [[nodiscard]] const std::string* unreadable_on(const std::string& node) const {
    auto at = unreadable_.find(node);
    if (at == unreadable_.end()) at = unreadable_.find("");
    return at == unreadable_.end() ? nullptr : &at->second;
  }

  /// Why a pod on the node that names GPUs is not counted; null if all are.
  [[nodiscard]] const std::string* uncounted_on(const std::string& node) const {
    const auto at = uncounted_.find(node);
    return at == uncounted_.end() ? nullptr : &at->second;
  }

  /// The allocator without the pods that are `removed`, and with the copies.
  tensor_fusion::GpuAllocator& in(const std::set<Owner>& removed, const FusionCopies& copies) {
    if (removed != removed_) {
      drop_copies(0);
      for (const Owner& id : std::exchange(removed_, removed)) tell("ADDED", id);
      for (const Owner& id : removed_) tell("DELETED", id);
    }
    drop_copies(copies.size());
    while (!copies_.empty() && copies_.back() != copies[copies_.size() - 1]) drop_copies(copies_.size() - 1);
    while (copies_.size() < copies.size()) {
      const FusionCopy& copy = *copies_.emplace_back(copies[copies_.size()]);
      std::ignore = busy_.place(copy.pod, {}, std::span(&copy.node, 1));
    }
    return busy_;
  }

  /// The allocator with no worker, and every GPU in service.
  tensor_fusion::GpuAllocator& idle() {
    if (!idle_)
      idle_.emplace(tensor_fusion::GpuAllocatorOptions{.domain = objects_->keys().domain})
          .sync(listing_of(*objects_, true), {});
    return *idle_;
  }

 private:
  /// The GPUs lack the part of their status that the allocator writes, so that it writes all of it.
  static Json listing_of(const FusionObjects& objects, bool in_service) {
    Json listing = Json::array();
    for (const char* kind : {"GPUPool", "SchedulingConfigTemplate", "ProviderConfig", "GPUResourceQuota"}) {
      for (const Json* object : objects.list(kind)) listing.push_back(*object);
    }
    for (const Json* object : objects.list("GPU")) {
      Json& gpu = listing.emplace_back(*object);
      if (!member_of(gpu, "status").is_object()) continue;
      for (const char* key : {"available", "runningApps"}) gpu["status"].erase(key);
      if (in_service) put_in_service(gpu, objects.keys());
    }
    return listing;
  }

  static void put_in_service(Json& gpu, const tensor_fusion::Keys& keys) {
    gpu["status"]["phase"] = "Running";
    for (const char* key : {"usedBy", "allocatedPartitions", "dynamicIsolationConflict"}) gpu["status"].erase(key);
    gpu["metadata"].erase("deletionTimestamp");
    if (Json& notes = gpu["metadata"]["annotations"]; notes.is_object()) notes.erase(keys.gpu_missing_since);
  }

  /// A GPU's name does not say whose it is or where, so each such finding gains that.
  void find_unreadable() {
    std::map<std::string, Finding*> by_object;
    for (Finding& one : findings_) {
      if (one.code == "unreadable") by_object.emplace(one.object, &one);
    }
    const auto note = [&](const std::string& label, const std::string& node) {
      const auto at = by_object.find(label);
      if (at == by_object.end()) return;
      at->second->message += concat(" (", fusion_name, node.empty() ? "" : ", on node ", printable(node), ')');
      unreadable_.emplace(node, at->second->message);
    };
    for (const Json* gpu : objects_->list("GPU")) note(peek_label("GPU", *gpu), node_of_gpu(*gpu));
    for (const auto& [id, pod] : objects_->holders()) note(pod_label(id), tf_peek(pod, {"spec", "nodeName"}));
  }

  void find_uncounted() {
    if (!objects_->shown("GPU")) return;
    for (const auto& [id, pod] : objects_->holders()) {
      if (peek_label_value(pod, objects_->keys().component) == "worker") continue;
      findings_.push_back(uncounted_holder(id, objects_->keys()));
      uncounted_.emplace(tf_peek(pod, {"spec", "nodeName"}), findings_.back().message);
    }
  }

  void tell(const char* type, const Owner& id) {
    Json event;
    event["type"] = type;
    event["object"] = objects_->holders().at(id);
    busy_.apply(event, {});
  }

  void drop_copies(std::size_t kept) {
    for (; copies_.size() > kept; copies_.pop_back()) busy_.cancel(copies_.back()->pod);
  }

  const FusionObjects* objects_;
  std::uint64_t generation_;
  tensor_fusion::GpuAllocator busy_;
  std::optional<tensor_fusion::GpuAllocator> idle_;
  std::set<Owner> removed_;
  FusionCopies copies_;
  std::map<std::string, Json> statuses_;
  std::vector<Finding> findings_;
  std::map<std::string, std::string> unreadable_;  // By node; empty for a node that is not known.
  std::map<std::string, std::string> uncounted_;   // By node.
};

}  // namespace gpualloc::detail
