#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <gpualloc/core/quantity.hpp>
#include <gpualloc/kube/node.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::dra::detail {

using namespace gpualloc::detail;

/// A quantity in units of 10^-9.
using Amount = Int128;

inline constexpr std::size_t most_slice_devices = 128;

/// Some devices of one slice, by position.
class DeviceSet {
 public:
  static DeviceSet first(std::size_t count) noexcept {
    return {count == most_slice_devices ? ~Uint128{0} : (Uint128{1} << count) - 1};
  }

  DeviceSet() = default;
  void add(std::size_t device) noexcept { bits_ |= Uint128{1} << device; }
  [[nodiscard]] bool has(std::size_t device) const noexcept { return ((bits_ >> device) & 1U) != 0; }
  [[nodiscard]] bool any() const noexcept { return bits_ != 0; }
  [[nodiscard]] std::uint64_t low() const noexcept { return static_cast<std::uint64_t>(bits_); }
  [[nodiscard]] std::uint64_t high() const noexcept { return static_cast<std::uint64_t>(bits_ >> 64U); }
  [[nodiscard]] int size() const noexcept { return std::popcount(low()) + (high() == 0 ? 0 : std::popcount(high())); }
  /// Requires a device.
  [[nodiscard]] std::size_t front() const noexcept {
    return static_cast<std::size_t>(low() != 0 ? std::countr_zero(low()) : 64 + std::countr_zero(high()));
  }

  friend DeviceSet operator&(DeviceSet a, DeviceSet b) noexcept { return {a.bits_ & b.bits_}; }
  friend DeviceSet operator|(DeviceSet a, DeviceSet b) noexcept { return {a.bits_ | b.bits_}; }
  friend DeviceSet operator-(DeviceSet a, DeviceSet b) noexcept { return {a.bits_ & ~b.bits_}; }
  friend bool operator==(DeviceSet, DeviceSet) = default;

  // A set is its own iterator.
  [[nodiscard]] DeviceSet begin() const noexcept { return *this; }
  [[nodiscard]] static DeviceSet end() noexcept { return {}; }
  std::size_t operator*() const noexcept { return front(); }
  void operator++() noexcept { bits_ &= bits_ - 1; }

 private:
  DeviceSet(Uint128 bits) noexcept : bits_(bits) {}
  Uint128 bits_ = 0;
};

/// The name of an attribute or capacity.
struct QualifiedName {
  std::string domain{};
  std::string id{};

  /// A name with no domain has the driver's.
  static QualifiedName of(std::string_view name, std::string_view driver) {
    const std::size_t slash = name.find('/');
    if (slash == std::string_view::npos) return {std::string(driver), std::string(name)};
    return {std::string(name.substr(0, slash)), std::string(name.substr(slash + 1))};
  }
  friend bool operator==(const QualifiedName&, const QualifiedName&) = default;
};

struct Attribute {
  enum class Type : std::uint8_t { integer, boolean, string, version, unsupported };
  Type type{};
  std::string text{};

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

/// One attribute of all the devices of a slice.
struct Column {
  std::vector<Attribute> values{};        // Each once.
  std::vector<std::uint8_t> of_device{};  // One more than a position in `values`; 0 if the device has none.

  [[nodiscard]] const Attribute* at(std::size_t device) const noexcept {
    return of_device[device] == 0 ? nullptr : &values[of_device[device] - 1U];
  }
  friend bool operator==(const Column&, const Column&) = default;
};

struct Capacity {
  std::string key{};  // As the slice spells it.
  QualifiedName name{};
  Quantity value{};
  std::optional<Quantity> by_default{};  // This and the rest are the request policy.
  std::vector<Quantity> valid_values{};
  std::optional<Quantity> least{};
  std::optional<Quantity> most{};
  std::optional<Quantity> step{};

  /// What a request that asks for `asked`, if anything, takes. Empty if even an idle device could not give it.
  [[nodiscard]] std::optional<Quantity> share(const Quantity* asked) const {
    const std::optional<Quantity> amount = asked == nullptr ? by_default.value_or(value) : rounded(*asked);
    return amount && *amount <= value ? amount : std::nullopt;
  }
  friend bool operator==(const Capacity&, const Capacity&) = default;

 private:
  [[nodiscard]] std::optional<Quantity> rounded(const Quantity& asked) const {
    if (least) {
      Amount above = std::max<Amount>(nanos_of(asked) - nanos_of(*least), 0);
      if (step) above = (above + nanos_of(*step) - 1) / nanos_of(*step) * nanos_of(*step);
      const Quantity amount = from_nanos(nanos_of(*least) + above, value);
      return most && amount > *most ? std::nullopt : std::optional(amount);
    }
    if (valid_values.empty()) return asked;
    std::optional<Quantity> smallest;
    for (const Quantity& valid : valid_values) {
      if (valid >= asked && (!smallest || valid < *smallest)) smallest = valid;
    }
    return smallest;
  }
};

struct CounterName {
  std::string set{};
  std::string name{};
  friend auto operator<=>(const CounterName&, const CounterName&) = default;
};

struct Consumption {
  std::uint32_t counter = 0;  // A position in `Layout::counters`.
  Amount amount = 0;
  friend bool operator==(const Consumption&, const Consumption&) = default;
};

/// A taint that keeps requests off a device. Those with other effects are not kept.
struct Taint : kube::Taint {
  friend bool operator==(const Taint& a, const Taint& b) {
    return a.key == b.key && a.value == b.value && a.effect == b.effect;
  }
};

/// A device, but for its attributes and its nodes.
struct Device {
  std::string name{};
  std::vector<Capacity> capacities{};
  std::vector<Consumption> consumes{};
  std::vector<Taint> taints{};
  std::vector<std::string> binding_conditions{};
  std::vector<std::string> binding_failure_conditions{};
  bool shareable = false;
  bool binds_to_node = false;

  friend bool operator==(const Device&, const Device&) = default;
};

/// What the slices of nodes with the same hardware have in common.
struct Layout {
  DeviceSet shareable{};
  DeviceSet consuming{};  // Those that consume counters.
  std::string driver{};
  std::vector<Device> devices{};  // Sorted by name, since drivers list them in no stable order.
  std::vector<QualifiedName> attributes{};
  std::vector<CounterName> counters{};

  /// The position of an attribute.
  [[nodiscard]] std::optional<std::size_t> column_of(std::string_view domain, std::string_view id) const noexcept {
    for (std::size_t at = 0; at < attributes.size(); ++at) {
      if (attributes[at].id == id && attributes[at].domain == domain) return at;
    }
    return std::nullopt;
  }
  friend bool operator==(const Layout&, const Layout&) = default;
};

/// The devices of one slice. Equal layouts and equal columns are stored once, so that a selector need run only once
/// for all the slices that agree in the columns that it reads.
struct Devices {
  std::shared_ptr<const Layout> layout{};
  std::vector<std::shared_ptr<const Column>> columns{};  // One for each of `layout->attributes`.
};

}  // namespace gpualloc::dra::detail
