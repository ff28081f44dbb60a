#pragma once

#include <algorithm>
#include <concepts>
#include <gpualloc/devices/checks.hpp>
#include <gpualloc/devices/detail/score.hpp>
#include <span>
#include <string>
#include <string_view>

namespace gpualloc {

/// How one vendor's devices are matched: a plain copyable struct. It may carry the options of the pod being placed.
///
/// - `word()` is its name. It serves the devices whose `vendor` is this.
/// - `share(request, device)` is what the request means on that device.
/// - `Checks` is a `Checks<...>`: what each device must pass. Start it with `check::Health`.
///
/// These are optional:
///
/// - `choose(Search<P>&)` picks the set, and returns whether it could. The default is `choose::first`.
/// - `fewest(request, devices)` is how many distinct devices it takes at least. The default is `request.count`.
/// - `cores_of(device)` is the cores that the checks take a device to have.
/// - `score(const Outcome&)` is a `float` to add to the node's score.
/// - `scores_share = true` makes a device's score count the share, not the request.
/// - `prunable = true` lets the index skip nodes. It promises that `share` and `fewest` depend only on a device's
///   model, mode and totals, that every pick passes `Checks`, that only `check::Id` reads ids, and that only
///   `check::WithinQuota` reads the request's picks so far.
/// - `operator==` lets a fleet reuse, for an equal policy, its verdict on a node that has not changed.
template <class P>
concept VendorPolicy =
    std::copy_constructible<P> && requires(const P& policy, const Request& request, const DeviceState& device) {
      { policy.word() } -> std::convertible_to<std::string_view>;
      { policy.share(request, device) } -> std::same_as<Share>;
      typename P::Checks;
    };

/// What a policy's score term is given: the pod's picks of that vendor's devices on one node.
struct Outcome {
  std::span<const DeviceState> node;     ///< Every device of the node, by position, before the pod.
  std::span<const DeviceState> devices;  ///< The vendor's, among them.
  std::span<const Pick> picks;           ///< Container by container.
  bool spread_nodes;

  [[nodiscard]] const Device& device(const Pick& pick) const noexcept { return *node[pick.position].device; }

  /// For each container, the share of its devices that are in its largest group, summed. 0 if any has no group.
  [[nodiscard]] float cohesion() const noexcept {
    float sum = 0;
    for (auto first = picks.begin(); first != picks.end();) {
      const auto is_another = [&](const Pick& pick) { return pick.container != first->container; };
      const auto last = std::find_if(first, picks.end(), is_another);
      std::ptrdiff_t largest = 0;
      for (auto one = first; one != last; ++one) {
        const std::int32_t group = device(*one).group;
        if (group == Device::no_group) return 0;
        const auto in_group = [&](const Pick& pick) { return device(pick).group == group; };
        largest = std::max(largest, std::count_if(first, last, in_group));
      }
      sum += static_cast<float>(largest) / static_cast<float>(last - first);
      first = last;
    }
    return sum;
  }
};

/// The rule that most vendors follow: a share of memory and up to 100 cores on each of the first devices that have
/// room.
struct Sharing {
  std::string name;

  using Checks = gpualloc::Checks<check::Health, check::Model, check::Id, check::Slots, check::Mutex,
                                  check::WithinQuota, check::Memory, check::Cores, check::Whole, check::Spent>;
  static constexpr bool prunable = true;

  [[nodiscard]] std::string_view word() const noexcept { return name; }
  static constexpr Share share(const Request& request, const DeviceState& device) noexcept {
    return {request.memory_of(device.total.memory), std::min<std::int64_t>(request.cores, 100)};
  }

  friend bool operator==(const Sharing&, const Sharing&) = default;
};
static_assert(VendorPolicy<Sharing>);

}  // namespace gpualloc
