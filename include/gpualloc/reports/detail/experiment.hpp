#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <gpualloc/core/detail/interruption.hpp>
#include <gpualloc/placement.hpp>
#include <gpualloc/reports/trace.hpp>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What the packing experiments share.
namespace gpualloc::detail {

/// The standard library's shuffles and distributions differ between compilers, and a seed should not.
inline std::size_t below(std::size_t size, std::mt19937_64& random) {
  return static_cast<std::size_t>(random() % size);
}
inline std::vector<std::size_t> shuffled(std::size_t size, std::mt19937_64& random) {
  std::vector<std::size_t> order(size);
  std::iota(order.begin(), order.end(), std::size_t{0});
  for (; size > 1; --size) std::swap(order[size - 1], order[below(size, random)]);
  return order;
}

/// Pods that were placed or refused.
struct Outcomes {
  double offered = 0;
  double refused = 0;
  void add(bool placed) noexcept {
    offered += 1;
    refused += placed ? 0 : 1;
  }
  [[nodiscard]] double rejected() const noexcept { return offered > 0 ? 100 * refused / offered : 0; }
};

/// A trace that has been checked, in a fleet's terms.
class Experiment {
 public:
  static constexpr std::int64_t most_pods = 2'000'000;  // In one run.
  static constexpr std::size_t first_name = 1'000'000'000;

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
    require("trace", "pods in a run", capacity_ * std::ssize(trace_.pods) / demand * 13 / 10, 0, most_pods);
  }

  [[nodiscard]] const Trace& trace() const noexcept { return trace_; }
  [[nodiscard]] const std::vector<Workload>& workloads() const noexcept { return workloads_; }
  [[nodiscard]] std::int64_t capacity() const noexcept { return capacity_; }

  /// A fleet breaks ties by name, so each node is named by its rank in the run's order, which is returned.
  static std::vector<const Trace::Node*> add_nodes(Fleet& fleet, std::span<const Trace::Node> nodes,
                                                   std::mt19937_64& random) {
    std::vector<const Trace::Node*> ranked;
    std::size_t rank = first_name;
    for (const std::size_t at : shuffled(nodes.size(), random)) {
      interruption_point();
      const Trace::Node& node = *ranked.emplace_back(&nodes[at]);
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
    return ranked;
  }

  static void require(std::string_view object, std::string_view field, std::int64_t value, std::int64_t least,
                      std::int64_t most) {
    if (value < least || value > most)
      throw Error({object, field}, concat(value, " is not from ", least, " to ", most));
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

  /// A model selector matches any part of a name, and a trace's must match all of it.
  static std::string exact(std::string_view model) { return concat('|', model, '|'); }

  static Workload workload_of(const Trace::Pod& pod, const AnyPolicy& policy) {
    const std::string label = "pod " + pod.name;
    require(label, "num_gpu", pod.gpus, 0, most_devices);
    require(label, "gpu_milli", pod.gpu_milli, pod.gpus > 0 ? 1 : 0, whole_share);
    require(label, "cpu_milli", pod.cpu_milli, 0, largest_amount);
    require(label, "memory_mib", pod.memory_mib, 0, largest_amount);
    if (pod.lifetime && std::isnan(*pod.lifetime)) throw Error({label, "lifetime"}, "NaN is not a time");
    Request request{.count = pod.gpus, .memory = pod.gpu_milli};
    if (!pod.models.empty()) request.models.allow.emplace();
    for (const std::string& model : pod.models) request.models.allow->push_back(exact(model));
    Workload workload = pod.gpus > 0 ? Workload(policy, std::move(request)) : Workload();
    workload.host = {pod.cpu_milli, pod.memory_mib};
    workload.check_host = true;
    workload.preferences.devices = DevicePolicy::parse("binpack");
    return workload;
  }

  Trace trace_;
  std::vector<Workload> workloads_;  // For each pod.
  std::int64_t capacity_ = 0;
};

}  // namespace gpualloc::detail
