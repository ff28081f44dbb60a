#pragma once

#include <cstdint>
#include <gpualloc/devices/device.hpp>
#include <limits>
#include <optional>

namespace gpualloc {

/// How much of one vendor's memory and cores a namespace may hold, over all devices. 0 is a real limit.
struct Quota {
  std::optional<std::int64_t> memory{};
  std::optional<std::int64_t> cores{};

  friend constexpr bool operator==(const Quota&, const Quota&) = default;
};

namespace detail {

/// What is left of a quota. It is negative if the quota is already exceeded, and then nothing passes.
struct Headroom {
  static constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();
  std::int64_t memory = unlimited;
  std::int64_t cores = unlimited;

  static constexpr Headroom of(const Quota& quota, const Amounts& used) noexcept {
    return {quota.memory ? *quota.memory - used.memory : unlimited,
            quota.cores ? *quota.cores - used.cores : unlimited};
  }
  [[nodiscard]] constexpr bool limited() const noexcept { return memory != unlimited || cores != unlimited; }
  [[nodiscard]] constexpr bool allows(const Amounts& more) const noexcept {
    return more.memory <= memory && more.cores <= cores;
  }
};

}  // namespace detail
}  // namespace gpualloc
