#pragma once

#include <algorithm>
#include <any>
#include <gpualloc/cluster/detail/scenario.hpp>
#include <gpualloc/reports/detail/fusion/gpus.hpp>
#include <gpualloc/reports/detail/fusion/units.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_request.hpp>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// For a pod that asks TensorFusion for what cannot be judged. Its subject has the doubt.
class FusionRequest : public DeviceFilter {
 public:
  FusionRequest() noexcept : DeviceFilter("") {}

  void check(const NodeInfo& /*node*/, Rank /*rank*/, Objections& /*found*/) override {}
  void take(Rank /*rank*/) override {}
  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& /*node*/) const override {
    return doubt(objection).message;
  }

  /// The webhook may take a limit on whole GPUs away.
  [[nodiscard]] Counting counting(std::string_view resource, Rank /*rank*/) const override {
    return resource.ends_with("/gpu") ? Counting::nobody : Counting::scheduler;
  }

  [[nodiscard]] std::optional<std::string> objection_to_placing() final {
    return "it asks for TensorFusion's GPUs, which only a GpuAllocator reserves";
  }
};

/// `GpuAllocator`'s verdicts on one worker.
class FusionFilter final : public FusionRequest {
 public:
  /// The scenario and the GPUs must outlive the judging.
  FusionFilter(FusionGpus& gpus, kube::Pod worker, Scenario& scenario, FusionCopies& copies)
      : gpus_(&gpus),
        scenario_(&scenario),
        copies_(&copies),
        worker_(std::move(worker)),
        index_resource_(gpus.objects().keys().index_resource),
        pool_(*worker_.meta.annotation(gpus.objects().keys().gpu_pool)),
        has_quota_(!gpus.objects().quotas(worker_.meta.ns).empty()) {
    worker_.meta.name = "(asked about)";
    worker_.meta.uid.clear();
    worker_.phase.clear();
    const std::map<Owner, Json>& holders = gpus.objects().holders();
    for (const Owner& gone : scenario.removed()) {
      const auto held = holders.lower_bound(Owner(gone.ns(), gone.name()));
      if (held != holders.end() && held->first.is(gone)) removed_.insert(held->first);
    }
    try {
      busy_ = allocator().explain(worker_).value();
    } catch (const Error& error) {
      unreadable_pool_ = doubt_that({"unreadable", error.what()});
    }
  }

  void check(const NodeInfo& node, Rank rank, Objections& found) override {
    if (unreadable_pool_) return found.push_back(*unreadable_pool_);
    const std::string& name = node.known().name;
    auto at = judged_.find(rank);
    if (at == judged_.end()) at = judged_.emplace(rank, judge(name, busy_)).first;
    std::optional<Objection> objection = at->second.objection;
    if (!objection && has_quota_) objection = quota_objection(name, at->second.tflops);
    if (objection) found.push_back(*objection);
  }

  void take(Rank rank) override {
    if (unreadable_pool_) return;
    const std::string& name = scenario_->nodes()[rank]->known().name;
    FusionCopy copy{worker_, name};
    copy.pod.meta.name = concat("(copy ", copies_->size(), ')');
    copies_->push_back(std::make_shared<const FusionCopy>(std::move(copy)));
    judged_[rank] = judge(name, allocator().explain(worker_, std::span(&name, 1)).value());
    by_quota_.clear();
  }

  /// The hypervisor's device plugin lists the index resources, on the nodes that have one.
  [[nodiscard]] Counting counting(std::string_view resource, Rank /*rank*/) const override {
    return resource.starts_with(index_resource_) ? Counting::kubelet : Counting::scheduler;
  }

  [[nodiscard]] std::vector<Owner> holders(const Objection& objection, const NodeInfo& node) const override {
    const Uncounted share{Uncounted::Kind::other_sharer, std::string(fusion_name)};
    if (objection.cause != Cause::held || objection.reason == Misfit::quota) return {};
    return largest_holders(node, [&](const PodInfo& pod) { return std::ranges::count(pod.uncounted, share); });
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& /*node*/) const override {
    return sentences_.at(objection.item);
  }

