#pragma once

#include <deque>
#include <gpualloc/dra/detail/ruling.hpp>
#include <gpualloc/dra/detail/selection.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc::dra::detail {

/// One alternative of one request of a pod's claims.
struct Ask {
  const Alternative* alternative;
  Selection* selection;
  std::size_t claim;
  std::size_t request;                   // Counted over all the claims, as are the constraints.
  std::vector<std::size_t> constraints;  // Those that apply.
  int preference;                        // Kubernetes' score for using it.
  bool beside_admin;                     // Its claim has a request for admin access.

  [[nodiscard]] const Criteria& criteria() const noexcept { return alternative->criteria; }
};

/// A pod's claims, flattened.
struct Asks {
  std::vector<AskedClaim> claims{};
  std::vector<Ask> all{};
  std::vector<const Constraint*> constraints{};
  std::deque<Selection> selections{};  // Equal criteria share one.
  std::size_t requests = 0;

  /// `claim/request`
  [[nodiscard]] std::string name_of(const Ask& ask) const {
    return concat(claims[ask.claim].name, '/', ask.alternative->name);
  }
};

/// What keeps a selected device from a request, in the order in which it is checked.
enum class Obstacle : std::uint8_t { none, in_use, capacity, counter, taint, constraint };

inline const Attribute* attribute_of(const Reach& reach, std::size_t device, const QualifiedName& name) {
  const auto column = reach.layout->column_of(name.domain, name.id);
  return column ? reach.columns[*column]->at(device) : nullptr;
}

/// One device of a node, with what is in use there.
struct DeviceInUse {
  const Reach& reach;
  std::size_t position;
  const Usage& usage;

  [[nodiscard]] const Device& device() const { return reach.layout->devices[position]; }
  [[nodiscard]] bool is_held() const { return usage.slices[reach.slice].whole.has(position); }
  /// If so, its counters are already charged.
  [[nodiscard]] bool is_shared() const { return usage.slices[reach.slice].shared.has(position); }
  [[nodiscard]] std::uint32_t counter_of(const Consumption& use) const { return reach.current().counters[use.counter]; }
  [[nodiscard]] bool lacks(const Consumption& use) const { return usage.counters_left[counter_of(use)] < use.amount; }
  [[nodiscard]] bool lacks_counters() const {
    return !is_shared() && std::ranges::any_of(device().consumes, [&](const Consumption& use) { return lacks(use); });
  }
  [[nodiscard]] Amount capacity_left(std::size_t at) const {
    return usage.capacity_left(reach.place(position), device(), at);
  }

  /// The position of a capacity of which too little is left.
  [[nodiscard]] std::optional<std::size_t> short_capacity(const Criteria& criteria) const {
    for (std::size_t at = 0; is_shared() && at < device().capacities.size(); ++at) {
      if (capacity_left(at) < nanos_of(*criteria.share_of(device().capacities[at]))) return at;
    }
    return std::nullopt;
  }

  /// A constraint on an attribute that the device does not have, or null.
  [[nodiscard]] const Constraint* unmet_constraint(const Asks& asks, const Ask& ask) const {
    for (const std::size_t at : ask.constraints) {
      if (attribute_of(reach, position, asks.constraints[at]->attribute) == nullptr) return asks.constraints[at];
    }
    return nullptr;
  }

  /// Requires a device that the request selects.
  [[nodiscard]] Obstacle obstacle(const Asks& asks, const Ask& ask) const {
    if (is_held() && !ask.alternative->admin) return Obstacle::in_use;
    if (short_capacity(ask.criteria())) return Obstacle::capacity;
    if (lacks_counters()) return Obstacle::counter;
    if (ask.criteria().untolerated(device()) != nullptr) return Obstacle::taint;
    return unmet_constraint(asks, ask) == nullptr ? Obstacle::none : Obstacle::constraint;
  }
};

/// What a node has for one ask, taken alone.
struct Tally {
  std::int64_t wanted = 0;
  std::int64_t selected = 0;
  std::int64_t untainted = 0;
  std::int64_t available = 0;  // At most; exact once a problem has been posed.
  bool failed = false;         // A selector is an error on some device.
  bool unknown = false;        // Whether some device would serve depends on what is not supported.
  Obstacle obstacle{};         // The last in order that posing the problem met, taints aside.

  [[nodiscard]] bool enough() const noexcept { return available >= wanted; }
};

}  // namespace gpualloc::dra::detail
