#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <gpualloc/core/error.hpp>
#include <gpualloc/devices/detail/charges.hpp>
#include <gpualloc/devices/detail/score.hpp>
#include <gpualloc/devices/grant.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace gpualloc {

/// A node as it is listed: its devices in register order, and its own CPU and memory.
struct NodeSpec {
  std::string name{};
  std::vector<Device> devices{};
  HostAmounts host{};

  friend bool operator==(const NodeSpec&, const NodeSpec&) = default;
};

namespace detail {

/// The devices of one vendor that are not withdrawn: positions [first, last) of a node.
struct Bank {
  std::string vendor;
  std::uint16_t first = 0;
  std::uint16_t last = 0;
};

inline constexpr std::size_t most_grants = 4096;

inline void require_amount(std::int64_t amount, const Field& field) {
  if (amount < 0 || amount > largest_amount) throw Error(field, concat(amount, " is not from 0 to 2^48"));
}

struct NodeAccess;

}  // namespace detail

/// A node's devices and what is in use on them. A `Fleet` keeps one for each node; alone, it serves `fit`.
class NodeState {
 public:
  /// @throws Error if it has more than 1,024 devices, an id is empty or repeated, or an amount is not from 0 to 2^48.
  explicit NodeState(NodeSpec spec) : spec_(std::make_shared<const NodeSpec>(arranged(std::move(spec)))) {
    const std::vector<Device>& all = spec_->devices;
    devices_.reserve(all.size());
    for (const Device& device : all) {
      const auto position = static_cast<std::uint16_t>(devices_.size());
      devices_.push_back({.total = {device.slots, device.memory, device.cores},
                          .device = &device,
                          .keys = {.numa_rank = rank(all, device, &Device::numa),
                                   .index_rank = rank(all, device, &Device::index),
                                   .model_is_word = device.model == device.vendor},
                          .healthy = device.healthy,
                          .cordoned = device.cordoned,
                          .partitioned = device.partitioned});
      if (device.withdrawn) continue;
      if (banks_.empty() || banks_.back().vendor != device.vendor) banks_.push_back({device.vendor, position});
      live_ = banks_.back().last = static_cast<std::uint16_t>(position + 1);
      total_ += devices_.back().total;
    }
    host_ = host_free_ = spec_->host;
  }

  [[nodiscard]] const std::string& name() const noexcept { return spec_->name; }

  /// The node as it was described, with its devices by position and the withdrawn ones last.
  [[nodiscard]] const NodeSpec& spec() const noexcept { return *spec_; }

  /// Every device that is not withdrawn, by vendor and then in register order. A *position* counts in this list.
  [[nodiscard]] std::span<const DeviceState> devices() const noexcept { return {devices_.data(), live_}; }
  [[nodiscard]] std::span<const DeviceState> withdrawn() const noexcept { return std::span(devices_).subspan(live_); }

  /// Null if the node does not list it.
  [[nodiscard]] const DeviceState* find(std::string_view vendor, std::string_view id) const noexcept {
    for (const DeviceState& state : devices_) {
      if (state.device->id == id && state.device->vendor == vendor) return &state;
    }
    return nullptr;
  }

  [[nodiscard]] const HostAmounts& host() const noexcept { return host_; }
  [[nodiscard]] const HostAmounts& host_free() const noexcept { return host_free_; }

  /// Sums over `devices()`.
  [[nodiscard]] const Amounts& total() const noexcept { return total_; }
  [[nodiscard]] const Amounts& used() const noexcept { return used_; }

  /// HAMi's node score, from 0 (idle) to 30 (full).
  [[nodiscard]] float score() const noexcept { return detail::load_score(used_, total_); }

  /// Counts what one owner holds. A grant on a device that the node does not list charges nothing.
  void add(const Allocation& allocation) {
    detail::Charges charges = detail::charges_of(allocation.grants);
    locate(allocation, charges);
    charge(allocation, charges);
  }

 private:
  friend detail::NodeAccess;

  static NodeSpec arranged(NodeSpec spec) {
    const std::string label = "node " + spec.name;
    if (spec.devices.size() > most_devices) {
      throw Error({label, "devices"},
                  detail::concat(spec.devices.size(), " are more than the limit of ", most_devices));
    }
    detail::require_amount(spec.host.cpu, {label, "cpu"});
    detail::require_amount(spec.host.memory, {label, "memory"});
    std::vector<std::pair<std::string_view, std::string_view>> ids;
    ids.reserve(spec.devices.size());
    for (const Device& device : spec.devices) {
      if (device.id.empty()) throw Error({label, "device id"}, "\"\" is not an id");
      if (device.vendor.empty()) throw Error({label, "device vendor"}, detail::quote(device.id) + " names no vendor");
      detail::require_amount(device.slots, {label, "device slots"});
      detail::require_amount(device.memory, {label, "device memory"});
      detail::require_amount(device.cores, {label, "device cores"});
      ids.emplace_back(device.vendor, device.id);
    }
    std::sort(ids.begin(), ids.end());
    if (const auto twice = std::adjacent_find(ids.begin(), ids.end()); twice != ids.end()) {
      throw Error({label, "device id"}, detail::quote(twice->second) + " is listed twice");
    }
    const auto before = [](const Device& a, const Device& b) {
      return std::tie(a.withdrawn, a.vendor) < std::tie(b.withdrawn, b.vendor);
    };
    if (!std::is_sorted(spec.devices.begin(), spec.devices.end(), before)) {
      std::stable_sort(spec.devices.begin(), spec.devices.end(), before);
    }
    return spec;
  }