  [[nodiscard]] std::string lack(const Objection& objection) const override {
    if (objection.reason == Misfit::unregistered) return "GPUs of the pool " + quote(pool_);
    if (objection.reason == Misfit::quota) return "the namespace's GPUResourceQuota";
    if (objection.reason == Misfit::memory) return "VRAM";
    return objection.reason == Misfit::cores ? "TFLOPS" : Filter::lack(objection);
  }

  void describe(Verdict& verdict, Rank rank) const override {
    const auto at = judged_.find(rank);
    if (at == judged_.end() || (!verdict.fits && !at->second.objection)) return;
    verdict.devices.insert(verdict.devices.end(), at->second.rulings.begin(), at->second.rulings.end());
    verdict.grants.insert(verdict.grants.end(), at->second.grants.begin(), at->second.grants.end());
  }

 private:
  struct Judged {
    std::optional<Objection> objection{};
    std::vector<Ruling> rulings{};
    std::vector<Grant> grants{};
    std::vector<std::int64_t> tflops{};  // Of each GPU that was chosen. A quota counts percentages by it.
  };

  tensor_fusion::GpuAllocator& allocator() { return gpus_->in(removed_, *copies_); }

  Objection object(Misfit reason, Cause cause, std::string sentence, std::int64_t wanted = 0, std::int64_t free = 0) {
    if (sentences_.empty() || sentences_.back() != sentence) sentences_.push_back(std::move(sentence));
    return {reason, cause, static_cast<std::uint32_t>(sentences_.size() - 1), wanted, free};
  }

  Judged judge(const std::string& node, const Explanation& all) {
    Judged judged;
    const std::optional<std::size_t> at = all.find(node);
    if (at && all.fits(*at)) {
      if (const std::string* flaw = gpus_->uncounted_on(node)) judged.objection = doubt_that({"unread", *flaw});
      for (const Grant& grant : all.verdict(*at).grants) add_grant(grant, gpu_in(all.spec(*at), grant.device), judged);
    } else if (const std::string* flaw = gpus_->unreadable_on(node)) {
      judged.objection = doubt_that({"unreadable", *flaw});
    } else if (!at || std::ranges::count(all.spec(*at).devices, pool_, &Device::vendor) == 0) {
      judged.objection = object(Misfit::unregistered, Cause::hardware, "it has no GPU of the pool " + quote(pool_));
    } else {
      refuse(all.verdict(*at), all.spec(*at), judged);
    }
    return judged;
  }

  static const Device& gpu_in(const NodeSpec& node, const std::string& name) {
    return *std::ranges::find(node.devices, name, &Device::id);
  }

  static void add_grant(const Grant& grant, const Device& gpu, Judged& judged) {
    const Amounts shown = in_cluster_units(grant.share.amounts(), gpu.cores);
    judged.grants.push_back({std::string(fusion_name), gpu.id, {.memory = shown.memory, .cores = shown.cores}});
    judged.rulings.push_back({.device = gpu.id,
                              .message = concat("chosen: VRAM ", to_string(tf_bytes(grant.share.memory)), ", TFLOPS ",
                                                to_string(tf_thousandths(grant.share.cores)))});
    judged.tflops.push_back(gpu.cores);
  }

