#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <gpualloc/devices/matcher.hpp>
#include <span>

namespace gpualloc::detail {

/// Sixteen small numbers that sum up what one vendor's devices on a node have free, or what a request needs.
/// A node can fit a request only if it has at least as much in every lane; a block of nodes keeps their maxima.
/// A device is *usable* if it is healthy and has a free slot. An amount is scaled down and stored plus one.
struct alignas(16) Lanes {
  enum Lane : std::uint8_t {
    memory = 0,     // Eleven lanes: the most free memory on a usable device with at least i tenths of its cores free.
    cores = 11,     // The most free cores on a usable device.
    second_memory,  // The second most free memory.
    idle,           // How many healthy devices are not in use.
    usable,         // How many are usable.
    roomy,          // How many are usable with at least half their memory free.
  };
  std::array<std::int16_t, 16> at{};

  /// No lane is negative, so the top bit of each can catch the borrow of a subtraction, four lanes to a word.
  [[nodiscard]] bool covers(const Lanes& need) const noexcept {
    using Words = std::array<std::uint64_t, 4>;
    constexpr std::uint64_t tops = 0x8000'8000'8000'8000;
    const auto have = std::bit_cast<Words>(at);
    const auto want = std::bit_cast<Words>(need.at);
    std::uint64_t kept = tops;
    for (std::size_t word = 0; word < 4; ++word) kept &= (have[word] | tops) - want[word];
    return kept == tops;
  }

  void raise_to(const Lanes& other) noexcept {
#if defined(__clang__)
    for (std::size_t lane = 0; lane < at.size(); ++lane) at[lane] = std::max(at[lane], other.at[lane]);
#else
    // GCC unrolls the loop above before it can vectorise it.
    using Half = std::int16_t __attribute__((vector_size(16)));
    for (std::size_t lane = 0; lane < at.size(); lane += 8) {
      Half mine;
      Half theirs;
      __builtin_memcpy(&mine, &at[lane], sizeof mine);
      __builtin_memcpy(&theirs, &other.at[lane], sizeof theirs);
      mine = mine > theirs ? mine : theirs;
      __builtin_memcpy(&at[lane], &mine, sizeof mine);
    }
#endif
  }
};

/// Maps the amounts of one class of node into lanes. Every map only rises, and what is free and what is needed go
/// through the same one, so rounding can let a node through in vain but never hides one that fits.
class LaneScale {
 public:
  explicit LaneScale(std::span<const DeviceState> kinds) noexcept {
    Amounts most;
    for (const DeviceState& kind : kinds)
      most = {0, std::max(most.memory, kind.total.memory), std::max(most.cores, kind.total.cores)};
    while ((most.memory >> memory_shift_) > top) ++memory_shift_;
    while ((most.cores >> cores_shift_) > top) ++cores_shift_;
    const std::int64_t whole = std::max<std::int64_t>(most.cores >> cores_shift_, 1);
    per_core_ = ((10 << 16) + whole - 1) / whole;
    half_memory_ = memory_lane(most.memory / 2);
  }

  [[nodiscard]] Lanes free(std::span<const DeviceState> devices) const noexcept {
    std::array<std::int16_t, 11> by_tenth{};
    int most_cores = 0;
    int first = 0;
    int second = 0;
    int idle = 0;
    int usable = 0;
    int roomy = 0;
    for (const DeviceState& device : devices) {
      const Amounts left = device.free();
      const int open = static_cast<int>(device.healthy) & static_cast<int>(!device.cordoned);
      const int takes = open & static_cast<int>(left.slots > 0);
      const int memory = memory_lane(left.memory) * takes;
      const int cores = cores_lane(left.cores);
      std::int16_t& best = by_tenth[tenth(cores)];
      best = std::max(best, static_cast<std::int16_t>(memory));
      most_cores = std::max(most_cores, cores * takes);
      second = std::max(second, std::min(first, memory));
      first = std::max(first, memory);
      idle += open & static_cast<int>(device.idle());
      usable += takes;
      roomy += static_cast<int>(memory >= half_memory_);
    }
    Lanes lanes;
    std::int16_t best = 0;
    for (std::size_t lane = by_tenth.size(); lane-- > 0;) lanes.at[lane] = best = std::max(best, by_tenth[lane]);
    lanes.at[Lanes::cores] = static_cast<std::int16_t>(most_cores);
    lanes.at[Lanes::second_memory] = static_cast<std::int16_t>(second);
    lanes.at[Lanes::idle] = static_cast<std::int16_t>(idle);
    lanes.at[Lanes::usable] = static_cast<std::int16_t>(usable);
    lanes.at[Lanes::roomy] = static_cast<std::int16_t>(roomy);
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
    lanes.at[tenth(lanes.at[Lanes::cores])] = memory;
    if (need.usable > 1) lanes.at[Lanes::second_memory] = memory;
    if (memory >= half_memory_) lanes.at[Lanes::roomy] = count(need.usable);
    return lanes;
  }

 private:
  static constexpr std::int64_t top = 32'000;

  static std::int16_t scaled(std::int64_t amount, int shift) noexcept {
    return static_cast<std::int16_t>(std::min(std::max<std::int64_t>(amount, 0) >> shift, top + 1) + 1);
  }
  [[nodiscard]] std::int16_t memory_lane(std::int64_t amount) const noexcept { return scaled(amount, memory_shift_); }
  [[nodiscard]] std::int16_t cores_lane(std::int64_t amount) const noexcept { return scaled(amount, cores_shift_); }
  [[nodiscard]] std::size_t tenth(int cores) const noexcept {
    return static_cast<std::size_t>(std::min<std::int64_t>(((cores - 1) * per_core_) >> 16, 10));
  }

  int memory_shift_ = 0;
  int cores_shift_ = 0;
  std::int64_t per_core_ = 0;  // Tenths for each scaled core, times 2^16.
  std::int16_t half_memory_ = 0;
};

}  // namespace gpualloc::detail
