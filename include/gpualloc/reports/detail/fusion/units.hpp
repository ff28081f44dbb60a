#pragma once

#include <cstdint>
#include <gpualloc/core/detail/wide.hpp>
#include <gpualloc/devices/device.hpp>

namespace gpualloc::detail {

/// Bytes and thousandths of TFLOPS as `Cluster` shows any device's amounts: MiB, and a percentage of `all_tflops`.
/// Both are rounded up.
constexpr Amounts in_cluster_units(const Amounts& own, std::int64_t all_tflops) noexcept {
  const Int128 percent = all_tflops == 0 ? 0 : ((Int128{own.cores} * 100) + all_tflops - 1) / all_tflops;
  return {own.slots, (own.memory + (1 << 20) - 1) >> 20, static_cast<std::int64_t>(percent)};
}

}  // namespace gpualloc::detail
