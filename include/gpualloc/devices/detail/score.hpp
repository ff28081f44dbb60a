#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/devices/device.hpp>
#include <gpualloc/devices/preferences.hpp>

namespace gpualloc::detail {

/// Rounds a product to float32 before it is added to anything. Ties between scores are decided by exact equality, so
/// the compiler must not fuse a multiply with an add, whatever the user's flags.
inline float rounded(float value) noexcept {
  GPUALLOC_OPAQUE(value);
  return value;
}

/// HAMi's score of a device or a node, bit for bit.
inline float load_score(const Amounts& used, const Amounts& total, const Weights& weights = {}) noexcept {
  if (total.slots == 0 || total.cores == 0 || total.memory == 0) return 0;
  const auto term = [](std::int64_t weight, std::int64_t part, std::int64_t whole) {
    return rounded(static_cast<float>(weight) * (static_cast<float>(part) / static_cast<float>(whole)));
  };
  const float slots = term(weights.slot, used.slots, total.slots);
  const float cores = term(weights.core, used.cores, total.cores);
  const float memory = term(weights.memory, used.memory, total.memory);
  return rounded(10.0F * ((slots + cores) + memory));
}

}  // namespace gpualloc::detail
