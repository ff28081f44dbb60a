#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <gpualloc/core/config.hpp>
#include <gpualloc/devices/matcher.hpp>
#include <span>

namespace gpualloc::detail {

/// Sixteen small numbers that sum up what one vendor's devices on a node have free, or what a request needs.
/// A node can fit a request only if it has at least as much in every lane; a block of nodes keeps their maxima.
/// A device is *usable* if it is healthy and has a free slot. An amount is scaled down and stored plus one.
struct alignas(16) Lanes {
  enum Lane : std::uint8_t {
    memory = 0,     // Twelve lanes: the most free memory on a usable device with at least step i of its cores free.
    cores = 12,     // The most free cores on a usable device.
    second_memory,  // The second most free memory.
    idle,           // How many healthy devices are not in use.
    usable,         // How many are usable.
  };
  std::array<std::int16_t, 16> at{};

  [[nodiscard]] bool covers(const Lanes& need) const noexcept {
    const auto lacking = (half(0) < need.half(0)) | (half(8) < need.half(8));
    const auto short_of = std::bit_cast<std::array<std::uint64_t, 2>>(lacking);
    return (short_of[0] | short_of[1]) == 0;
  }

  void raise_to(const Lanes& other) noexcept {
    for (std::size_t lane = 0; lane < at.size(); lane += 8) {
      const Half most = half(lane) > other.half(lane) ? half(lane) : other.half(lane);
      std::memcpy(&at[lane], &most, sizeof most);
    }
  }

 private:
  using Half = std::int16_t GPUALLOC_VECTOR(16);

  [[nodiscard]] Half half(std::size_t lane) const noexcept {
    Half eight;
    std::memcpy(&eight, &at[lane], sizeof eight);
    return eight;
  }
};

/// Maps the amounts of one class of node into lanes. Every map only rises, and what is free and what is needed go
/// through the same one, so rounding can let a node through in vain but never hides one that fits.
class LaneScale {
 public:
  explicit LaneScale(std::span<const DeviceState> kinds) noexcept {
    Amounts most;
    for (const DeviceState& kind : kinds) {
      most.memory = std::max(most.memory, kind.total.memory);
      most.cores = std::max(most.cores, kind.total.cores);
    }
    while ((most.memory >> memory_shift_) > top) ++memory_shift_;
    while ((most.cores >> cores_shift_) > top) ++cores_shift_;
    const std::int64_t whole = std::max<std::int64_t>(most.cores >> cores_shift_, 1);
    per_core_ = ((100 << 16) + whole - 1) / whole;
  }

  [[nodiscard]] Lanes free(std::span<const DeviceState> devices) const noexcept {
    std::array<std::int16_t, Lanes::cores> by_step{};
    int most_cores = 0;
    int first = 0;
    int second = 0;
    int idle = 0;
    int usable = 0;
    for (const DeviceState& device : devices) {
      const Amounts left = device.free();
      const int open = static_cast<int>(device.healthy) & static_cast<int>(!device.cordoned);
      const int takes = open & static_cast<int>(left.slots > 0);
      const int memory = memory_lane(left.memory) * takes;
      const int cores = cores_lane(left.cores);
      std::int16_t& best = by_step[step(cores)];
      best = std::max(best, static_cast<std::int16_t>(memory));
      most_cores = std::max(most_cores, cores * takes);
      second = std::max(second, std::min(first, memory));
      first = std::max(first, memory);
      idle += open & static_cast<int>(device.idle());
      usable += takes;
    }
    Lanes lanes;
    std::int16_t best = 0;
    for (std::size_t lane = by_step.size(); lane-- > 0;) {
      best = std::max(best, by_step[lane]);
      lanes.at[lane] = best;
    }
    lanes.at[Lanes::cores] = static_cast<std::int16_t>(most_cores);
    lanes.at[Lanes::second_memory] = static_cast<std::int16_t>(second);
    lanes.at[Lanes::idle] = static_cast<std::int16_t>(idle);
    lanes.at[Lanes::usable] = static_cast<std::int16_t>(usable);
    return lanes;
  }

  [[nodiscard]] Lanes needed(const Need& need) const noexcept {
    const auto count = [](std::int64_t devices) { return static_cast<std::int16_t>(std::min(devices, top)); };
    Lanes lanes;
    lanes.at[Lanes::idle] = count(need.idle);
    if (need.usable == 0) return lanes;
    const std::int16_t memory = memory_lane(need.memory);
    lanes.at[Lanes::usable] = count(need.usable);
    lanes.at[Lanes::cores] = cores_lane(need.cores);
    lanes.at[step(lanes.at[Lanes::cores])] = memory;
    if (need.usable > 1) lanes.at[Lanes::second_memory] = memory;
    return lanes;
  }

 private:
  static constexpr std::int64_t top = 32'000;

  /// The step of each percentage of free cores. Steps are finer near 0, where the devices of well-packed nodes crowd.
  static constexpr std::array<std::uint8_t, 101> steps = [] {
    std::array<std::uint8_t, 101> table{};
    for (const std::size_t from : {1U, 3U, 6U, 10U, 15U, 21U, 29U, 39U, 51U, 65U, 81U}) {
      for (std::size_t percent = from; percent < table.size(); ++percent) ++table[percent];
    }
    return table;
  }();

  static std::int16_t scaled(std::int64_t amount, int shift) noexcept {
    const std::int64_t shifted = std::max<std::int64_t>(amount, 0) >> shift;
    return static_cast<std::int16_t>(std::min(shifted, top + 1) + 1);
  }
  [[nodiscard]] std::int16_t memory_lane(std::int64_t amount) const noexcept { return scaled(amount, memory_shift_); }
  [[nodiscard]] std::int16_t cores_lane(std::int64_t amount) const noexcept { return scaled(amount, cores_shift_); }
  [[nodiscard]] std::size_t step(int cores) const noexcept {
    const std::int64_t percent = ((cores - 1) * per_core_) >> 16;
    return steps[static_cast<std::size_t>(std::min<std::int64_t>(percent, 100))];
  }

  int memory_shift_ = 0;
  int cores_shift_ = 0;
  std::int64_t per_core_ = 0;  // Percent for each scaled core, times 2^16.
};

}  // namespace gpualloc::detail
