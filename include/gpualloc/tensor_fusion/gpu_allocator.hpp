#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/plan_builder.hpp>
#include <gpualloc/kube/follower.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_book.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace gpualloc::tensor_fusion {

struct GpuAllocatorOptions {
  std::string domain{default_domain};
  std::int64_t max_workers_per_node = 256;  ///< 0 is no cap.
  Duration reservation = std::chrono::minutes(30);
};

/// A worker's GPUs.
struct GpuPlacement {
  std::string node{};
  std::vector<std::string> gpus{};
  TextMap annotations{};  ///< To write on the pod, at best with its Binding.
};

/// TensorFusion's GPU allocator. It follows Pods, GPUs, GPUPools, SchedulingConfigTemplates and GPUResourceQuotas.
/// What is available comes from the pods alone. The writes that `sync`, `apply` and `expire` return bring each GPU's
/// status in line with them; `sync` and `expire` repeat those until a GPU is seen to have it. Not thread-safe.
class GpuAllocator : private Follower {
 public:
  /// @throws Error if an option is out of range.
  explicit GpuAllocator(const GpuAllocatorOptions& options = {})
      : Follower(true),
        keys_(options.domain),
        book_(keys_, options.max_workers_per_node),
        reservation_(options.reservation) {
    if (options.max_workers_per_node < 0) {
      throw Error({"GPU allocator", "max_workers_per_node"},
                  detail::concat(options.max_workers_per_node, " is negative"));
    }
    if (reservation_ <= Duration::zero()) {
      throw Error({"GPU allocator", "reservation"}, detail::concat(reservation_.count(), " ns is not positive"));
    }
  }

  using Follower::expire;
  using Follower::findings;
  using Follower::leader;
  using Follower::set_leader;

  /// Whether this replica leads and all five kinds are listed.
  [[nodiscard]] bool ready() const { return !not_serving(""); }

  /// As `Follower::sync`, for the five kinds.
  std::vector<Action> sync(const Json& objects, Time now, const Listed& listed = {}) {
    const std::vector<std::string> wanted = listed.kinds.value_or(detail::tf_list("Pod," + std::string(own_kinds)));
    std::vector<std::string> own;
    for (const std::string& kind : wanted) {
      if (is_own(kind)) own.push_back(kind);
      if (!is_own(kind) && kind != "Pod") {
        throw Error({"listing", "kinds"}, detail::concat(detail::quote(kind), " is not one of Pod,", own_kinds));
      }
    }
    Json kept = Json::array();
    detail::for_each_object(objects, [&](const Json& object, const std::string& shown) {
      const std::string& kind = shown.empty() && wanted.size() == 1 ? wanted.front() : shown;
      if (is_own(kind) && object.is_object()) kept.emplace_back(object)["kind"] = kind;
    });
    const bool lists_gpus = std::ranges::count(own, "GPU") > 0;
    std::vector<ObjectName> before;
    if (lists_gpus && inventory_.listed("GPU")) {
      for (const Json* gpu : inventory_.list("GPU")) before.push_back(detail::name_of(*gpu));
    }
    inventory_.sync(std::move(kept), own);
    std::erase_if(recent_, [&](const auto& entry) {
      return entry.second.at < listed.at.value_or(never) && std::ranges::count(own, entry.first.first) > 0;
    });
    for (const auto& [object, heard] : recent_) {
      if (std::ranges::count(own, object.first) > 0) inventory_.apply(heard.event);
    }
    for (const ObjectName& name : before) {
      if (inventory_.find("GPU", name) == nullptr) load(name);
    }
    for (const Json* gpu : lists_gpus ? inventory_.list("GPU") : Snapshot::Objects()) load(detail::name_of(*gpu));
    if (std::ranges::count(wanted, "Pod") == 0)
      return Follower::sync(Json::array(), now, {.kinds = std::vector<std::string>()});
    return Follower::sync(objects, now, {.at = listed.at});
  }

  /// As `Follower::apply`, for the five kinds.
  std::vector<Action> apply(const Json& event, Time now) {
    const Json& object = detail::member_of(event, "object");
    const std::string kind = detail::kind_of(object);
    if (!is_own(kind) || detail::member_of(event, "type") == "BOOKMARK") return Follower::apply(event, now);
    const std::pair key(kind, detail::name_of(object));
    if (const auto last = recent_.find(key);
        last != recent_.end() && detail::is_older(object, last->second.event.at("object"))) {
      return {};
    }
    inventory_.apply(event);
    recent_.insert_or_assign(key, Heard{now, event});
    if (!inventory_.listed(kind)) return {};
    if (kind == "GPU") load(key.second);
    return Follower::ready() ? due(now, false) : std::vector<Action>();
  }

