#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/kube/detail/store.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <gpualloc/tensor_fusion/detail/labels.hpp>
#include <gpualloc/tensor_fusion/detail/objects.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

inline constexpr std::string_view fusion_name = "TensorFusion";

/// The domain of the first key that ends in `suffix`, which starts with a slash.
inline std::optional<std::string> domain_before(const TextMap& map, std::string_view suffix) {
  for (const auto& [key, value] : map) {
    if (!key.ends_with(suffix)) continue;
    if (std::string domain = key.substr(0, key.size() - suffix.size()); is_dns_name(domain)) return domain;
  }
  return std::nullopt;
}

/// The node that a GPU object is in; empty if it names none.
inline std::string node_of_gpu(const Json& gpu) { return tf_peek(gpu, {"status", "nodeSelector", hostname_label}); }

/// For a pod that names GPUs and is not labelled as a worker.
inline Finding uncounted_holder(const Owner& pod, const tensor_fusion::Keys& keys) {
  return finding("unread", {pod_label(pod), keys.component},
                 "is not \"worker\", so the GPUs that it names are not counted");
}

/// TensorFusion's objects, as a `Cluster` follows them beside its own. It must stay where it is.
class FusionObjects {
 public:
  explicit FusionObjects(const Store& store) noexcept : store_(&store) {}

  [[nodiscard]] std::vector<FollowedKind> kinds() {
    return {followed(
                pod_kind(), &read_holder, [this](Json& pod, const Arrival& at) { set_holder(at.id, std::move(pod)); },
                [this](const Departure& at) { set_holder(at.id, nullptr); }),
            kept_whole("GPU", false),
            kept_whole("GPUPool", false),
            kept_whole("SchedulingConfigTemplate", false),
            kept_whole("ProviderConfig", false),
            kept_whole("GPUResourceQuota", true),
            kept_whole("WorkloadProfile", true),
            kept_whole("TensorFusionWorkload", true)};
  }

  /// Whether objects of the kind were given, or a listing that says that there are none.
  [[nodiscard]] bool shown(std::string_view kind) const { return store_->shown(kind); }
  [[nodiscard]] Snapshot::Objects list(std::string_view kind) const { return inventory_.list(kind); }
  [[nodiscard]] const Json* find(std::string_view kind, const ObjectName& name) const {
    return inventory_.find(kind, name);
  }

  /// The GPUResourceQuotas of a namespace.
  [[nodiscard]] Snapshot::Objects quotas(std::string_view ns) const {
    Snapshot::Objects all = list("GPUResourceQuota");
    std::erase_if(all,
                  [&](const Json* quota) { return ns != Cursor(*quota, {})["metadata"]["namespace"].text("default"); });
    return all;
  }

  /// The pods that name GPUs and have not stopped, each with only its metadata and its node.
  [[nodiscard]] const std::map<Owner, Json>& holders() const noexcept { return holders_; }

  /// It grows with every change.
  [[nodiscard]] std::uint64_t generation() const noexcept { return generation_; }

  /// Under the domain that the GPUs' labels show.
  [[nodiscard]] const tensor_fusion::Keys& keys() const noexcept { return keys_; }

  /// The name of the pool for pods that name none; empty if there is none.
  [[nodiscard]] std::string default_pool() const {
    for (const Json* pool : list("GPUPool")) {
      if (tf_peek(*pool, {"metadata", "annotations", keys_.is_default_pool}) == "true") return peek_meta(*pool, "name");
    }
    return {};
  }

 private:
  /// Null for any other pod. It has no version, since only the newest is ever passed on.
  static Json read_holder(const Json& pod) {
    const Json& metadata = member_of(pod, "metadata");
    const Json& notes = member_of(metadata, "annotations");
    const auto names_gpus = [](const auto& note) {
      return note.first.ends_with("/gpu-ids") || note.first == "tensor-fusion.ai/gpu";
    };
    if (!notes.is_object() || std::ranges::none_of(notes.get_ref<const Json::object_t&>(), names_gpus)) return nullptr;
    try {
      if (kube::Pod::read(pod).stopped()) return nullptr;
    } catch (const Error&) {  // The cluster reports it, and doubts its node.
      return nullptr;
    }
    Json holder;
    holder["kind"] = "Pod";
    holder["metadata"] = metadata;
    holder["metadata"].erase("resourceVersion");
    holder["spec"]["nodeName"] = tf_peek(pod, {"spec", "nodeName"});
    return holder;
  }

  void set_holder(const Owner& id, Json pod) {
    auto at = holders_.lower_bound(Owner(id.ns(), id.name()));
    while (at != holders_.end() && at->first.ns() == id.ns() && at->first.name() == id.name()) {
      const bool same = at->first.is(id);
      at = same ? holders_.erase(at) : std::next(at);
      if (same) ++generation_;
    }
    if (pod.is_null()) return;
    holders_.emplace(id, std::move(pod));
    ++generation_;
  }

  FollowedKind kept_whole(const std::string& kind, bool namespaced) {
    const auto name = [](const Owner& id) { return ObjectName{std::string(id.ns()), std::string(id.name())}; };
    return followed(
        {std::string(tensor_fusion::default_domain), kind, namespaced},
        [](Json object) {
          object.erase("apiVersion");
          return object;
        },
        [=, this](Json& object, const Arrival& at) {
          if (kind == "GPU") learn_domain(object);
          inventory_.put(kind, name(at.id), std::move(object));
          ++generation_;
        },
        [=, this](const Departure& at) {
          inventory_.erase(kind, name(at.id));
          ++generation_;
        });
  }

  void learn_domain(const Json& gpu) {
    const Json& labels = member_of(member_of(gpu, "metadata"), "labels");
    if (!labels.is_object() || labels.contains(keys_.gpu_pool)) return;
    TextMap names;
    for (const auto& [key, value] : labels.get_ref<const Json::object_t&>()) names.try_emplace(key);
    if (const auto domain = domain_before(names, "/gpupool")) keys_ = tensor_fusion::Keys(*domain);
  }

  const Store* store_;
  Inventory inventory_;
  std::map<Owner, Json> holders_;
  tensor_fusion::Keys keys_;
  std::uint64_t generation_ = 1;
};

}  // namespace gpualloc::detail
