#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <cstdint>
#include <gpualloc/devices/grant.hpp>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// What one owner takes of one device, all containers together.
struct Charge {
  Amounts amounts{};
  std::uint64_t parts = 0;
  std::uint16_t grant = 0;     // The first of its grants.
  std::int16_t position = -1;  // Of the device; -1 if the node does not list it.
  std::uint8_t marks = 0;
  bool partition = false;
};
using Charges = boost::container::small_vector<Charge, 1>;

/// One charge for each device that the grants name, with no position yet.
inline Charges charges_of(const std::vector<Grant>& grants) {
  Charges charges;
  const auto same_device = [&](std::size_t a, std::size_t b) {
    return grants[a].device == grants[b].device && grants[a].vendor == grants[b].vendor;
  };
  for (std::size_t first = 0; first < grants.size(); ++first) {
    const auto covers_it = [&](const Charge& made) { return same_device(made.grant, first); };
    if (std::ranges::any_of(charges, covers_it)) continue;
    Charge charge{.grant = static_cast<std::uint16_t>(first)};
    PodUse use;
    Amounts container;
    std::size_t current = first;
    for (std::size_t at = first; at < grants.size(); ++at) {
      if (at != first && !same_device(first, at)) continue;
      const Grant& grant = grants[at];
      const Grant& previous = grants[current];
      const bool same_container = grant.container == previous.container && grant.role == previous.role;
      if (!same_container) use.add(previous.role, std::exchange(container, {}));
      current = at;
      const Share& share = grant.share;
      container += share.amounts();
      charge.parts |= share.parts;
      charge.marks |= share.marks;
      charge.partition = charge.partition || share.partition;
    }
    use.add(grants[current].role, container);
    charge.amounts = use.effective();
    charges.push_back(charge);
  }
  return charges;
}

inline void occupy(DeviceState& device, const Amounts& amounts, std::uint64_t parts, std::uint8_t marks) noexcept {
  device.used += amounts;
  device.parts |= parts;
  for (std::size_t mark = 0; (marks >> mark) != 0; ++mark) {
    if (((marks >> mark) & 1U) != 0) ++device.marks[mark];
  }
}

}  // namespace gpualloc::detail
