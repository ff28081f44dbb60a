#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <gpualloc/placement/detail/mix.hpp>
#include <gpualloc/placement/detail/shares.hpp>
#include <vector>

namespace gpualloc::detail {

/// What past arrivals say about the pods that one kind of device will see. Amounts are in thousandths of a device.
struct Outlook {
  /// A shape that wants several devices, which are taken to be whole.
  struct Large {
    std::size_t shape;  // Its position in the mix.
    std::int64_t count;
    HostAmounts host;
  };

  std::array<float, whole_share + 1> loss{};  // Of each free share: how much of it will, in the end, go unused.
  double cpu_per_share = 0;                   // What pods ask of the host for each unit of device share.
  double memory_per_share = 0;
  double wants_whole = 0;    // The part of the demand that is for whole devices,
  double wants_most = 0;     // for more than half of each,
  double wants_several = 0;  // and for more than one.
  std::vector<Large> large;  // By rising count.

  Outlook(const std::vector<Mix::Shape>& shapes, const DeviceState& like) {
    std::array<double, whole_share + 1> by_share{};
    double demand = 0;
    for (std::size_t at = 0; at < shapes.size(); ++at) {
      const auto& [host, ask, weight] = shapes[at];
      const int share = ask ? share_wanted(*ask, like) : unservable;
      if (share == unservable) continue;
      by_share[static_cast<std::size_t>(share)] += weight;
      const double asked = weight * share * static_cast<double>(ask->request.count);
      demand += asked;
      if (share == whole_share) wants_whole += asked;
      if (share > whole_share / 2) wants_most += asked;
      if (ask->request.count > 1) wants_several += asked;
      cpu_per_share += weight * static_cast<double>(host.cpu);
      memory_per_share += weight * static_cast<double>(host.memory);
      if (ask->request.count > 1) large.push_back({at, ask->request.count, host});
    }
    for (double* sum : {&wants_whole, &wants_most, &wants_several, &cpu_per_share, &memory_per_share})
      *sum /= std::max(demand, 1.0);
    std::stable_sort(large.begin(), large.end(), [](const Large& a, const Large& b) { return a.count < b.count; });
    expect_losses(by_share);
  }

 private:
  /// A leftover is lost if no pod small enough comes. If one does, it leaves a smaller leftover; and since the strategy
  /// chooses, the pods that leave little loss count for more.
  void expect_losses(const std::array<double, whole_share + 1>& by_share) {
    const double tries = 25;   // About how many pods get a chance at a leftover.
    const double choosy = 18;  // The loss at which a pod counts e times less.
    double total = 0;
    for (const double weight : by_share) total += weight;
    std::array<double, whole_share + 1> liking{1};
    std::vector<std::size_t> small_enough;
    double their_weight = 0;
    for (std::size_t left = 1; left < whole_share; ++left) {
      if (by_share[left] > 0) small_enough.push_back(left);
      their_weight += by_share[left];
      double sum = 0;
      double weights = 0;
      for (const std::size_t share : small_enough) {
        const double weight = by_share[share] * liking[left - share];
        sum += weight * static_cast<double>(loss[left - share]);
        weights += weight;
      }
      const double missed = weights > 0 ? std::exp(-tries * their_weight / total) : 1;
      const double if_missed = missed * static_cast<double>(left);
      const double if_taken = weights > 0 ? (1 - missed) * sum / weights : 0;
      const double lost = if_missed + if_taken;
      loss[left] = static_cast<float>(lost);
      liking[left] = std::exp(-lost / choosy);
    }
  }
};

/// The free devices of a node, as the adaptive strategy sums them up.
struct Room {
  double free = 0;
  double loss = 0;
  std::int64_t idle = 0;
  std::int64_t devices = 0;

  void add(const Outlook& outlook, int share, int times = 1) noexcept {
    devices += times;
    free += share * times;
    loss += static_cast<double>(outlook.loss[static_cast<std::size_t>(share)]) * times;
    idle += share == whole_share ? times : 0;
  }
  static Room of(const Outlook& outlook, const FreeShares& shares) noexcept {
    Room room;
    for (const int share : shares) room.add(outlook, share);
    return room;
  }

  [[nodiscard]] double usable() const noexcept { return free - loss; }
  [[nodiscard]] bool holds(const Outlook::Large& shape, const HostAmounts& host) const noexcept {
    return shape.count <= idle && shape.host.cpu <= host.cpu && shape.host.memory <= host.memory;
  }
};

}  // namespace gpualloc::detail