  static std::uint16_t rank(const std::vector<Device>& all, const Device& device, std::int32_t Device::* number) {
    const auto is_lower = [&](const Device& other) { return other.*number < device.*number; };
    return static_cast<std::uint16_t>(std::count_if(all.begin(), all.end(), is_lower));
  }

  void locate(const Allocation& allocation, detail::Charges& charges) const noexcept {
    for (detail::Charge& one : charges) {
      const Grant& grant = allocation.grants[one.grant];
      const DeviceState* state = find(grant.vendor, grant.device);
      one.position = static_cast<std::int16_t>(state == nullptr ? -1 : state - devices_.data());
    }
  }

  /// Returns whether `refund` can undo it. Otherwise the node must be cleared and charged again.
  bool charge(const Allocation& allocation, const detail::Charges& charges) noexcept {
    host_free_ = {host_free_.cpu - allocation.host.cpu, host_free_.memory - allocation.host.memory};
    bool additive = allocation.unreadable.empty();
    for (const std::string& vendor : allocation.unreadable) distrust(vendor, false);
    for (const detail::Charge& one : charges) {
      additive = additive && one.parts == 0 && !one.partition;
      if (one.position < 0) {
        if (one.partition) distrust(allocation.grants[one.grant].vendor, true);
        continue;
      }
      DeviceState& device = devices_[static_cast<std::size_t>(one.position)];
      detail::occupy(device, one.amounts, one.parts, one.marks);
      if (one.position < live_) used_ += one.amounts;
      if (device.partitioned != one.partition) {  // Nobody knows which parts are in use.
        device.healthy = false;
        additive = false;
      }
    }
    return additive;
  }

  void refund(const Allocation& allocation, const detail::Charges& charges) noexcept {
    host_free_ = {host_free_.cpu + allocation.host.cpu, host_free_.memory + allocation.host.memory};
    for (const detail::Charge& one : charges) {
      if (one.position < 0) continue;
      DeviceState& device = devices_[static_cast<std::size_t>(one.position)];
      device.used -= one.amounts;
      for (std::size_t mark = 0; (one.marks >> mark) != 0; ++mark) {
        if (((one.marks >> mark) & 1U) != 0) --device.marks[mark];
      }
      if (one.position < live_) used_ -= one.amounts;
    }
  }

  void clear() noexcept {
    host_free_ = host_;
    used_ = {};
    for (DeviceState& state : devices_) {
      state.used = {};
      state.parts = 0;
      state.marks = {};
      state.healthy = state.device->healthy;
    }
  }

  void distrust(std::string_view vendor, bool only_partitioned) noexcept {
    for (DeviceState& state : devices_) {
      if (state.device->vendor == vendor && (state.partitioned || !only_partitioned)) state.healthy = false;
    }
  }

  std::vector<DeviceState> devices_;
  std::shared_ptr<const NodeSpec> spec_;  // Shared with copies, and with explanations that outlive a change.
  std::uint16_t live_ = 0;
  Amounts total_;
  Amounts used_;
  HostAmounts host_;
  HostAmounts host_free_;
  boost::container::small_vector<detail::Bank, 1> banks_;
};

namespace detail {

/// The bookkeeping of a `NodeState`, which only the matcher and `Fleet` do.
struct NodeAccess {
  static const std::shared_ptr<const NodeSpec>& spec(const NodeState& node) noexcept { return node.spec_; }
  static std::span<const Bank> banks(const NodeState& node) noexcept {
    return {node.banks_.data(), node.banks_.size()};
  }
  static std::span<DeviceState> states(NodeState& node) noexcept { return node.devices_; }
  static void locate(const NodeState& node, const Allocation& held, Charges& charges) { node.locate(held, charges); }
  static bool charge(NodeState& node, const Allocation& held, const Charges& charges) {
    return node.charge(held, charges);
  }
  static void refund(NodeState& node, const Allocation& held, const Charges& charges) { node.refund(held, charges); }
  static void clear(NodeState& node) noexcept { node.clear(); }
};

inline std::span<const DeviceState> devices_in(const NodeState& node, const Bank& bank) noexcept {
  return node.devices().subspan(bank.first, std::size_t{bank.last} - bank.first);
}

}  // namespace detail
}  // namespace gpualloc
