#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <gpualloc/core/text_map.hpp>
#include <string>
#include <vector>

namespace gpualloc {

/// The three things that a device shares out. Memory and cores are in the caller's units; for HAMi, MiB and percent.
struct Amounts {
  std::int64_t slots = 0;
  std::int64_t memory = 0;
  std::int64_t cores = 0;

  friend constexpr Amounts operator+(const Amounts& a, const Amounts& b) noexcept {
    return {a.slots + b.slots, a.memory + b.memory, a.cores + b.cores};
  }
  friend constexpr Amounts operator-(const Amounts& a, const Amounts& b) noexcept {
    return {a.slots - b.slots, a.memory - b.memory, a.cores - b.cores};
  }
  constexpr Amounts& operator+=(const Amounts& other) noexcept { return *this = *this + other; }
  constexpr Amounts& operator-=(const Amounts& other) noexcept { return *this = *this - other; }
  friend constexpr bool operator==(const Amounts&, const Amounts&) = default;
};

/// One way to cut a device: a MIG profile or an Enflame slice size.
struct Profile {
  std::string name{};
  std::string id{};
  std::int64_t memory = 0;
  std::int64_t cores = 0;
  std::int64_t slices = 0;
  std::vector<std::uint64_t> placements{};  ///< Where an instance may go, each as a mask of the device's parts.

  friend bool operator==(const Profile&, const Profile&) = default;
};

/// An accelerator as its node lists it.
struct Device {
  static constexpr std::int32_t no_group = -1;

  std::string id{};      ///< Unique among the vendor's devices on the node.
  std::string vendor{};  ///< The word of the policy that serves it.
  std::string model{};
  std::int32_t index = 0;  ///< The vendor's number for it.
  std::int64_t slots = 1;  ///< How many grants it can hold at once.
  std::int64_t memory = 0;
  std::int64_t cores = 100;
  std::int32_t numa = 0;
  std::string mode{};
  bool healthy = true;
  bool cordoned = false;              ///< It keeps its grants and takes no more.
  bool withdrawn = false;             ///< Its plugin is gone: the same, and it does not count in the node's score.
  bool partitioned = false;           ///< Every grant on it is an instance of one of `profiles`, as with MIG.
  std::int32_t group = no_group;      ///< Its network, card or link zone.
  std::vector<Profile> profiles{};    ///< In the order in which they are tried.
  std::vector<std::int32_t> links{};  ///< Link quality to each of the vendor's devices on the node, in their order.
  TextMap labels{};                   ///< Whatever else its policy needs.

  friend bool operator==(const Device&, const Device&) = default;
};

namespace detail {

/// What a search would otherwise work out from a device's text.
struct DeviceKeys {
  std::uint32_t model_key = 0;  // Equal for equal vendors and models, throughout a fleet; 0 outside one.
  std::uint16_t numa_rank = 0;  // The NUMA number and the index as ranks within the node.
  std::uint16_t index_rank = 0;
  bool model_is_word = false;
};

}  // namespace detail

/// A device and what is in use on it: what a policy sees. Compact, since every search reads many.
struct DeviceState {
  Amounts total{};
  Amounts used{};
  std::uint64_t parts = 0;  ///< The parts in use: MIG slices, Neuron cores.
  const Device* device = nullptr;
  std::array<std::uint16_t, 8> marks{};  ///< For each bit of `Share::marks`, how many holders set it.
  detail::DeviceKeys keys{};
  bool healthy = true;  ///< Also false while a holder's record cannot be trusted.
  bool cordoned = false;
  bool partitioned = false;

  [[nodiscard]] constexpr Amounts free() const noexcept { return total - used; }
  [[nodiscard]] constexpr bool idle() const noexcept { return used.slots == 0; }
};

/// Limits on a node. They keep every sum within 64 bits.
inline constexpr std::size_t most_devices = 1024;
inline constexpr std::int64_t largest_amount = std::int64_t{1} << 48;

}  // namespace gpualloc
