#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <gpualloc/core/detail/interruption.hpp>
#include <gpualloc/placement.hpp>
#include <gpualloc/reports/simulate.hpp>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc {

namespace detail {

class Experiment {
 public:
  explicit Experiment(Trace trace) : trace_(std::move(trace)) {
    std::ranges::stable_sort(trace_.pods, {}, &Trace::Pod::name);
    for (const Trace::Node& node : trace_.nodes) {
      require("node " + node.name, "gpu", node.gpus, 0, most_devices);
      require("node " + node.name, "cpu_milli", node.cpu_milli, 0, largest_amount);
      require("node " + node.name, "memory_mib", node.memory_mib, 0, largest_amount);
      require("node " + node.name, "bytes of its model", std::ssize(node.model), 0, 253);
      capacity_ += node.gpus * whole_share;
    }
    const AnyPolicy policy = GpuShare{};
    std::int64_t demand = 0;
    for (const Trace::Pod& pod : trace_.pods) {
      workloads_.push_back(workload_of(pod, policy));
      demand += pod.demand();
    }
    if (capacity_ == 0) throw Error({"trace", "nodes"}, "none has a GPU");
    if (demand == 0) throw Error({"trace", "pods"}, "none asks for a GPU");
    require("trace", "GPUs", capacity_ / whole_share, 1, 1'000'000);
    require("trace", "pods in a run", capacity_ * std::ssize(trace_.pods) / demand * 13 / 10, 0, 2'000'000);
  }

  [[nodiscard]] Packing run(std::string_view strategy, std::uint64_t seed) const {
    Fleet fleet;
    if (strategy == "fgd") {
      fleet.set_strategy(strategy::Fgd(workloads_));
    } else {
      set_strategy(fleet, strategy);
    }
    return run(fleet, seed);
  }

  Packing run(Fleet& fleet, std::uint64_t seed) const {
    std::mt19937_64 random(seed);
    const std::vector<std::size_t> order = arrivals(random);
    fill(fleet, random);
    Packing result{.allocated = std::vector<double>(131), .pods = order.size()};
    std::vector<double> records(result.allocated.size());
    Tally all;
    Tally large;
    std::int64_t arrived = 0;
    std::int64_t allocated = 0;
    for (std::size_t at = 0; at < order.size(); ++at) {
      interruption_point();
      const Trace::Pod& pod = trace_.pods[order[at]];
      const bool placed = static_cast<bool>(fleet.place(Owner("trace", std::to_string(at)), workloads_[order[at]]));
      arrived += pod.demand();
      allocated += placed ? pod.demand() : 0;
      all.add(placed);
      if (pod.gpus > 1) large.add(placed);
      if (const auto step = static_cast<std::size_t>(std::llround(percent(arrived))); step < records.size()) {
        result.allocated[step] += percent(allocated);
        records[step] += 1;
      }
      if (arrived > capacity_) continue;
      result.rejected_100 = all.rejected();
      result.large_rejected_100 = large.rejected();
    }
    result.rejected_130 = all.rejected();
    result.large_rejected_130 = large.rejected();
    for (std::size_t step = 0; step < records.size(); ++step) {  // On a small cluster, one pod can skip a step.
      result.allocated[step] = records[step] > 0 ? result.allocated[step] / records[step]
                               : step > 0        ? result.allocated[step - 1]
                                                 : 0;
    }
    return result;
  }

 private:
  /// A GPU is 1000 of memory, and as many of cores so that HAMi's scores see it.
  struct GpuShare {
    using Checks = gpualloc::Checks<check::Health, check::Model, check::Slots, check::Memory>;
    static constexpr bool prunable = true;
    static constexpr std::string_view word() noexcept { return "gpu"; }
    static constexpr Share share(const Request& request, const DeviceState&) noexcept {
      return {request.memory, request.memory};
    }
  };

  struct Tally {
    double offered = 0;
    double refused = 0;
    void add(bool placed) noexcept {
      offered += 1;
      refused += placed ? 0 : 1;
    }
    [[nodiscard]] double rejected() const noexcept { return offered > 0 ? 100 * refused / offered : 0; }
  };

  static void require(std::string_view object, std::string_view field, std::int64_t value, std::int64_t least,
                      std::int64_t most) {
    if (value < least || value > most)
      throw Error({object, field}, concat(value, " is not from ", least, " to ", most));
  }

