#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/role.hpp>
#include <gpualloc/devices/device.hpp>
#include <string>
#include <vector>

namespace gpualloc {

/// What one grant takes of one device.
struct Share {
  std::int64_t memory = 0;
  std::int64_t cores = 0;
  std::uint64_t parts = 0;    ///< The particular parts that it occupies, as a mask.
  std::int32_t slots = 1;     ///< 0 for a grant that only keeps its `parts` occupied.
  std::int16_t profile = -1;  ///< Its position in `Device::profiles`, if a profile was chosen.
  std::uint8_t marks = 0;     ///< Up to eight flags of the policy's own, which the device counts.
  bool partition = false;     ///< `parts` is an instance of a partitioned device.

  [[nodiscard]] constexpr Amounts amounts() const noexcept { return {slots, memory, cores}; }
  friend constexpr bool operator==(const Share&, const Share&) = default;
};

/// A share of one device, for one container.
struct Grant {
  std::string vendor{};
  std::string device{};  ///< Its id.
  Share share{};
  std::uint16_t container = 0;  ///< Its position in the pod, init containers first.
  Role role = Role::app;

  friend bool operator==(const Grant&, const Grant&) = default;
};

/// A device's place in `NodeState::devices()`.
using Position = std::uint16_t;

/// A share of a device that a search has chosen, or could choose.
struct Pick {
  Share share{};
  Position position = 0;
  std::uint16_t container = 0;
  std::uint16_t ask = 0;  ///< Which of the workload's requests it serves.
  Role role = Role::app;
};

/// A node's own CPU and memory, in the caller's units; for `Cluster`, thousandths of a core and MiB.
struct HostAmounts {
  std::int64_t cpu = 0;
  std::int64_t memory = 0;

  friend constexpr bool operator==(const HostAmounts&, const HostAmounts&) = default;
};

/// All that one owner holds on its node.
struct Allocation {
  std::string node{};
  std::vector<Grant> grants{};  ///< By container, then in the order chosen.
  HostAmounts host{};
  /// Vendors whose record of this owner could not be read. It may be using any of their devices on the node, so
  /// those count as unhealthy.
  std::vector<std::string> unreadable{};

  friend bool operator==(const Allocation&, const Allocation&) = default;
};

namespace detail {

/// What the containers of one pod use together. Init containers run one at a time, before the app containers.
class PodUse {
 public:
  /// Adds all that one container uses.
  constexpr void add(Role role, const Amounts& amounts) noexcept {
    if (role == Role::init) {
      init_ = larger(init_, amounts);
    } else {
      (role == Role::app ? apps_ : sidecars_) += amounts;
    }
  }
  [[nodiscard]] constexpr Amounts effective() const noexcept { return sidecars_ + larger(init_, apps_); }

  /// How much `add` would raise `effective`.
  [[nodiscard]] constexpr Amounts rise(Role role, const Amounts& amounts) const noexcept {
    PodUse more = *this;
    more.add(role, amounts);
    return more.effective() - effective();
  }

 private:
  static constexpr Amounts larger(const Amounts& a, const Amounts& b) noexcept {
    return {std::max(a.slots, b.slots), std::max(a.memory, b.memory), std::max(a.cores, b.cores)};
  }

  Amounts sidecars_;
  Amounts init_;
  Amounts apps_;
};

}  // namespace detail
}  // namespace gpualloc
