#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

/// The yardstick for placement: one branch-free pass over the free memory, cores and slots of 40,000 devices, which
/// returns the least memory that would be left on one that fits.
inline void bare_pass(benchmark::State& state) {
  constexpr std::size_t devices = 40'000;
  std::mt19937 random(1);
  const auto column = [&](unsigned limit) {
    std::vector<std::int32_t> values(devices);
    for (std::int32_t& value : values) value = static_cast<std::int32_t>(random() % limit);
    return values;
  };
  const std::vector<std::int32_t> memory = column(81'920);
  const std::vector<std::int32_t> cores = column(101);
  const std::vector<std::int32_t> slots = column(10);
  std::int32_t wanted_memory = 0;
  std::int32_t wanted_cores = 0;
  std::int32_t least = 0;
  for ([[maybe_unused]] auto step : state) {
    wanted_memory = (wanted_memory + 4099) % 40'000;
    wanted_cores = (wanted_cores + 7) % 100;
    std::int32_t best = INT32_MAX;
    for (std::size_t at = 0; at < devices; ++at) {
      const std::int32_t left = memory[at] - wanted_memory;
      const std::int32_t short_of = (left | (cores[at] - wanted_cores) | (slots[at] - 1)) >> 31;
      best = std::min(best, (left | short_of) & INT32_MAX);
    }
    least = best;
    benchmark::DoNotOptimize(least);
  }
  std::int32_t expected = INT32_MAX;
  for (std::size_t at = 0; at < devices; ++at) {
    if (memory[at] >= wanted_memory && cores[at] >= wanted_cores && slots[at] > 0)
      expected = std::min(expected, memory[at] - wanted_memory);
  }
  if (least != expected) state.SkipWithError("the bare pass found the wrong device");
}
