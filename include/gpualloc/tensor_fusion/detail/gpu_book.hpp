#pragma once

#include <gpualloc/tensor_fusion/detail/gpu_policy.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_quota.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_status.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// GPUs and the workers that hold them. `Fleet` counts the devices and chooses among them; the ledger beside it has
/// each worker's stage and deadline, and what `Fleet` does not know: limits, and the names that a GPU reports.
class TfGpuBook {
 public:
  struct Record {
    TfHolder holder;
    std::string node{};  // Empty until one of its GPUs, or its binding, is seen.
    TfUsage usage{};
  };

  TfGpuBook(tensor_fusion::Keys keys, std::int64_t worker_cap) : keys_(std::move(keys)), worker_cap_(worker_cap) {}

  /// Adds or changes a GPU; null removes it. @throws Error if it is malformed; it then takes no more workers.
  void set_gpu(const std::string& name, const Json* object) {
    std::optional<Device> device;
    try {
      if (object != nullptr) device = tf_device(TfObject(*object), keys_);
      if (const auto on = device ? nodes_.find(device->labels.at("node")) : nodes_.end();
          on != nodes_.end() && on->second.size() >= most_devices && !on->second.contains(name)) {
        throw Error({"GPU " + name}, concat("its node has more than ", most_devices, " GPUs"));
      }
    } catch (const Error&) {
      if (const Device* known = find(name)) {
        device = *known;
        device->healthy = false;
        replace(name, device);
      }
      throw;
    }
    replace(name, device);
  }

  /// Records what a stored pod that has not stopped shows. Without GPUs, it keeps a reservation.
  /// @throws Error if its request is malformed; it then keeps what it held, or else has its GPUs whole.
  void show(const Owner& id, const kube::Meta& pod, const std::string& node) {
    TfHolder holder = TfHolder::of(pod, keys_);
    if (holder.gpus.empty() || !is_tf_worker(pod, keys_)) {
      release(id, Stage::confirmed);
      return;
    }
    const auto keep = [&] {
      release(id);
      enter(ledger_.restore(id, {std::move(holder), node}));
    };
    try {
      if (holder.gpus.size() > 128) {
        holder.gpus.resize(128);
        throw Error({object_label("pod", pod), keys_.gpu_ids}, "names more than 128 GPUs");
      }
      holder.asked = TfRequest::read(pod, keys_);
    } catch (const Error&) {
      if (const Record* known = record(id); known != nullptr && known->holder.gpus == holder.gpus) {
        holder.asked = known->holder.asked;
      }
      keep();
      throw;
    }
    keep();
  }

  /// Reserves GPUs on one node, all or none, under the pool's template and the namespace's quotas in `observed`.
  /// An owner that has some gets them again, with the new deadline.
  Result<Record> reserve(const Owner& id, const kube::Meta& pod, const Snapshot& observed, Time deadline,
                         Candidates among = {}, std::string_view default_mode = "NodeCompactGPULowLoad") {
    if (Holding* held = ledger_.find(id, any_holding)) {
      ledger_.renew(*held, id, deadline);
      return held->second.value;
    }
    const std::string who = object_label("pod", pod);
    TfHolder holder = TfHolder::of(pod, keys_);
    holder.asked = TfRequest::read(pod, keys_);
    const Workload workload = prepare(who, holder.asked, observed, default_mode);
    std::vector<std::int64_t> capacities(static_cast<std::size_t>(holder.asked.count));
    if (auto refusal = over_quota(who, holder, capacities, observed)) return *std::move(refusal);
    const Result<Allocation> placed = fleet_.place(id, workload, never, among);
    if (!placed) {
      return Refusal{Reason::no_fit, concat(printable(who), ": ", fleet_.explain(id, workload, among).summary()),
                     holder.asked.request.vram, placed.refusal().free};
    }
    fleet_.release(id);  // `enter` charges it again, as it does a stored pod.
    holder.gpus.clear();
    for (const Grant& grant : placed->grants) {
      capacities[holder.gpus.size()] = find(grant.device)->cores;
      holder.gpus.push_back(grant.device);
    }
    if (auto refusal = over_quota(who, holder, capacities, observed)) return *std::move(refusal);
    Holding& holding = ledger_.reserve(id, {std::move(holder), placed->node}, deadline);
    enter(holding);
    return holding.second.value;
  }