  /// A model selector matches any part of a name, and a trace's must match all of it.
  static std::string exact(std::string_view model) { return concat('|', model, '|'); }

  static Workload workload_of(const Trace::Pod& pod, const AnyPolicy& policy) {
    const std::string label = "pod " + pod.name;
    require(label, "num_gpu", pod.gpus, 0, most_devices);
    require(label, "gpu_milli", pod.gpu_milli, pod.gpus > 0 ? 1 : 0, whole_share);
    require(label, "cpu_milli", pod.cpu_milli, 0, largest_amount);
    require(label, "memory_mib", pod.memory_mib, 0, largest_amount);
    Request request{.count = pod.gpus, .memory = pod.gpu_milli};
    if (!pod.models.empty()) request.models.allow.emplace();
    for (const std::string& model : pod.models) request.models.allow->push_back(exact(model));
    Workload workload = pod.gpus > 0 ? Workload(policy, std::move(request)) : Workload();
    workload.host = {pod.cpu_milli, pod.memory_mib};
    workload.check_host = true;
    workload.preferences.devices = DevicePolicy::parse("binpack");
    return workload;
  }

  /// The standard library's shuffles and distributions differ between compilers, and a seed should not.
  static std::size_t below(std::size_t size, std::mt19937_64& random) {
    return static_cast<std::size_t>(random() % size);
  }
  static std::vector<std::size_t> shuffled(std::size_t size, std::mt19937_64& random) {
    std::vector<std::size_t> order(size);
    std::iota(order.begin(), order.end(), std::size_t{0});
    for (; size > 1; --size) std::swap(order[size - 1], order[below(size, random)]);
    return order;
  }

  [[nodiscard]] std::vector<std::size_t> arrivals(std::mt19937_64& random) const {
    const std::vector<Trace::Pod>& pods = trace_.pods;
    const std::int64_t limit = capacity_ * 13 / 10;
    std::vector<std::size_t> order = shuffled(pods.size(), random);
    std::int64_t total = 0;
    for (const Trace::Pod& pod : pods) total += pod.demand();
    if (total > limit) {
      std::vector<bool> dropped(pods.size());
      for (const std::size_t pod : shuffled(pods.size(), random)) {
        if (total <= limit) break;
        total -= pods[pod].demand();
        dropped[pod] = true;
      }
      std::erase_if(order, [&](std::size_t pod) { return dropped[pod]; });
      return order;
    }
    for (std::size_t pod = below(pods.size(), random); total + pods[pod].gpu_milli <= limit;
         pod = below(pods.size(), random)) {
      order.push_back(pod);
      total += pods[pod].demand();
    }
    return order;
  }

  /// A fleet breaks ties by name, so each node is named by its rank in the run's order.
  void fill(Fleet& fleet, std::mt19937_64& random) const {
    std::size_t rank = 1'000'000'000;
    for (const std::size_t at : shuffled(trace_.nodes.size(), random)) {
      interruption_point();
      const Trace::Node& node = trace_.nodes[at];
      NodeSpec spec{.name = std::to_string(rank++), .host = {node.cpu_milli, node.memory_mib}};
      for (std::int32_t index = 0; index < node.gpus; ++index) {
        spec.devices.push_back({.id = std::to_string(index),
                                .vendor = "gpu",
                                .model = exact(node.model),
                                .index = index,
                                .slots = whole_share,
                                .memory = whole_share,
                                .cores = whole_share});
      }
      fleet.set_node(std::move(spec));
    }
  }

  [[nodiscard]] double percent(std::int64_t share) const noexcept {
    return 100 * static_cast<double>(share) / static_cast<double>(capacity_);
  }

  Trace trace_;
  std::vector<Workload> workloads_;  // For each pod.
  std::int64_t capacity_ = 0;
};

}  // namespace detail

GPUALLOC_DECL Simulation::Simulation(Trace trace)
    : experiment_(std::make_shared<const detail::Experiment>(std::move(trace))) {}

GPUALLOC_DECL Packing Simulation::run(std::string_view strategy, std::uint64_t seed) const {
  return experiment_->run(strategy, seed);
}

GPUALLOC_DECL Packing Simulation::run(Fleet& fleet, std::uint64_t seed) const { return experiment_->run(fleet, seed); }

}  // namespace gpualloc
