#pragma once

#include <gpualloc/tensor_fusion/detail/commit.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_quota.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_status.hpp>
#include <gpualloc/tensor_fusion/detail/lookups.hpp>
#include <gpualloc/tensor_fusion/detail/partition_policy.hpp>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace gpualloc::detail {

/// GPUs and the workers that hold them. `Fleet` counts the devices, chooses among them and has each holding's stage
/// and deadline. A record adds what `Fleet` does not know: limits, and the names that a GPU reports.
class TfGpuBook {
 public:
  struct Record {
    Owner id;
    TfHolder holder;
    std::string node{};  // Empty until one of its GPUs, or its binding, is seen; `Fleet` has it only from then on.
    TfUsage usage{};
  };

  TfGpuBook(tensor_fusion::Keys keys, std::int64_t worker_cap) : keys_(std::move(keys)), worker_cap_(worker_cap) {}

  /// Adds or changes a GPU; null removes it. @throws Error if it is malformed; it then takes no more workers.
  void set_gpu(const std::string& name, const Json* object) {
    std::optional<Device> device;
    try {
      TfPartitions partitions;
      if (object != nullptr) {
        const TfObject gpu(*object);
        device = tf_device(gpu, keys_);
        partitions = tf_stored_partitions(gpu);
      }
      stored_.erase(name);
      if (!partitions.empty()) stored_[name] = std::move(partitions);
      if (device && !has_place_for(*device)) {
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

  /// Replaces the ProviderConfigs, and charges the partitions again.
  void set_providers(const Snapshot::Objects& providers) {
    models_ = TfModels(providers);
    for (auto& [id, held] : records_) {
      if (held.holder.asked.isolation == TfIsolation::partitioned) enter_again(held);
    }
  }

  /// Records what a stored pod that has not stopped shows. Without GPUs, it keeps a reservation.
  /// @throws Error if its request is malformed; it then keeps what it held, or else has its GPUs whole.
  void show(const Owner& id, const kube::Meta& pod, const std::string& node) {
    TfHolder holder = TfHolder::of(pod, keys_);
    if (holder.gpus.empty() || !is_tf_worker(pod, keys_)) {
      release(id, Stage::confirmed);
      return;
    }
    const Record* known = record(id);
    if (known != nullptr && known->holder.gpus != holder.gpus) known = nullptr;
    const auto keep = [&] {
      if (known != nullptr && known->holder.asked.partition == holder.asked.partition) {
        holder.reserved = known->holder.reserved;
      }
      release(id);
      enter(records_.emplace(id, Record{id, std::move(holder), node})->second);
    };
    try {
      if (holder.gpus.size() > 128) {
        holder.gpus.resize(128);
        throw Error({object_label("pod", pod), keys_.gpu_ids}, "names more than 128 GPUs");
      }
      holder.asked = TfRequest::read(pod, keys_);
    } catch (const Error&) {
      if (known != nullptr) holder.asked = known->holder.asked;
      keep();
      throw;
    }
    keep();
  }

  /// Reserves GPUs on one node, all or none, under the pool's template and the namespace's quotas in `observed`.
  /// An owner that has some gets them again, with the new deadline.
  Result<Record> reserve(const Owner& id, const kube::Meta& pod, const Snapshot& observed, Time deadline,
                         Candidates among = {}, std::string_view default_mode = "NodeCompactGPULowLoad") {
    if (const auto held = find_record(records_, id); held != records_.end()) {
      fleet_.renew(id, deadline);
      if (held->second.id.uid().empty()) held->second.id = id;
      return held->second;
    }
    const std::string who = object_label("pod", pod);
    TfHolder holder = TfHolder::of(pod, keys_);
    holder.asked = TfRequest::read(pod, keys_);
    tf_container_counts(pod, keys_, holder.asked.count);
    Offers offers;
    const Workload workload = prepare(who, holder.asked, observed, default_mode, offers);
    std::vector<std::int64_t> capacities(static_cast<std::size_t>(holder.asked.count));
    if (auto refusal = over_quota(who, holder, capacities, observed)) return *std::move(refusal);
    const Result<Allocation> placed = fleet_.place(id, workload, deadline, among);
    if (!placed) {
      const bool lacks_template = holder.asked.isolation == TfIsolation::partitioned && offers.empty();
      return Refusal{Reason::no_fit,
                     concat(printable(who), ": ", fleet_.explain(id, workload, among).summary(),
                            lacks_template ? "; no partition template of a ProviderConfig covers it and has room" : ""),
                     holder.asked.request.vram, placed.refusal().free};
    }
    holder.gpus.clear();
    for (const Grant& grant : placed->grants) {
      capacities[holder.gpus.size()] = find(grant.device)->cores;
      holder.gpus.push_back(grant.device);
      if (!offers.contains(grant.device)) continue;
      const TfPartition& partition = holder.reserved[grant.device] = offers.at(grant.device).partition;
      holder.asked.partition = partition.template_id;
    }
    if (auto refusal = over_quota(who, holder, capacities, observed)) {
      fleet_.cancel(id);
      return *std::move(refusal);
    }
    Record& held = records_.emplace(id, Record{id, std::move(holder), placed->node})->second;
    enter(held);
    return held;
  }

  [[nodiscard]] Explanation explain(const Owner& id, const kube::Meta& pod, const Snapshot& observed,
                                    Candidates among) {
    Offers offers;
    const Workload workload =
        prepare(object_label("pod", pod), TfRequest::read(pod, keys_), observed, "NodeCompactGPULowLoad", offers, &id);
    return fleet_.explain(id, workload, among);
  }

  /// As `Fleet`'s members of these names.
  void identify(const Owner& id) {
    const auto held = find_record(records_, id);
    if (held == records_.end() || !held->second.id.uid().empty() || stage_of(held->second) != Stage::reserved) return;
    fleet_.identify(id);
    held->second.id = id;
  }
  [[nodiscard]] bool is_identified(const Owner& id) const { return fleet_.is_identified(id); }

  /// What to write on a pod that holds this.
  [[nodiscard]] TextMap annotations(const kube::Meta& pod, const Record& held) const {
    const Device* first = find(held.holder.gpus.front());
    return tf_commit_annotations(pod, held.holder, first == nullptr ? 0 : first->cores, keys_);
  }

  /// The patch that brings a GPU's status in line with its holders: all, or only the stored ones.
  [[nodiscard]] Json status(const TfObject& gpu, bool reserved_too, Time now, bool legacy) const {
    return tf_gpu_status(gpu, holders(gpu.meta.name, reserved_too), models_, now, legacy);
  }

  /// Frees what the owner holds at that stage, or at any. False if that was nothing.
  bool release(const Owner& id, std::optional<Stage> stage = {}) {
    bool freed = false;
    for (auto [at, last] = records_.equal_range(id); at != last;) {
      const auto held = at++;
      if (!held->second.id.is(id) || (stage && stage_of(held->second) != *stage)) continue;
      note_change(held->second);
      fleet_.release(held->second.id);
      forget(held);
      freed = true;
    }
    return freed;
  }
  void expire(Time now) {
    for (const Owner& id : fleet_.expire(now)) forget(find_record(records_, id));
  }

  [[nodiscard]] const Record* record(const Owner& id) const {
    const auto held = find_record(records_, id);
    return held == records_.end() ? nullptr : &held->second;
  }

  /// The holders of a GPU, by name: all, or only the stored ones.
  [[nodiscard]] std::vector<const TfHolder*> holders(const std::string& gpu, bool reserved_too) const {
    std::vector<const TfHolder*> all;
    for (const Record* held : records_on(gpu)) {
      if (reserved_too || stage_of(*held) == Stage::confirmed) all.push_back(&held->holder);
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
    found.insert(found.end(), models_.findings().begin(), models_.findings().end());
    for (const auto& [id, held] : records_) {
      const Device* gpu = find(held.holder.gpus.front());
      if (gpu == nullptr || !held.holder.lacks_template(models_.find(gpu->model))) continue;
      found.push_back(tf_unknown_template(held.holder, keys_));
    }
    for (const NodeState* node : fleet_.nodes()) {
      for (const DeviceState& gpu : node->devices()) {
        if (gpu.free().memory >= 0 && gpu.free().cores >= 0) continue;
        const std::vector<Record*> on_it = records_on(gpu.device->id);
        const TfModel* model = models_.find(gpu.device->model);
        const auto is_guessed = [&](const Record* held) { return held->holder.lacks_template(model); };
        if (std::ranges::any_of(on_it, is_guessed)) continue;
        std::vector<std::string> others;
        others.reserve(on_it.size());
        for (const Record* held : on_it) others.push_back(pod_label(held->id));
        found.push_back(
            finding("overcommitted", {"GPU " + gpu.device->id}, "its workers request more than it has", others));
      }
    }
    return found;
  }

 private:
  using Records = std::unordered_multimap<Owner, Record, ByName, ByName>;
  using Offers = std::map<std::string, TfOffer>;  // By GPU.

  template <class Table>
  static auto find_record(Table& records, const Owner& id) -> decltype(records.end()) {
    for (auto [at, last] = records.equal_range(id); at != last; ++at) {
      if (at->second.id.is(id)) return at;
    }
    return records.end();
  }

  [[nodiscard]] bool has_place_for(const Device& gpu) const {
    const auto on = nodes_.find(gpu.labels.at("node"));
    return on == nodes_.end() || on->second.size() < most_devices || on->second.contains(gpu.id);
  }

  [[nodiscard]] Stage stage_of(const Record& held) const {
    return fleet_.allocation(held.id, Stage::reserved) == nullptr ? Stage::confirmed : Stage::reserved;
  }

  /// By owner.
  [[nodiscard]] std::vector<Record*> records_on(const std::string& gpu) const {
    const auto at = holders_.find(gpu);
    if (at == holders_.end()) return {};
    std::vector<Record*> all(at->second.begin(), at->second.end());
    std::ranges::sort(all, {}, &Record::id);
    return all;
  }

  /// Sets the pool's strategy. The workload refers to `offers`. `except` is taken to hold nothing.
  Workload prepare(const std::string& who, const TfRequest& asked, const Snapshot& observed,
                   std::string_view default_mode, Offers& offers, const Owner* except = nullptr) {
    const Json* pool = observed.find("GPUPool", {"", asked.pool});
    if (pool == nullptr) throw Error({who, keys_.gpu_pool}, quote(asked.pool) + " is no GPUPool");
    const Json* config = tf_template_of(*pool, observed);
    const std::string mode = config == nullptr ? std::string(default_mode) : tf_placement_mode(TfObject(*config));
    const TfPolicy policy{asked, &full_nodes_};
    fleet_.set_strategy(TfStrategy{policy, mode != "LowLoadFirst", mode == "CompactFirst"});
    const Request request{.count = asked.count, .memory = asked.request.vram, .cores = asked.request.tflops};
    if (asked.isolation != TfIsolation::partitioned) return {policy, request};
    const Record* own = except == nullptr ? nullptr : record(*except);
    for (const NodeState* node : fleet_.nodes()) add_offers(policy, *node, own, offers);
    return {TfPartitionPolicy{policy, &offers}, request};
  }

  /// Each GPU's best partition; for several GPUs, of the one template that they can share.
  void add_offers(const TfPolicy& policy, const NodeState& node, const Record* own, Offers& offers) const {
    std::map<std::string, TfRankedOffers> gpus;
    for (DeviceState gpu : node.devices()) {
      const Device& device = *gpu.device;
      const TfModel* model = models_.find(device.model);
      if (device.vendor != policy.word() || model == nullptr || !gpu.healthy || gpu.cordoned) continue;
      if (policy.filter(gpu)) continue;
      TfHolders others = holders(device.id, true);
      if (own != nullptr && std::erase(others, &own->holder) > 0) {
        gpu.used -= policy.share_of(charge(own->holder.asked, device)).amounts();
      }
      TfLayout layout(model, device.labels.at("vendor"));
      tf_lay_out(layout, device.id, stored_.contains(device.id) ? stored_.at(device.id) : TfPartitions(), others);
      gpus[device.id] = tf_offers(policy.wanted, gpu, *model, layout);
    }
    const std::string common = tf_common_template(gpus, policy.wanted.count);
    for (const auto& [name, ranked] : gpus) {
      for (const auto& [rank, offer] : ranked) {
        if (policy.wanted.count == 1 || rank.second == common) offers.emplace(name, offer);
      }
    }
  }

  [[nodiscard]] TfCharge charge(const TfRequest& asked, const Device& gpu) const {
    return TfCharge::of(asked, models_.find(gpu.model), gpu.cores, gpu.memory);
  }

  [[nodiscard]] std::optional<Refusal> over_quota(const std::string& who, const TfHolder& holder,
                                                  const std::vector<std::int64_t>& capacities,
                                                  const Snapshot& observed) const {
    if (!observed.listed("GPUResourceQuota")) return std::nullopt;  // v1.34.4 has no such kind.
    const auto used = usage_.find(holder.ns);
    const auto namespace_of = [](const Json& quota) { return TfValues{peek_meta(quota, "namespace")}; };
    for (const Json* quota : tf_look_up(observed, {"GPUResourceQuota", "namespace", namespace_of}, holder.ns)) {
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
    if (old != nullptr) {
      touched.insert(old->labels.at("node"));
      nodes_[old->labels.at("node")].erase(name);
    }
    gpus_.erase(name);
    if (device) {
      touched.insert(device->labels.at("node"));
      nodes_[device->labels.at("node")].insert(name);
      gpus_.emplace(name, *device);
    }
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
    for (Record* held : records_on(name)) enter_again(*held);
  }

  void enter_again(Record& held) {
    count(held, -1);
    enter(held);
  }

  /// Charges the record at what its GPUs are now. A reservation stays one.
  void enter(Record& held) {
    const TfPolicy policy{held.holder.asked};
    Allocation allocation;
    held.usage = {.workers = 1};
    for (const std::string& name : held.holder.gpus) {
      const Device unknown{.vendor = held.holder.asked.pool, .cores = 0};
      const Device* known = find(name);
      const Device& gpu = known == nullptr ? unknown : *known;
      if (known != nullptr) held.node = gpu.labels.at("node");
      allocation.grants.push_back({gpu.vendor, name, policy.share_of(charge(held.holder.asked, gpu))});
      held.usage.add(TfUsage::of(held.holder.asked, gpu.cores));
      holders_[name].insert(&held);
    }
    allocation.node = held.node;
    if (!held.node.empty() && !amend(fleet_, held.id, allocation)) fleet_.restore(held.id, std::move(allocation));
    note_change(held);
    count(held, 1);
  }

  void forget(Records::iterator at) {
    Record& held = at->second;
    for (const std::string& name : held.holder.gpus) {
      holders_[name].erase(&held);
      if (holders_[name].empty()) holders_.erase(name);
    }
    count(held, -1);
    records_.erase(at);
  }

  void note_change(const Record& held) {
    if (stage_of(held) == Stage::confirmed) changed_.insert(held.holder.gpus.begin(), held.holder.gpus.end());
  }

  void count(const Record& held, std::int64_t times) {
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
  Records records_;
  TfModels models_;
  std::map<std::string, Device> gpus_;
  std::map<std::string, TfPartitions> stored_;          // By GPU: what its status lists.
  std::map<std::string, std::set<std::string>> nodes_;  // The names of each node's GPUs.
  std::map<std::string, std::set<Record*>> holders_;    // By GPU.
  std::map<std::string, TfUsage> usage_;                // By namespace.
  std::map<std::string, std::int64_t> workers_;         // By node.
  std::set<std::string> full_nodes_;
  std::set<std::string> changed_;
};

}  // namespace gpualloc::detail
