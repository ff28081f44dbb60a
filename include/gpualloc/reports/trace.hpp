#pragma once

#include <array>
#include <cstdint>
#include <gpualloc/core/error.hpp>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace gpualloc {

/// The nodes and pods of a packing experiment, in the terms of Alibaba's 2023 GPU trace.
struct Trace {
  struct Node {
    std::string name{};
    std::int64_t cpu_milli = 0;
    std::int64_t memory_mib = 0;
    std::int64_t gpus = 0;
    std::string model{};
  };
  struct Pod {
    std::string name{};
    std::int64_t cpu_milli = 0;
    std::int64_t memory_mib = 0;
    std::int64_t gpus = 0;
    std::int64_t gpu_milli = 0;         ///< Thousandths of each of its GPUs.
    std::vector<std::string> models{};  ///< Those that it accepts; none means any.
    std::optional<double> lifetime{};   ///< In seconds. Only the experiment with departures reads it.

    [[nodiscard]] std::int64_t demand() const noexcept { return gpus * gpu_milli; }
  };

  std::vector<Node> nodes{};
  std::vector<Pod> pods{};

  /// A made-up cluster of 400 nodes of three models, and 3,000 pods: shares, whole GPUs, a few large ones and some
  /// with no GPU, a tenth of them choosy about the model.
  static Trace synthetic() {
    Trace trace;
    const std::array<Node, 4> kinds{{{"", 96'000, 393'216, 8, "large"},
                                     {"", 96'000, 393'216, 8, "large"},
                                     {"", 64'000, 262'144, 4, "medium"},
                                     {"", 32'000, 131'072, 2, "small"}}};
    for (std::size_t at = 0; at < 400; ++at)
      trace.nodes.emplace_back(kinds[at % kinds.size()]).name = detail::concat("node-", at);
    constexpr std::array<std::int64_t, 10> shares{100, 200, 250, 300, 350, 450, 500, 600, 700, 750};
    std::mt19937_64 random(1);
    for (int at = 0; at < 3000; ++at) {
      const std::uint64_t kind = random() % 100;
      Pod pod{.name = detail::concat("pod-", at),
              .gpus = kind < 10   ? 0
                      : kind < 97 ? 1
                                  : std::int64_t{2} << (kind - 97)};
      pod.gpu_milli = kind < 10 ? 0 : kind < 65 ? shares[random() % shares.size()] : 1000;
      const std::int64_t size = pod.gpus == 0 ? 600 : pod.demand();
      pod.cpu_milli = size * 4 * static_cast<std::int64_t>(1 + (random() % 3));
      pod.memory_mib = pod.cpu_milli * 2 * static_cast<std::int64_t>(1 + (random() % 2));
      if (pod.gpus == 1 && random() % 10 == 0) pod.models = {kinds[2 + (random() % 2)].model};
      trace.pods.push_back(std::move(pod));
    }
    return trace;
  }
};

}  // namespace gpualloc
