#pragma once

#include <algorithm>
#include <gpualloc/cluster/report.hpp>
#include <gpualloc/placement/fleet.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// How far a node's devices are from serving a pod. A device counts the share of it that is lacking, and one that is
/// out of service as more than any use. For a pod of several requests it measures the first that fails.
/// All its arguments must outlive it.
class DeviceGaps {
 public:
  DeviceGaps(const Fleet& fleet, const Workload& workload, const Owner& self, const std::vector<Owner>& gone)
      : fleet_(&fleet), workload_(&workload), self_(&self), gone_(&gone) {}

  static constexpr double out_of_service = most_devices + 1;

  static double part(std::int64_t amount, std::int64_t whole) noexcept {
    return amount <= 0 || whole <= 0 ? 0 : static_cast<double>(amount) / static_cast<double>(whole);
  }

  [[nodiscard]] double distance(const NodeState& node, std::span<const Miss> misses) const {
    double sum = 0;
    for (const Gap& one : gaps(node, misses)) sum += one.size;
    return sum;
  }

  void add_obstacles(const NodeState& node, std::span<const Miss> misses, std::vector<Obstacle>& obstacles) const {
    const std::vector<DeviceHolding> here = fleet_->holdings(node.name());
    bool quota_named = false;
    for (const Gap& one : gaps(node, misses)) {
      const Device* device = device_of(*one.miss, node.spec());
      const bool quota = one.miss->misfit == Misfit::quota;
      if (quota && std::exchange(quota_named, true)) continue;
      const Ruling ruling = ruling_of(*one.miss, quota ? nullptr : device);
      const std::string_view vendor = device == nullptr ? std::string_view() : device->vendor;
      obstacles.push_back(quota ? obstacle(ruling, fleet_->holdings(), vendor) : obstacle(ruling, here, vendor));
    }
  }

 private:
  struct Gap {
    double size;
    const Miss* miss;
  };

  [[nodiscard]] const Ask& ask_of(const DeviceState& device) const {
    return *std::ranges::find(workload_->asks(), device.device->vendor,
                              [](const Ask& ask) { return ask.policy.word(); });
  }

  /// Empty for a device that could never serve, or that only the pod's own earlier containers fill.
  [[nodiscard]] std::optional<double> gap(const Miss& miss, const DeviceState& device) const {
    if (miss.misfit == Misfit::model || miss.misfit == Misfit::id) return std::nullopt;
    if (miss.misfit == Misfit::memory && miss.wanted > device.total.memory) return std::nullopt;
    if (!device.healthy || device.cordoned) return out_of_service;
    if (device.idle() && miss.misfit != Misfit::quota) return std::nullopt;
    const auto lacking = [&](std::int64_t memory, std::int64_t cores) {
      return std::max({part(memory - device.free().memory, device.total.memory),
                       part(cores - device.free().cores, device.total.cores),
                       part(1 - device.free().slots, device.total.slots)});
    };
    const Ask& ask = ask_of(device);
    const Share share = ask.policy.share(ask.request, device);
    switch (miss.misfit) {
      case Misfit::memory: return lacking(miss.wanted, share.cores);
      case Misfit::cores: return lacking(share.memory, miss.wanted);
      case Misfit::cores_spent: return lacking(share.memory, 1);
      case Misfit::slots:
      case Misfit::quota: return lacking(share.memory, share.cores);
      default:
        return std::max(lacking(device.total.memory, device.total.cores), part(device.used.slots, device.total.slots));
    }
  }

  /// The fewest and nearest of the rejected devices that would make up the count; else the objections to them all.
  [[nodiscard]] std::vector<Gap> gaps(const NodeState& node, std::span<const Miss> misses) const {
    const std::span<const DeviceState> devices = node.devices();
    std::vector<Gap> of_devices;
    std::vector<Gap> of_node;
    std::optional<std::int64_t> short_by;
    for (const Miss& miss : misses) {
      if (miss.misfit == Misfit::too_few_eligible) short_by = miss.wanted - miss.free;
      if (miss.position < 0) {
        const bool lost = miss.misfit == Misfit::unregistered || miss.misfit == Misfit::too_few_devices;
        of_node.push_back({lost ? out_of_service : static_cast<double>(std::max<std::int64_t>(miss.wanted, 1)), &miss});
      } else if (const auto size = gap(miss, devices[static_cast<std::size_t>(miss.position)])) {
        of_devices.push_back({*size, &miss});
      }
    }
    if (of_devices.empty()) return of_node;
    std::ranges::sort(of_devices, {}, [](const Gap& one) { return std::pair(one.size, one.miss->position); });
    const DeviceState& nearest = devices[static_cast<std::size_t>(of_devices.front().miss->position)];
    const std::int64_t needed = short_by.value_or(ask_of(nearest).request.count);
    of_devices.resize(static_cast<std::size_t>(std::clamp<std::int64_t>(needed, 1, std::ssize(of_devices))));
    return of_devices;
  }

  /// How much of what an objection is about one holding has; empty if it has no part in it.
  static std::optional<std::int64_t> stake(const Ruling& ruling, const Allocation& held, std::string_view vendor) {
    std::optional<std::int64_t> sum;
    if (std::ranges::count(held.unreadable, vendor) > 0) sum = 0;
    for (const Grant& grant : held.grants) {
      const bool whole = ruling.device.empty() || ruling.reason == Misfit::quota;
      if ((!vendor.empty() && grant.vendor != vendor) || (!whole && grant.device != ruling.device)) continue;
      sum = sum.value_or(0) + (ruling.reason == Misfit::cores ? grant.share.cores : grant.share.memory);
    }
    return sum;
  }

  [[nodiscard]] Obstacle obstacle(const Ruling& ruling, const std::vector<DeviceHolding>& holdings,
                                  std::string_view vendor) const {
    std::vector<std::pair<std::int64_t, Owner>> stakes;
    for (const DeviceHolding& held : holdings) {
      if (ruling.reason == Misfit::quota && held.owner.ns() != self_->ns()) continue;
      if (std::ranges::any_of(*gone_, [&](const Owner& pod) { return pod.is(held.owner); })) continue;
      if (const auto amount = stake(ruling, held.allocation, vendor)) stakes.emplace_back(-*amount, held.owner);
    }
    std::ranges::sort(stakes);
    Obstacle found{ruling};
    for (auto& [amount, owner] : stakes) found.holders.push_back(std::move(owner));
    return found;
  }

  const Fleet* fleet_;
  const Workload* workload_;
  const Owner* self_;
  const std::vector<Owner>* gone_;  // The pod itself is among them.
};

}  // namespace gpualloc::detail
