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
/// | Member | Meaning |
/// |---|---|
/// | `word()` | Its name. It serves the devices whose `vendor` is this. |
/// | `share(request, device)` | What the request means on that device. |
/// | `Checks` | A `Checks<...>`: what each device must pass. Start it with `check::Health`. |
///
/// These are optional:
///
/// | Member | Meaning | Without it |
/// |---|---|---|
/// | `choose(Search<P>&)` | Picks the set, and returns whether it could. | `choose::first` |
/// | `fewest(request, devices)` | How many distinct devices it takes at least. | `request.count` |
/// | `cores_of(device)` | The cores that the checks take a device to have. | Its own |
/// | `score(const Outcome&)` | A `float` to add to the node's score. | Nothing is added |
/// | `scores_share = true` | A device's score counts the share, not the request. | The request |
/// | `prunable = true` | `share` and `fewest` depend only on a device's model, mode and totals, every pick passes
/// `Checks`, only `check::Id` reads ids, and only `check::WithinQuota` reads the picks so far. | The index skips no
/// node | | `operator==` | Equal policies judge alike. | A strategy's scores are not reused |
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
      const auto last =
          std::find_if(first, picks.end(), [&](const Pick& pick) { return pick.container != first->container; });
      std::ptrdiff_t largest = 0;
      for (auto one = first; one != last; ++one) {
        const std::int32_t group = device(*one).group;
        if (group == Device::no_group) return 0;
        largest = std::max(largest,
                           std::count_if(first, last, [&](const Pick& pick) { return device(pick).group == group; }));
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
