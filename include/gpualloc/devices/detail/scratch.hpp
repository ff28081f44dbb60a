#pragma once

#include <array>
#include <cstdint>
#include <gpualloc/devices/detail/buffer.hpp>
#include <gpualloc/devices/detail/linked_set.hpp>
#include <gpualloc/devices/grant.hpp>
#include <gpualloc/devices/misfit.hpp>
#include <gpualloc/devices/preferences.hpp>
#include <gpualloc/devices/quota.hpp>
#include <gpualloc/devices/request.hpp>
#include <span>
#include <vector>

namespace gpualloc::detail {

/// A reason against a device, or against the node.
struct Miss {
  static constexpr std::int16_t node = -1;
  static constexpr std::int16_t untallied = -1;
  std::int64_t wanted = 0;
  std::int64_t free = 0;
  std::int16_t position = node;
  std::int16_t count = 1;  // What it adds to HAMi's tally of reasons.
  Misfit misfit{};
};

/// What a search remembers of one request from node to node.
struct AskMemory {
  Headroom headroom{};
  /// By `DeviceKeys::model_key`, modulo its size: twice the key that was last matched, plus 1 if it was admitted.
  std::array<std::uint32_t, 32> models{};
};

/// Lets a strategy order the devices in place of the pod's device policy.
struct Ranker {
  void (*rank)(const void* context, std::span<const Pick> candidates, std::span<double> ranks) = nullptr;
  const void* context = nullptr;
};

/// The working memory of judging one node. It is kept from node to node, so that judging allocates nothing.
struct Scratch {
  std::span<const DeviceState> before;   // The node without this pod.
  std::span<const DeviceState> devices;  // As the current container sees it.
  std::vector<DeviceState> changed;
  std::vector<Position> order;  // Within each bank, preferred first.
  std::vector<std::uint64_t> keys;
  Buffer<Pick> candidates;
  std::vector<double> ranks;
  Buffer<Pick> picks;
  Buffer<Miss> misses;      // Of the last request.
  std::vector<PodUse> use;  // By position; only under a quota.
  std::vector<AskMemory> asks;
  std::int64_t out_of = 0;  // The denominator of the reasons.
  Ranker ranker;
  LinkedSets linked_sets;
};

/// One request of a workload, as the matcher is given it.
struct Job {
  const Request* request;
  const Preferences* preferences;
  Position first;  // The vendor's devices are [first, last).
  Position last;
  std::uint16_t container;
  std::uint16_t ask;
  Role role;
  bool followed = false;  // Whether a later container starts from the order that this one leaves.
};

}  // namespace gpualloc::detail
