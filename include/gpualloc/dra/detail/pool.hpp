#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/dra/detail/objects.hpp>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc::dra::detail {

/// A device of a pool: the position of its slice, and its own there.
struct Place {
  std::uint32_t slice = 0;
  std::uint32_t device = 0;
  friend auto operator<=>(const Place&, const Place&) = default;
};

/// What is taken of one pool.
struct Usage {
  struct OfSlice {
    DeviceSet whole{};
    DeviceSet shared{};
  };
  boost::container::small_vector<OfSlice, 1> slices{};
  std::vector<Amount> counters_left{};
  std::map<std::pair<Place, std::size_t>, Amount> drawn{};  // By device and the position of its capacity.

  [[nodiscard]] Amount capacity_left(Place place, const Device& device, std::size_t capacity) const {
    const auto at = drawn.find({place, capacity});
    return nanos_of(device.capacities[capacity].value) - (at == drawn.end() ? 0 : at->second);
  }
};

/// A result of a claim. Both outlive their place in a pool.
struct Hold {
  const Owner* claim;
  const Held* result;
};

using TaintRules = std::map<std::string, TaintRule, std::less<>>;

/// The slices of one driver and pool name, and the claims on them. `arrange` and `count` derive the rest.
struct Pool {
  /// A slice of the newest generation.
  struct Current {
    std::shared_ptr<const Slice> slice;
    std::shared_ptr<const Layout> layout;   // With the taints of the rules.
    std::vector<std::uint32_t> counters{};  // For each of the layout's, its position in the pool's.
  };

  /// The layout and the counter sets of each current slice.
  using Build = std::vector<std::shared_ptr<const void>>;

  Usage usage{};
  std::shared_ptr<const Build> build{};  // One for all pools that are built alike.
  std::string driver{};
  std::string name{};
  std::map<std::string, std::shared_ptr<const Slice>, std::less<>> slices{};  // Of every generation, by name.
  std::vector<Hold> holds{};

  std::vector<Current> current{};
  std::vector<const Counter*> counters{};  // Sorted by name.
  std::vector<Place> by_name{};
  std::string incomplete{};  // This and the next are empty, or say why.
  std::string invalid{};
  std::vector<std::pair<Place, Place>> namesakes{};  // They make it invalid for the nodes that see both.
  const Slice* unread = nullptr;

  /// After a change of slices or rules.
  GPUALLOC_DECL void arrange(const TaintRules& rules);
  /// After that, or a change of holds.
  GPUALLOC_DECL void count();
  [[nodiscard]] GPUALLOC_DECL Usage idle() const;
  /// Adds a result to this pool's usage or a copy of it.
  GPUALLOC_DECL void charge(const Held& result, Usage& charged) const;
  GPUALLOC_DECL void add_findings(std::vector<Finding>& findings) const;

  [[nodiscard]] GPUALLOC_DECL std::span<const Place> find(std::string_view device_name) const;
  /// The claims, as `namespace/name` and sorted, that hold a device, or consume a counter.
  [[nodiscard]] GPUALLOC_DECL std::vector<std::string> holders_of_device(std::string_view device_name) const;
  [[nodiscard]] GPUALLOC_DECL std::vector<std::string> holders_of_counter(std::size_t counter) const;

  [[nodiscard]] const Device& device(Place place) const { return current[place.slice].layout->devices[place.device]; }
  /// `pool gpu.nvidia.com/node-a`
  [[nodiscard]] std::string title() const { return printable(concat("pool ", driver, '/', name)); }
};

}  // namespace gpualloc::dra::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/pool.ipp>
#endif
