#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/cluster.hpp>
#include <random>
#include <string>
#include <vector>

/// A cluster of nodes with eight GPUs of one of four models, filled by placement and aged by churn.
class AgedCluster {
 public:
  AgedCluster(std::size_t count, double fullness, const std::string& node_policy) : cluster(config(node_policy)) {
    for (std::size_t at = 0; at < count; ++at) nodes.push_back(node(at));
    cluster.sync(nodes, now);
    for (int round = 0; round < 4; ++round) {  // Each round, a third of the pods leave and others fill the holes.
      for (std::size_t leaving = running_.size() / 3; leaving > 0; --leaving) release_any();
      for (int batch = 0; batch < 10'000 && this->fullness() < fullness; ++batch) {
        for (std::size_t at = 0; at < count / 10; ++at) keep(pod());
      }
    }
  }

  /// 65% shares of any size, 20% whole cards, 12% two, four or eight cards, 3% that fit nowhere. A quarter name a
  /// model.
  gpualloc::kube::Pod pod() {
    using gpualloc::detail::concat;
    const std::uint64_t kind = random_() % 100;
    const std::uint64_t count = kind < 85 || kind >= 97 ? 1 : std::uint64_t{2} << (random_() % 3);
    gpualloc::TextMap limits{{"cpu", "4"}, {"memory", "16Gi"}, {"nvidia.com/gpu", concat(count)}};
    limits["nvidia.com/gpucores"] = concat(kind < 65 || kind >= 97 ? random_() % 100 : 100);
    if (kind < 65) limits["nvidia.com/gpumem"] = concat(256 + (random_() % 40'000));
    if (kind >= 97) limits["nvidia.com/gpumem"] = "200k";
    gpualloc::kube::Pod made{
        .meta = {.ns = concat("team-", random_() % 20), .name = concat("job-7d9c5b6f4-", ++pods_), .uid = uuid()},
        .containers = {{.name = "main", .limits = limits, .requests = limits}}};
    if (random_() % 4 == 0) made.meta.annotations["nvidia.com/use-gputype"] = models[random_() % models.size()].first;
    return made;
  }

  bool keep(const gpualloc::kube::Pod& made) {
    const bool placed = static_cast<bool>(cluster.place(made, now));
    if (placed) running_.push_back(made.owner());
    return placed;
  }

  void release_any() {
    std::swap(running_[random_() % running_.size()], running_.back());
    cluster.cancel(running_.back());
    running_.pop_back();
  }

  /// The mean over the devices of the larger share in use, memory or cores.
  [[nodiscard]] double fullness() const {
    double sum = 0;
    for (const gpualloc::NodeState* state : cluster.fleet().nodes()) {
      for (const gpualloc::DeviceState& device : state->devices()) {
        sum += std::max(static_cast<double>(device.used.memory) / static_cast<double>(device.total.memory),
                        static_cast<double>(device.used.cores) / 100);
      }
    }
    return sum / static_cast<double>(8 * cluster.fleet().nodes().size());
  }

  static constexpr gpualloc::Time now{std::chrono::seconds(1'767'225'600)};
  gpualloc::Cluster cluster;
  gpualloc::Json nodes = gpualloc::Json::array();

 private:
  static constexpr std::array<std::pair<const char*, int>, 4> models{
      {{"A100", 81'920}, {"H100", 81'559}, {"L40S", 46'068}, {"V100", 32'768}}};

  static gpualloc::Config config(const std::string& node_policy) {
    gpualloc::Config all = gpualloc::hami::config();
    all.node_policy = node_policy;
    return all;
  }

  std::string uuid() {
    std::string text = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (char& letter : text) letter = letter == 'x' ? "0123456789abcdef"[random_() % 16] : letter;
    return text;
  }

  gpualloc::Json node(std::size_t number) {
    using gpualloc::detail::concat;
    const auto& [model, memory] = models[number % models.size()];
    std::string devices;
    for (int index = 0; index < 8; ++index) {
      devices +=
          concat("GPU-", uuid(), ",10,", memory, ",100,NVIDIA-", model, ',', index / 4, ",true,", index, ",hami-core:");
    }
    gpualloc::Json made;
    made["kind"] = "Node";
    made["metadata"]["name"] = concat("gpu-node-", 100'000 + number);
    made["metadata"]["annotations"]["hami.io/node-nvidia-register"] = devices;
    return made;
  }

  std::mt19937_64 random_{1};
  std::vector<gpualloc::Owner> running_;
  std::size_t pods_ = 0;
};
