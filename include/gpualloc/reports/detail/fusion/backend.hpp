#pragma once

#include <algorithm>
#include <any>
#include <cstdint>
#include <gpualloc/cluster/detail/backend.hpp>
#include <gpualloc/cluster/detail/other_sharers.hpp>
#include <gpualloc/reports/detail/fusion/client.hpp>
#include <gpualloc/reports/detail/fusion/filter.hpp>
#include <gpualloc/reports/detail/fusion/usage.hpp>
#include <gpualloc/tensor_fusion/detail/labels.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// TensorFusion's way of sharing GPUs, as a part of a cluster's judgement. Its const members share one allocator, so
/// threads must not share it.
class FusionBackend final : public Backend {
 public:
  explicit FusionBackend(const Store& store) noexcept : objects_(store) {}

  [[nodiscard]] std::vector<FollowedKind> kinds() { return objects_.kinds(); }
  [[nodiscard]] std::string_view name() const noexcept override { return fusion_name; }

  void admit(Subject& subject, const Companions& companions) const override {
    if (subject.stored && !subject.is_copy && (!subject.pod.node_name.empty() || subject.pod.stopped())) return;
    const Part part = part_of(subject);
    if (part == Part::client) {
      if (subject.stored && !subject.pod.meta.label(keys().component))
        subject.notes.push_back(
            {"missed-webhook", "TensorFusion's webhook has not marked it; it is judged as if it had"});
      FusionClient(objects_, subject, companions).admit();
    } else if (part == Part::served_client) {
      subject.notes.push_back({"remote-worker", "it uses a remote GPU, which a worker of its workload holds"});
    } else if (part == Part::stray) {
      subject.doubts.push_back(
          {"other-sharer", concat("it has TensorFusion's annotations, but is not labelled as its worker, nor ",
                                  keys().enabled, ": \"true\" for its webhook")});
    }
    if (part_of(subject) == Part::worker) complete_worker(subject);
    if (is_judged(subject) && !objects_.shown("GPUResourceQuota"))
      subject.notes.push_back({"missing-kind", "the input has no GPUResourceQuota objects, so none applies"});
  }

  [[nodiscard]] std::unique_ptr<DeviceFilter> prepare(const Subject& subject, Scenario& scenario) const override {
    const Part part = part_of(subject);
    if (part == Part::none || part == Part::served_client) return nullptr;
    if (!is_judged(subject)) return std::make_unique<FusionRequest>();
    std::ignore = TfRequest::read(subject.pod.meta, keys());  // So that an error names this pod.
    std::any& overlay = scenario.overlay(*this);
    if (!overlay.has_value()) overlay = FusionCopies();
    return std::make_unique<FusionFilter>(gpus(), subject.pod, scenario, std::any_cast<FusionCopies&>(overlay));
  }

  void add_usage(Json::array_t& nodes) const override { add_fusion_usage(gpus(), nodes); }
  void add_namespaces(Json::array_t& rows) const override { add_fusion_namespaces(gpus(), rows); }

  void inspect(Inspection& found) const override {
    for (Finding one : gpus().findings()) {
      if (one.code == "unreadable") one.code = "unread";
      found.add(std::move(one));
    }
    find_unlisted_gpus(found.unchecked);
  }

 private:
  enum class Part : std::uint8_t {
    none,
    worker,
    client,
    served_client,  // It is stored and remote, so its worker is another pod.
    stray,          // It states a request that nothing would read.
  };

  [[nodiscard]] const tensor_fusion::Keys& keys() const noexcept { return objects_.keys(); }

  FusionGpus& gpus() const {
    if (!gpus_ || !gpus_->is_current()) gpus_.emplace(objects_);
    return *gpus_;
  }

  [[nodiscard]] Part part_of(const Subject& subject) const {
    const kube::Meta& meta = subject.pod.meta;
    const std::optional<std::string_view> component = meta.label(keys().component);
    if (component == "worker") return Part::worker;
    if (component == "client") return subject.stored && !subject.is_copy ? Part::served_client : Part::client;
    if (component) return Part::none;
    const bool enabled = meta.label(keys().enabled) == "true";
    if (enabled) return meta.annotation(keys().domain + "/enabled-replicas") == "0" ? Part::none : Part::client;
    return other_share_asked(subject.pod, {}).sharer == fusion_name ? Part::stray : Part::none;
  }

  /// Whether it is a worker, and the input has what it takes to judge it.
  [[nodiscard]] bool is_judged(const Subject& subject) const {
    const std::string pool(subject.pod.meta.annotation(keys().gpu_pool).value_or(""));
    return part_of(subject) == Part::worker && lacking_kind(subject).empty() &&
           objects_.find("GPUPool", {"", pool}) != nullptr;
  }

  /// A kind that a worker cannot be judged without; empty if the input has them all.
  [[nodiscard]] std::string_view lacking_kind(const Subject& subject) const {
    if (!objects_.shown("GPU")) return "GPU";
    if (!objects_.shown("GPUPool")) return "GPUPool";
    const bool partitioned = subject.pod.meta.annotation(keys().isolation) == "partitioned";
    return partitioned && !objects_.shown("ProviderConfig") ? "ProviderConfig" : "";
  }

  /// A worker of v1.34.4 names its GPUs from the start, and neither their pool nor their number.
  void complete_worker(Subject& subject) const {
    TextMap& notes = subject.pod.meta.annotations;
    const std::vector<std::string> held = tf_list(tf_held_gpus(subject.pod.meta, keys()));
    const Json* first = held.empty() ? nullptr : objects_.find("GPU", {"", held.front()});
    if (first != nullptr) {
      notes.try_emplace(keys().gpu_pool, peek_label_value(*first, keys().gpu_pool));
      notes.try_emplace(keys().gpu_count, std::to_string(held.size()));
    }
    if (is_judged(subject)) return;
    const std::string pool(lookup(notes, keys().gpu_pool).value_or(""));
    if (const std::string_view kind = lacking_kind(subject); !kind.empty()) {
      subject.doubts.push_back(lacks_fusion_kind(kind));
    } else {
      subject.doubts.push_back(
          {"pool", concat("its ", keys().gpu_pool, ", ", quote(pool), ", is no GPUPool of the input")});
    }
  }

  /// One finding for each node whose pods hold GPUs that the input lacks.
  void find_unlisted_gpus(std::vector<Finding>& found) const {
    std::map<std::string, std::vector<std::string>> by_node;
    for (const auto& [id, pod] : objects_.holders()) {
      const auto is_listed = [&](const std::string& gpu) { return objects_.find("GPU", {"", gpu}) != nullptr; };
      const std::vector<std::string> held = tf_list(tf_held_gpus(TfObject(pod).meta, keys()));
      const std::string node = tf_peek(pod, {"spec", "nodeName"});
      if (!node.empty() && !std::ranges::all_of(held, is_listed)) by_node[node].push_back(pod_label(id));
    }
    for (auto& [node, pods] : by_node) {
      const std::string problem =
          concat("the input lacks the GPU objects of TensorFusion that ", printable(join(pods, ", ")), " hold");
      found.push_back(finding("unread", {object_label("node", "", node)}, problem, std::move(pods)));
    }
  }

  FusionObjects objects_;
  mutable std::optional<FusionGpus> gpus_;  // Made when it is first asked for after a change.
};

}  // namespace gpualloc::detail
