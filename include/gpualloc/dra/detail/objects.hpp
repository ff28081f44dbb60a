#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/dra/detail/devices.hpp>
#include <gpualloc/dra/detail/program.hpp>
#include <gpualloc/kube/detail/selector.hpp>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The objects of resource.k8s.io, from v1, v1beta2 or v1beta1. An `unread` member is empty, or a sentence that says
// what of the object is malformed or not supported; no answer that depends on such an object is given as certain.
namespace gpualloc::dra::detail {

inline constexpr std::size_t most_results = 32;
inline constexpr std::size_t most_alternatives = 8;
inline constexpr std::size_t most_consumers = 256;

using NamedAmounts = std::vector<std::pair<std::string, Quantity>>;

inline const Quantity* amount_named(const NamedAmounts& amounts, std::string_view name) noexcept {
  for (const auto& [key, amount] : amounts) {
    if (key == name) return &amount;
  }
  return nullptr;
}

struct NodeTerm {
  ObjectSelector selector;
  Json written;
};

/// The nodes that can use a slice or a device. With nothing set, none.
struct NodeSelection {
  std::string node{};
  bool all_nodes = false;
  std::shared_ptr<const NodeTerm> term{};

  [[nodiscard]] bool reaches(std::string_view name, const TextMap& labels) const {
    return all_nodes || (term ? term->selector.matches(labels, name) : node == name);
  }
};

struct Counter {
  CounterName name{};
  Quantity value{};
  friend bool operator==(const Counter&, const Counter&) = default;
};

struct CounterSets {
  std::vector<std::string> names{};
  std::vector<Counter> counters{};
  friend bool operator==(const CounterSets&, const CounterSets&) = default;
};

struct Slice {
  std::string name{};
  std::string pool{};
  std::int64_t generation = 0;
  std::int64_t slice_count = 0;
  NodeSelection nodes{};
  std::vector<NodeSelection> nodes_of_devices{};  // Empty unless each device selects its own.
  Devices devices{};
  std::vector<std::uint8_t> listed{};  // The positions of the devices, in the order of the object.
  std::shared_ptr<const CounterSets> counter_sets{};
  std::string unread{};
  bool malformed = false;  // Not even its devices are known.

  [[nodiscard]] const NodeSelection& nodes_of(std::size_t device) const {
    return nodes_of_devices.empty() ? nodes : nodes_of_devices[device];
  }
};

struct DeviceClass {
  std::string name{};
  std::vector<Program> selectors{};
  std::vector<Json> config{};
  std::string extended_resource{};
  std::optional<Time> created{};
  std::string unread{};
};

struct TaintRule {
  std::string name{};
  std::optional<Taint> taint{};  // Empty if the rule keeps no request off any device.
  std::optional<std::string> driver{};
  std::optional<std::string> pool{};
  std::optional<std::string> device{};
};

struct DeviceToleration {
  std::string key{};  // Empty for any, as is `effect`.
  std::string effect{};
  std::optional<std::string> value{};  // Empty for any.

  [[nodiscard]] bool covers(const Taint& taint) const {
    return (key.empty() || key == taint.key) && (effect.empty() || effect == taint.effect) &&
           (!value || *value == taint.value);
  }
  friend bool operator==(const DeviceToleration&, const DeviceToleration&) = default;
};

/// Which devices would serve a request.
struct Criteria {
  std::string class_name{};
  std::vector<std::string> selectors{};
  NamedAmounts capacity{};
  std::vector<DeviceToleration> tolerations{};

  [[nodiscard]] const Taint* untolerated(const Device& device) const {
    for (const Taint& taint : device.taints) {
      const auto covers = [&](const DeviceToleration& toleration) { return toleration.covers(taint); };
      if (std::ranges::none_of(tolerations, covers)) return &taint;
    }
    return nullptr;
  }

  /// The name of a capacity that the device could not give even if it were idle, or null.
  [[nodiscard]] const std::string* beyond(const Device& device) const {
    for (const auto& [key, amount] : capacity) {
      if (std::ranges::find(device.capacities, key, &Capacity::key) == device.capacities.end()) return &key;
    }
    for (const Capacity& one : device.capacities) {
      if (!share_of(one)) return &one.key;
    }
    return nullptr;
  }

