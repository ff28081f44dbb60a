#pragma once

#include <cmath>
#include <gpualloc/placement/detail/shares.hpp>
#include <gpualloc/placement/strategy.hpp>
#include <span>

namespace gpualloc::strategy {

/// The node with the least CPU and device share left afterwards, in whole percent, and on it the fullest devices.
/// It learns nothing, and leaves leftovers that no pod can use.
struct BestFit {
  double largest_cpu = 128'000;  ///< What counts as all of a node, which sets how much each weighs.
  double most_devices = 8;

  static constexpr bool local = true;

  [[nodiscard]] double score(const NodeState& node, const Workload& workload, std::span<const Pick> picks) const {
    detail::FreeShares shares = detail::free_shares(node);
    detail::take_shares(shares, node, picks);
    double left = 0;
    for (const int share : shares) left += share;
    const auto cpu = static_cast<double>(node.host_free().cpu - workload.host.cpu);
    const double cpu_part = cpu / largest_cpu;
    const double device_part = left / (most_devices * detail::whole_share);
    return std::floor(100 * (1 - ((cpu_part + device_part) / 2)));
  }

  static void rank(const NodeState& node, const Workload& /*workload*/, std::span<const Pick> candidates,
                   std::span<double> ranks) noexcept {
    for (std::size_t at = 0; at < candidates.size(); ++at)
      ranks[at] = -detail::free_share(node.devices()[candidates[at].position]);
  }
};
static_assert(Strategy<BestFit>);

}  // namespace gpualloc::strategy
