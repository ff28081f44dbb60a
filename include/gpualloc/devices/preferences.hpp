#pragma once

#include <cstdint>
#include <gpualloc/core/error.hpp>
#include <string_view>

namespace gpualloc {

/// How much each kind of use counts in a device's score.
struct Weights {
  std::int64_t slot = 1;
  std::int64_t core = 1;
  std::int64_t memory = 1;

  /// Reads `slot=1,core=1,memory=3`. @throws Error, naming `field`.
  static Weights parse(std::string_view text, const Field& field = {}) {
    Weights weights{-1, -1, -1};
    const auto items = detail::split(text, ',');
    for (const std::string_view item : items) {
      const auto sides = detail::split(item, '=');
      const std::string_view name = detail::trim(sides.front());
      std::string_view number = detail::trim(sides.back());
      if (number.starts_with('+')) number.remove_prefix(1);
      const std::int64_t weight = sides.size() == 2 ? detail::to_integer<std::int64_t>(number).value_or(-1) : -1;
      if (name == "slot") weights.slot = weight;
      if (name == "core") weights.core = weight;
      if (name == "memory") weights.memory = weight;
    }
    if (items.size() != 3 || !weights.valid()) {
      throw Error(field, detail::quote(text) + " is not slot=N,core=N,memory=N with whole numbers from 0, not all 0");
    }
    return weights;
  }

  [[nodiscard]] constexpr bool valid() const noexcept {
    return slot >= 0 && core >= 0 && memory >= 0 && (slot > 0 || core > 0 || memory > 0);
  }

  friend constexpr bool operator==(const Weights&, const Weights&) = default;
};

/// In which order a node's devices are offered. The default is HAMi's `spread`.
struct DevicePolicy {
  enum class Load : std::uint8_t { ignored, low_score, high_score, few_slots };
  enum class Numa : std::uint8_t { ignored, high_first, low_first, high_on_ties };

  Load load = Load::low_score;
  Numa numa = Numa::high_on_ties;
  bool high_index = false;      ///< Break the last ties by index, highest first.
  bool mutex = false;           ///< Only idle devices.
  bool topology_aware = false;  ///< Choose by link quality, for vendors that report it.
  bool numa_bind = false;       ///< Keep a container's devices on one NUMA node, for vendors that enforce it.

  /// Reads a name or a chain, as in `hami.io/gpu-scheduler-policy`. Like HAMi, it takes an unknown name for `spread`.
  static DevicePolicy parse(std::string_view text, bool bind_numa = false) {
    DevicePolicy policy{.numa_bind = bind_numa};
    Load chained = Load::ignored;
    Numa chained_numa = Numa::ignored;
    for (const std::string_view item : detail::split(text, ',')) {
      const std::string_view name = detail::trim(item);
      policy.mutex = policy.mutex || name == "mutex";
      policy.topology_aware = policy.topology_aware || name == "topology-aware";
      if (name == "numa" && chained_numa == Numa::ignored) {
        chained_numa = chained == Load::ignored ? Numa::high_first : Numa::high_on_ties;
      }
      if (chained == Load::ignored && name == "binpack") chained = Load::high_score;
      if (chained == Load::ignored && name == "spread") chained = Load::low_score;
    }
    if (text == "mutex") {
      policy.load = Load::few_slots;
      return policy;
    }
    if (text == "binpack") policy.load = Load::high_score;
    if (text == "numa" || detail::contains(text, ",")) {
      if (chained != Load::ignored || chained_numa != Numa::ignored) policy.load = chained;
      policy.numa = chained_numa;
      policy.high_index = true;
    }
    if (bind_numa) policy.numa = text == "binpack" ? Numa::low_first : Numa::high_first;
    return policy;
  }

  friend constexpr bool operator==(const DevicePolicy&, const DevicePolicy&) = default;
};

/// How one pod wants to be placed.
struct Preferences {
  bool spread_nodes = false;  ///< Take the node with the lowest score, not the highest.
  DevicePolicy devices{};
  Weights weights{};

  friend constexpr bool operator==(const Preferences&, const Preferences&) = default;
};

}  // namespace gpualloc
