#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/room/model.hpp>
#include <vector>

namespace gpualloc::detail::room {

/// What is free on each card before any move, packed so that a pod need not look at every node.
class Holes {
 public:
  /// Without `with_idle`, `scarcity` counts no idle card.
  Holes(const ClusterState& state, bool with_idle) : counts_((side + 1) * (side + 1)) {
    Rank rank = 0;
    for (const NodeState* node : state.fleet.nodes()) {
      for (const DeviceState& device : node->devices()) {
        const Amounts free = device.free();
        if (!device.healthy || device.cordoned || free.slots < 1) continue;
        holes_.push_back({free.memory, free.cores, rank, with_idle || device.used.slots > 0});
        most_ = {0, std::max(most_.memory, device.total.memory), std::max(most_.cores, device.total.cores)};
      }
      ++rank;
    }
    for (const Hole& hole : holes_) counts_[cell(hole.memory, hole.cores)] += hole.counted ? 1 : 0;
    for (std::size_t at = side * (side + 1); at-- > 0;) {
      if (at % (side + 1) != side) counts_[at] += counts_[at + 1] + counts_[at + side + 1] - counts_[at + side + 2];
    }
  }

  [[nodiscard]] std::int64_t size() const noexcept { return std::ssize(holes_); }

  /// Marks the ranks of the nodes with a card that has so much free.
  void mark(std::int64_t memory, std::int64_t cores, std::vector<std::uint8_t>& ranks) const {
    for (const Hole& hole : holes_) {
      if (std::min(hole.memory - memory, hole.cores - cores) >= 0) ranks[hole.rank] = 1;
    }
  }

  /// Roughly how hard a bound pod is to place again: for each of its cards, from 0 to 1 if no other has room.
  [[nodiscard]] double scarcity(const Pod& pod) const {
    double sum = 0;
    for (const Charge& one : pod.home.booking->charges)
      sum += 1.0 / (1 + counts_[cell(one.amounts.memory, std::max<std::int64_t>(one.amounts.cores, 1))]);
    return sum;
  }

 private:
  static constexpr std::size_t side = 128;

  struct Hole {
    std::int64_t memory;
    std::int64_t cores;
    Rank rank;
    bool counted;
  };

  [[nodiscard]] std::size_t cell(std::int64_t memory, std::int64_t cores) const noexcept {
    const auto step = [](std::int64_t amount, std::int64_t most) {
      return static_cast<std::size_t>(std::clamp<std::int64_t>(amount, 0, most)) * (side - 1) /
             static_cast<std::size_t>(most);
    };
    return (step(memory, most_.memory) * (side + 1)) + step(cores, most_.cores);
  }

  std::vector<Hole> holes_;
  std::vector<std::int32_t> counts_;  // By memory and cores: the holes with at least so much. The edge stays 0.
  Amounts most_{0, 1, 1};
};

}  // namespace gpualloc::detail::room
