#pragma once

#include <cstdint>
#include <gpualloc/core/detail/interruption.hpp>
#include <gpualloc/dra/detail/devices.hpp>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

// A pod's claims on one node, as numbers. Whatever can run out is a resource: a device that cannot be shared, a
// capacity of one that can, a counter, a value of a `distinctAttribute`.
namespace gpualloc::dra::detail::search {

using Id = std::uint32_t;
inline constexpr Id no_id = UINT32_MAX;

constexpr Id to_id(std::size_t position) noexcept { return static_cast<Id>(position); }

struct Resource {
  enum class Type : std::uint8_t { device, device_in_claim, capacity, counter, distinct_value };
  Type type{};
  std::string_view name{};  // Resources of one type and name are of one kind, as the memory of every GPU is.
  friend bool operator==(const Resource&, const Resource&) = default;
};

struct Demand {
  Id resource = 0;
  Amount amount = 0;  // Above 0.
  friend bool operator==(const Demand&, const Demand&) = default;
};

struct Range {
  Id first = 0;
  Id end = 0;
};

struct UsableDevice {
  Id reach = 0;
  Id position = 0;
  Range first_share_demands{};  // The counters of a shareable device that nobody uses yet.
  bool waits_for_binding = false;
  double size = 0;  // Its capacities, each as a part of the largest of that name.
};

/// A device that one alternative could have, if nothing else were taken.
struct Candidate {
  Id device = 0;
  Id alternative = 0;
  Range demands{};
  Range values{};  // Its value for each `matchAttribute` that applies.
};

/// `count` different candidates for one request.
struct Want {
  Id request = 0;
  Id count = 0;
  bool open = false;  // It has the candidates of several alternatives, and the smallest of their counts.
  std::vector<Id> candidates{};
};
using Wants = std::vector<Want>;

struct Problem {
  std::vector<Resource> resources{};
  std::vector<Amount> left{};  // Of each resource.
  std::vector<Demand> demands{};
  std::vector<UsableDevice> devices{};
  std::vector<Candidate> candidates{};  // By alternative, then in Kubernetes' order.
  std::vector<Id> values{};
  std::vector<Id> constraint_of_value{};
  std::vector<std::string_view> attribute_of_constraint{};
  std::vector<Id> count_of_alternative{};
  std::vector<Id> crowded_claim_of_request{};  // Its claim, if some alternatives would give that too many devices.
  std::vector<Range> partitions{};             // The counter demands of every free device, selected or not.
  Wants wants{};

  [[nodiscard]] std::span<const Demand> demands_in(Range range) const {
    return std::span(demands).subspan(range.first, range.end - range.first);
  }
  [[nodiscard]] std::span<const Demand> demands_of(Id candidate) const {
    return demands_in(candidates[candidate].demands);
  }
  [[nodiscard]] const UsableDevice& device_of(Id candidate) const { return devices[candidates[candidate].device]; }
  [[nodiscard]] std::span<const Id> values_of(Id candidate) const {
    const Range range = candidates[candidate].values;
    return std::span(values).subspan(range.first, range.end - range.first);
  }

  /// `no_id` if the constraint does not apply to the candidate.
  [[nodiscard]] Id value_of(Id candidate, Id constraint) const {
    for (const Id value : values_of(candidate)) {
      if (constraint_of_value[value] == constraint) return value;
    }
    return no_id;
  }

  /// Visits every resource that taking the candidate may draw on.
  template <class Visit>
  void for_each_resource(Id candidate, Visit visit) const {
    for (const Demand& demand : demands_of(candidate)) visit(demand.resource);
    for (const Demand& demand : demands_in(device_of(candidate).first_share_demands)) visit(demand.resource);
  }

  /// Whether two wants could swap their devices, constraints on matching values aside.
  [[nodiscard]] bool are_alike(const Want& a, const Want& b) const {
    return a.count == b.count && std::ranges::equal(a.candidates, b.candidates, [&](Id one, Id other) {
             return candidates[one].device == candidates[other].device &&
                    std::ranges::equal(demands_of(one), demands_of(other));
           });
  }
};

/// What is left while candidates are taken and put back.
class Stock {
 public:
  explicit Stock(const Problem& problem) : problem_(problem), left_(problem.left), shares_(problem.devices.size()) {}

  [[nodiscard]] Amount left(Id resource) const { return left_[resource]; }
  [[nodiscard]] bool is_shared(Id id) const { return shares_[problem_.candidates[id].device] > 0; }

  [[nodiscard]] bool covers(Range demands) const {
    return std::ranges::all_of(problem_.demands_in(demands),
                               [&](const Demand& one) { return one.amount <= left_[one.resource]; });
  }
  [[nodiscard]] bool fits(Id id) const {
    const Candidate& candidate = problem_.candidates[id];
    return covers(candidate.demands) && (is_shared(id) || covers(problem_.device_of(id).first_share_demands));
  }

  void take(Id id) {
    const Candidate& candidate = problem_.candidates[id];
    add(candidate.demands, -1);
    if (shares_[candidate.device]++ == 0) add(problem_.device_of(id).first_share_demands, -1);
  }
  void put_back(Id id) {
    const Candidate& candidate = problem_.candidates[id];
    add(candidate.demands, 1);
    if (--shares_[candidate.device] == 0) add(problem_.device_of(id).first_share_demands, 1);
  }

 private:
  void add(Range demands, int sign) {
    for (const Demand& demand : problem_.demands_in(demands)) left_[demand.resource] += sign * demand.amount;
  }

  const Problem& problem_;
  std::vector<Amount> left_;
  std::vector<Id> shares_;  // Of each device.
};

/// Counts steps, each about the work of looking at one candidate. Once it is spent, a failure proves nothing.
class Budget {
 public:
  explicit Budget(std::int64_t steps) : left_(steps) {}

  /// False if there are none left.
  bool spend(std::size_t steps) {
    constexpr int bits_between_interruptions = 20;
    const std::int64_t before = left_;
    left_ -= static_cast<std::int64_t>(steps);
    if (before >> bits_between_interruptions != left_ >> bits_between_interruptions) interruption_point();
    return !spent();
  }
  [[nodiscard]] bool spent() const noexcept { return left_ < 0; }

 private:
  std::int64_t left_;
};

/// Groups items that touch the same thing, directly or through others.
class Components {
 public:
  Components(std::size_t items, std::size_t things) : parent_(items), first_to_touch_(things, no_id) {
    std::iota(parent_.begin(), parent_.end(), Id{0});
  }

  void touch(Id item, std::size_t thing) {
    Id& first = first_to_touch_[thing];
    if (first == no_id) first = item;
    const Id a = root(first);
    const Id b = root(item);
    parent_[std::max(a, b)] = std::min(a, b);
  }

  /// The first item of its group.
  Id root(Id item) {
    while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
    return item;
  }

 private:
  std::vector<Id> parent_;
  std::vector<Id> first_to_touch_;
};

}  // namespace gpualloc::dra::detail::search