  [[nodiscard]] std::optional<Quantity> share_of(const Capacity& one) const {
    return one.share(amount_named(capacity, one.key));
  }
  friend bool operator==(const Criteria&, const Criteria&) = default;
};

/// A request's `exactly`, or one entry of its `firstAvailable`.
struct Alternative {
  std::string name{};  // As results name it: `request` or `request/alternative`.
  Criteria criteria{};
  std::int64_t count = 1;
  bool all = false;
  bool admin = false;
  Json tolerations{};  // As written, for the results.

  /// Whether a constraint or a configuration that lists `requests` applies to it.
  [[nodiscard]] bool is_among(const std::vector<std::string>& requests) const {
    const std::string_view request = std::string_view(name).substr(0, name.find('/'));
    return requests.empty() ||
           std::ranges::any_of(requests, [&](const auto& one) { return one == name || one == request; });
  }
};

struct Request {
  std::vector<Alternative> alternatives{};
  bool prioritized = false;
};

struct Constraint {
  bool distinct = false;
  QualifiedName attribute{};
  std::vector<std::string> requests{};
  std::string title{};  // `matchAttribute gpu.nvidia.com/parentUUID`
};

struct ClaimConfig {
  std::vector<std::string> requests{};
  Json opaque{};
};

struct ClaimSpec {
  std::vector<Request> requests{};
  std::vector<Constraint> constraints{};
  std::vector<ClaimConfig> config{};
  std::string unread{};
};

/// One result of an allocation.
struct Held {
  std::string request{};
  std::string driver{};
  std::string pool{};
  std::string device{};
  bool admin = false;
  bool shared = false;
  NamedAmounts consumed{};

  /// `gpu.nvidia.com/node-a/gpu-0`
  [[nodiscard]] std::string id() const { return concat(driver, '/', pool, '/', device); }
  friend bool operator==(const Held&, const Held&) = default;
};

struct Allocation {
  std::vector<Held> results{};
  std::optional<ObjectSelector> nodes{};  // Empty for all.
  Json written{};                         // Null if it was not kept.
};

/// An entry of `reservedFor`.
struct Consumer {
  std::string api_group{};
  std::string resource{};
  std::string name{};
  std::string uid{};

  [[nodiscard]] bool is_pod() const noexcept { return api_group.empty() && resource == "pods"; }
  [[nodiscard]] bool is(const Owner& pod) const noexcept {
    return is_pod() && name == pod.name() && (pod.uid().empty() || uid == pod.uid());
  }
};

struct Claim {
  kube::Meta meta{};  // Without labels and annotations.
  std::string api_version{};
  std::vector<std::string> finalizers{};
  std::shared_ptr<const ClaimSpec> spec{};
  std::shared_ptr<const Allocation> allocation{};
  std::vector<Consumer> reserved_for{};

  [[nodiscard]] std::string title() const { return object_label("resourceclaim", meta); }
  [[nodiscard]] bool is_reserved_for(const Owner& pod) const {
    return std::ranges::any_of(reserved_for, [&](const Consumer& one) { return one.is(pod); });
  }
};

struct ClaimTemplate {
  std::shared_ptr<const ClaimSpec> spec{};
};

// Each throws `Error` if the object is of another kind or its metadata is malformed. A rule also throws for its spec,
// and a claim for its status. Other faults go into `unread`.
GPUALLOC_DECL Slice read_slice(const Json& object);
GPUALLOC_DECL DeviceClass read_class(const Json& object);
GPUALLOC_DECL TaintRule read_taint_rule(const Json& object);
GPUALLOC_DECL Claim read_claim(const Json& object, bool keep_written);
GPUALLOC_DECL ClaimTemplate read_claim_template(const Json& object);

/// A claim that a caller asks about, or one made from such a template. @throws Error also if its spec is malformed.
GPUALLOC_DECL Claim read_asked_claim(const Json& object);
GPUALLOC_DECL std::shared_ptr<const Allocation> read_allocation(const Cursor& source, bool keep_written);
GPUALLOC_DECL Devices read_lone_device(std::string_view driver, const Json& device);

}  // namespace gpualloc::dra::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/read_claims.ipp>
#include <gpualloc/dra/impl/read_slices.ipp>
#endif