  /// In TensorFusion's words, and with the amounts of `in_cluster_units`.
  static Ruling reworded(Ruling ruling, const NodeSpec& node) {
    const bool vram = ruling.reason == Misfit::memory;
    if (ruling.reason == Misfit::mode) ruling.message = "it does not allow the isolation wanted";
    if (ruling.reason == Misfit::id) ruling.message = "its index is not selected";
    if (ruling.device.empty() || (!vram && ruling.reason != Misfit::cores)) return ruling;
    const Device& gpu = gpu_in(node, ruling.device);
    const std::int64_t all = vram ? gpu.memory : gpu.cores;
    const std::int64_t free = std::max<std::int64_t>(ruling.free, 0);
    const auto text = [&](std::int64_t amount) { return to_string(vram ? tf_bytes(amount) : tf_thousandths(amount)); };
    const auto shown = [&](std::int64_t amount) {
      const Amounts both = in_cluster_units({0, amount, amount}, gpu.cores);
      return vram ? both.memory : both.cores;
    };
    ruling.message = concat(vram ? "VRAM: " : "TFLOPS: ", text(ruling.wanted), " wanted, ", text(free), " free",
                            ruling.wanted > all ? "; it has only " + text(all) : "");
    ruling.wanted = shown(ruling.wanted);
    ruling.free = shown(free);
    return ruling;
  }

  /// Of the GPU that comes closest, or else of the node. One that would not do even when `idle` comes last.
  static Ruling main_ruling(const Verdict& verdict, const Verdict& idle, const NodeSpec& node) {
    std::vector<Ruling> all;
    for (const Ruling& one : verdict.devices.empty() ? verdict.objections : verdict.devices)
      all.push_back(reworded(one, node));
    if (all.empty()) return {.reason = Misfit::too_few_eligible, .message = "no GPU is eligible"};
    return *std::ranges::min_element(all, {}, [&](const Ruling& one) {
      const auto rejects = [&](const Ruling& other) { return other.reason && other.device == one.device; };
      return std::tuple(std::ranges::any_of(idle.devices, rejects), !traits_of(*one.reason).by_use, one.reason,
                        one.wanted - one.free);
    });
  }

  /// Only an idle node tells whether the GPUs are taken or would never do.
  void refuse(const Verdict& verdict, const NodeSpec& node, Judged& judged) {
    for (const Ruling& one : verdict.devices) judged.rulings.push_back(reworded(one, node));
    if (!idle_) idle_ = gpus_->idle().explain(worker_).value();
    const Verdict idle = idle_->verdict(idle_->find(node.name).value());
    Ruling main = main_ruling(idle.fits ? verdict : idle, idle, node);
    const bool down = main.reason == Misfit::not_healthy || main.reason == Misfit::cordoned;
    const Cause cause = !idle.fits ? Cause::hardware : down ? Cause::out_of_service : Cause::held;
    if (!main.device.empty()) main.message = concat("closest GPU ", printable(main.device), ": ", main.message);
    judged.objection = object(*main.reason, cause, std::move(main.message), main.wanted, main.free);
  }

  /// The allocator tests quotas only as it reserves.
  std::optional<Objection> quota_objection(const std::string& node, const std::vector<std::int64_t>& tflops) {
    const auto [known, added] = by_quota_.try_emplace(tflops);
    if (!added) return known->second;
    try {
      const auto placed = allocator().place(worker_, {}, std::span(&node, 1));
      if (placed) {
        allocator().cancel(worker_);
        return std::nullopt;
      }
      const Refusal& refusal = placed.refusal();
      const Cause cause = refusal.reason == Reason::out_of_range ? Cause::excluded : Cause::held;
      known->second = object(Misfit::quota, cause, refusal.message.substr(refusal.message.find("): ") + 3),
                             refusal.wanted, refusal.free);
    } catch (const Error& error) {
      known->second = doubt_that({"quota", error.what()});
    }
    return known->second;
  }

  FusionGpus* gpus_;
  const Scenario* scenario_;
  FusionCopies* copies_;
  kube::Pod worker_;
  std::string index_resource_;
  std::string pool_;
  bool has_quota_;
  std::set<Owner> removed_;
  Explanation busy_;  // From before any copy of this worker was taken.
  std::optional<Explanation> idle_;
  std::optional<Objection> unreadable_pool_;
  std::map<Rank, Judged> judged_;
  std::map<std::vector<std::int64_t>, std::optional<Objection>> by_quota_;
  std::vector<std::string> sentences_;
};

}  // namespace gpualloc::detail