  /// Reserves a worker's GPUs, on one of `nodes` if those are given. They are confirmed when a stored pod shows the
  /// annotations. Asking again gives the same GPUs and a new deadline, which is how a waiting gang keeps them.
  /// Refused: `not_leader`, `not_ready`, `no_fit`, `not_held` for a pod that is gone or stopped, and over a quota
  /// `out_of_range` (a `single` bound: final) or `exhausted` (a `total` one).
  /// @throws Error if the request is malformed, or its pool or that pool's template is missing.
  Result<GpuPlacement> place(const kube::Pod& pod, Time now, Candidates nodes = {}) {
    if (auto refusal = not_serving(pod.title())) return *std::move(refusal);
    const Owner id = pod.owner();
    if (pod.stopped() || is_gone(id))
      return Refusal{Reason::not_held, detail::pod_label(id) + ": has stopped or is gone"};
    const auto held = book_.reserve(id, pod.meta, inventory_, detail::after(now, reservation_), nodes);
    if (!held) return held.refusal();
    return GpuPlacement{held->node, held->holder.gpus,
                        detail::single_entry(keys_.gpu_ids, detail::join(held->holder.gpus, ","))};
  }

  /// Frees a reservation, as when the write of its annotations has failed. False if there was none.
  bool cancel(const kube::Pod& pod) { return book_.release(pod.owner(), Stage::reserved); }

  /// How the worker would fare on each node, quota apart. It reserves nothing.
  Result<Explanation> explain(const kube::Pod& pod, Candidates nodes = {}) {
    if (auto refusal = not_serving(pod.title())) return *std::move(refusal);
    return book_.explain(pod.owner(), pod.meta, inventory_, nodes);
  }

 private:
  static constexpr std::string_view own_kinds = "GPU,GPUPool,SchedulingConfigTemplate,GPUResourceQuota";

  struct Heard {
    Time at;
    Json event;
  };

  static bool is_own(std::string_view kind) { return std::ranges::count(detail::split(own_kinds, ','), kind) > 0; }

  [[nodiscard]] std::optional<Refusal> not_serving(std::string_view who) const {
    if (auto refusal = unready(who)) return refusal;
    for (const std::string_view kind : detail::split(own_kinds, ',')) {
      if (inventory_.listed(kind)) continue;
      return Refusal{Reason::not_ready, detail::concat(detail::printable(who), ": not ready: no listing of ", kind,
                                                       " objects is loaded yet")};
    }
    return std::nullopt;
  }

  void load(const ObjectName& gpu) {
    unreadable_.erase(gpu.name);
    try {
      book_.set_gpu(gpu.name, inventory_.find("GPU", gpu));
    } catch (const Error& error) {
      unreadable_[gpu.name] = detail::finding("unreadable", error);
    }
  }

  void on_pod(const Owner& id, const kube::Pod& pod, Findings& problems) override {
    try {
      if (pod.stopped()) {
        book_.release(id);
      } else {
        book_.show(id, pod.meta, pod.node_name);
      }
    } catch (const Error& error) {
      problems.push_back(detail::finding("unreadable", error));
    }
  }

  std::string on_gone(Kind /*kind*/, const Owner& id, bool missed) override {
    const auto* held = book_.record(id);
    const std::string gpus = held == nullptr ? "" : detail::printable(detail::join(held->holder.gpus, ", "));
    return book_.release(id, missed ? std::optional(Stage::confirmed) : std::nullopt) ? gpus : "";
  }

  void on_expire(Time now) override { book_.expire(now); }

  std::vector<Action> due(Time /*now*/, bool all) override {
    std::set<std::string> names = book_.take_changed();
    if (all) names.insert(outstanding_.begin(), outstanding_.end());
    detail::PlanBuilder plan(keys_.api_version);
    for (const std::string& name : names) {
      outstanding_.erase(name);
      const Json* gpu =
          book_.find(name) == nullptr || unreadable_.contains(name) ? nullptr : inventory_.find("GPU", {"", name});
      if (gpu == nullptr) continue;
      try {
        Json status = detail::tf_gpu_status(detail::TfObject(*gpu), book_.holders(name, false));
        if (plan.patch_status(*gpu, std::move(status), "it reports what its workers hold")) outstanding_.insert(name);
      } catch (const Error& error) {
        unreadable_[name] = detail::finding("unreadable", error);
      }
    }
    return std::move(plan.actions);
  }

  [[nodiscard]] Findings current_findings() const override {
    Findings found = book_.findings();
    for (const auto& [name, problem] : unreadable_) found.push_back(problem);
    for (Finding& nameless : inventory_.findings()) found.push_back(std::move(nameless));
    return found;
  }

  Keys keys_;
  detail::TfGpuBook book_;
  Duration reservation_;
  Snapshot inventory_;
  std::map<std::pair<std::string, ObjectName>, Heard> recent_;  // Each object's last event, which a listing may lack.
  std::map<std::string, Finding> unreadable_;                   // By GPU.
  std::set<std::string> outstanding_;                           // The GPUs whose status is still to be written.
};

}  // namespace gpualloc::tensor_fusion
