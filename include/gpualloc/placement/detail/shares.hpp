#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/devices/workload.hpp>
#include <span>
#include <vector>

// The packing strategies see a device as one number: the thousandths of it that are free, by memory or by cores,
// whichever is scarcer. The matcher still decides what fits, by every amount.
namespace gpualloc::detail {

inline constexpr int whole_share = 1000;
inline constexpr int unservable = whole_share + 1;  // The share wanted of a device that cannot serve.

/// The thousandths of a device that would be free with `less` taken too.
inline int free_share(const DeviceState& device, const Amounts& less = {}) noexcept {
  const Amounts left = device.free() - less;
  if (!device.healthy || device.cordoned || left.slots <= 0) return 0;
  const auto part = [](std::int64_t free, std::int64_t total) {
    if (free >= total) return whole_share;
    return free <= 0 ? 0 : static_cast<int>(static_cast<double>(free * whole_share) / static_cast<double>(total));
  };
  return std::min(part(left.memory, device.total.memory), part(left.cores, device.total.cores));
}

/// The thousandths that a request takes of each device like this one, at least 1; or `unservable`.
inline int share_wanted(const Ask& ask, const DeviceState& like) {
  const Device& device = *like.device;
  if (ask.policy.word() != device.vendor || !ask.request.models.admits_model(device.model)) return unservable;
  const Share share = ask.policy.share(ask.request, {.total = like.total, .device = like.device});
  const auto part = [](std::int64_t wanted, std::int64_t total) -> std::int64_t {
    if (total <= 0) return 0;
    const std::int64_t rounded_up = ((wanted * whole_share) + total - 1) / total;
    return std::min<std::int64_t>(rounded_up, unservable);
  };
  const std::int64_t by_memory = part(share.memory, like.total.memory);
  const std::int64_t by_cores = part(share.cores, like.total.cores);
  const std::int64_t by_slots = like.total.slots == 1 ? whole_share : 1;
  return static_cast<int>(std::max({by_memory, by_cores, by_slots}));
}

/// Whether a strategy sees no difference between two devices.
inline bool same_use(const DeviceState& a, const DeviceState& b) noexcept {
  return a.used == b.used && a.total == b.total && a.healthy == b.healthy && a.cordoned == b.cordoned;
}

/// The free share of each device of a node.
using FreeShares = boost::container::small_vector<int, 16>;

inline FreeShares free_shares(const NodeState& node) {
  FreeShares shares(node.devices().size(), boost::container::default_init);
  for (std::size_t at = 0; at < shares.size(); ++at) shares[at] = free_share(node.devices()[at]);
  return shares;
}

/// Takes `picks` off the node's free shares.
inline void take_shares(FreeShares& shares, const NodeState& node, std::span<const Pick> picks) {
  if (picks.size() == 1) {
    shares[picks[0].position] = free_share(node.devices()[picks[0].position], picks[0].share.amounts());
    return;
  }
  for (const Pick& pick : picks) {
    PodUse use;
    for (const Pick& other : picks) {
      if (other.position == pick.position) use.add(other.role, other.share.amounts());
    }
    shares[pick.position] = free_share(node.devices()[pick.position], use.effective());
  }
}

/// A strategy's tables for each kind of device, each made when it is first needed.
template <class Table>
class ByKind {
 public:
  void clear() noexcept { by_model_.clear(); }

  /// Valid until the next call.
  template <class Make>
  const Table& get(const DeviceState& like, Make make) {
    const std::uint32_t model = like.keys.model_key;  // 0 outside a fleet, where nothing tells models apart.
    if (model != 0 && model < by_model_.size()) {
      for (const auto& [total, table] : by_model_[model]) {
        if (total == like.total) return table;
      }
    }
    return add(like, make);
  }

 private:
  static constexpr std::size_t most_sizes = 128;  // Of one model. Past that, most are of devices that have gone.

  template <class Make>
  GPUALLOC_NOINLINE const Table& add(const DeviceState& like, Make make) {
    const std::uint32_t model = like.keys.model_key;
    if (model >= by_model_.size()) by_model_.resize(model + 1);
    auto& tables = by_model_[model];
    if (model == 0 || tables.size() == most_sizes) tables.clear();
    return tables.emplace_back(like.total, make(like)).second;
  }

  std::vector<std::vector<std::pair<Amounts, Table>>> by_model_;
};

}  // namespace gpualloc::detail