  [[nodiscard]] Explanation explain(const Owner& id, const kube::Meta& pod, const Snapshot& observed,
                                    Candidates among) {
    const Workload workload =
        prepare(object_label("pod", pod), TfRequest::read(pod, keys_), observed, "NodeCompactGPULowLoad");
    return fleet_.explain(id, workload, among);
  }

  /// As `Fleet`'s members of these names.
  void identify(const Owner& id) {
    Holding* reserved = ledger_.find(id, at_stage(Stage::reserved));
    if (reserved == nullptr || reserved->first == id) return;
    leave(*reserved);
    ledger_.adopt_uid(*reserved, id);
    enter(*reserved);
  }
  [[nodiscard]] bool is_identified(const Owner& id) const {
    const Holding* reserved = ledger_.find(id, at_stage(Stage::reserved));
    return reserved != nullptr && (id.uid().empty() || reserved->first == id);
  }

  /// Frees what the owner holds at that stage, or at any. False if that was nothing.
  bool release(const Owner& id, std::optional<Stage> stage = {}) {
    const auto chosen = [&](const Ledger<Record>::Terms& terms) { return !stage || terms.stage() == *stage; };
    return ledger_.release(id, chosen, [&](Holding& holding) { leave(holding); }) > 0;
  }
  void expire(Time now) {
    ledger_.expire(now, [&](Holding& holding) { leave(holding); });
  }

  [[nodiscard]] const Record* record(const Owner& id) const {
    const Holding* holding = ledger_.find(id, any_holding);
    return holding == nullptr ? nullptr : &holding->second.value;
  }

  /// The holders of a GPU, by name: all, or only the stored ones.
  [[nodiscard]] std::vector<const TfHolder*> holders(const std::string& gpu, bool reserved_too) const {
    std::vector<const TfHolder*> all;
    if (!holders_.contains(gpu)) return all;
    for (const Owner& id : holders_.at(gpu)) {
      const Holding* holding = ledger_.find(id, any_holding);
      if (reserved_too || holding->second.stage() == Stage::confirmed) all.push_back(&holding->second.value.holder);
    }
    return all;
  }

  /// The GPUs whose stored holders, or whose object, have changed since this was last called.
  std::set<std::string> take_changed() { return std::exchange(changed_, {}); }

  [[nodiscard]] const Device* find(const std::string& gpu) const {
    const auto at = gpus_.find(gpu);
    return at == gpus_.end() ? nullptr : &at->second;
  }

  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> found = fleet_.findings();
    for (const NodeState* node : fleet_.nodes()) {
      for (const DeviceState& gpu : node->devices()) {
        if (gpu.free().memory >= 0 && gpu.free().cores >= 0) continue;
        std::vector<std::string> others;
        for (const Owner& id : holders_.at(gpu.device->id)) others.push_back(pod_label(id));
        found.push_back(
            finding("overcommitted", {"GPU " + gpu.device->id}, "its workers request more than it has", others));
      }
    }
    return found;
  }

 private:
  using Holding = Ledger<Record>::Holding;

  Workload prepare(const std::string& who, const TfRequest& asked, const Snapshot& observed,
                   std::string_view default_mode) {
    const Json* pool = observed.find("GPUPool", {"", asked.pool});
    if (pool == nullptr) throw Error({who, keys_.gpu_pool}, quote(asked.pool) + " is no GPUPool");
    std::string mode(default_mode);
    if (const std::string name = tf_peek(*pool, {"spec", "schedulingConfigTemplate"}); !name.empty()) {
      const Json* config = observed.find("SchedulingConfigTemplate", {"", name});
      if (config == nullptr) {
        throw Error({"GPUPool " + asked.pool, "spec.schedulingConfigTemplate"},
                    quote(name) + " is no SchedulingConfigTemplate");
      }
      mode = tf_placement_mode(TfObject(*config));
    }
    const TfPolicy policy{asked, &full_nodes_};
    fleet_.set_strategy(TfStrategy{policy, mode != "LowLoadFirst", mode == "CompactFirst"});
    return {policy, {.count = asked.count, .memory = asked.request.vram, .cores = asked.request.tflops}};
  }

  [[nodiscard]] std::optional<Refusal> over_quota(const std::string& who, const TfHolder& holder,
                                                  const std::vector<std::int64_t>& capacities,
                                                  const Snapshot& observed) const {
    const auto used = usage_.find(holder.ns);
    for (const Json* quota : observed.list("GPUResourceQuota")) {
      if (peek_meta(*quota, "namespace") != holder.ns) continue;
      auto refusal = tf_check_quota(TfObject(*quota), who, holder.asked, capacities,
                                    used == usage_.end() ? TfUsage() : used->second);
      if (refusal) return refusal;
    }
    return std::nullopt;
  }

  void replace(const std::string& name, const std::optional<Device>& device) {
    changed_.insert(name);
    const Device* old = find(name);
    if (old == nullptr ? !device : device == *old) return;
    std::set<std::string> touched;
    if (old != nullptr) nodes_[*touched.insert(old->labels.at("node")).first].erase(name);
    gpus_.erase(name);
    if (device)
      nodes_[*touched.insert(device->labels.at("node")).first].insert(gpus_.emplace(name, *device).first->first);
    for (const std::string& node : touched) {
      NodeSpec spec{.name = node};
      for (const std::string& gpu : nodes_[node]) spec.devices.push_back(gpus_.at(gpu));
      if (spec.devices.empty()) {
        nodes_.erase(node);
        fleet_.remove_node(node);
      } else {
        fleet_.set_node(std::move(spec));
      }
    }
    // A percentage, and the pool that a grant is filed under, depend on the GPU.
    for (const Owner& id : holders_.contains(name) ? holders_.at(name) : std::set<Owner>()) {
      Holding& holding = *ledger_.find(id, any_holding);
      leave(holding);
      enter(holding);
    }
  }

  void enter(Holding& holding) {
    Record& held = holding.second.value;
    const TfPolicy policy{held.holder.asked};
    Allocation allocation;
    held.usage = {.workers = 1};
    for (const std::string& name : held.holder.gpus) {
      const Device unknown{.vendor = held.holder.asked.pool, .cores = 0};
      const Device* known = find(name);
      const Device& gpu = known == nullptr ? unknown : *known;
      if (known != nullptr) held.node = gpu.labels.at("node");
      allocation.grants.push_back({gpu.vendor, name, policy.share_of(gpu.memory, gpu.cores)});
      held.usage.add(TfUsage::of(held.holder.asked, gpu.cores));
      holders_[name].insert(holding.first);
    }
    allocation.node = held.node;
    if (!held.node.empty()) fleet_.restore(holding.first, std::move(allocation));
    count(holding, 1);
  }

  void leave(const Holding& holding) {
    for (const std::string& name : holding.second.value.holder.gpus) {
      std::erase_if(holders_[name], [&](const Owner& id) { return id.is(holding.first); });
      if (holders_[name].empty()) holders_.erase(name);
    }
    fleet_.release(holding.first);
    count(holding, -1);
  }

  void count(const Holding& holding, std::int64_t times) {
    const Record& held = holding.second.value;
    if (holding.second.stage() == Stage::confirmed) changed_.insert(held.holder.gpus.begin(), held.holder.gpus.end());
    usage_[held.holder.ns].add(held.usage, times);
    if (usage_[held.holder.ns].workers == 0) usage_.erase(held.holder.ns);
    const std::int64_t workers = workers_[held.node] += times;
    if (workers == 0) workers_.erase(held.node);
    full_nodes_.erase(held.node);
    if (worker_cap_ > 0 && workers >= worker_cap_) full_nodes_.insert(held.node);
  }

  tensor_fusion::Keys keys_;
  std::int64_t worker_cap_;
  Fleet fleet_;
  Ledger<Record> ledger_;
  std::map<std::string, Device> gpus_;
  std::map<std::string, std::set<std::string>> nodes_;  // The names of each node's GPUs.
  std::map<std::string, std::set<Owner>> holders_;      // By GPU.
  std::map<std::string, TfUsage> usage_;                // By namespace.
  std::map<std::string, std::int64_t> workers_;         // By node.
  std::set<std::string> full_nodes_;
  std::set<std::string> changed_;
};

}  // namespace gpualloc::detail
