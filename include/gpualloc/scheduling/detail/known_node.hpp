#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/kube/detail/resources.hpp>
#include <gpualloc/kube/node.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace gpualloc::detail {

using ResourceId = std::uint32_t;

/// Numbers the resources, so that judging a node compares no text.
class ResourceIds {
 public:
  static constexpr ResourceId cpu = 0;
  static constexpr ResourceId memory = 1;
  static constexpr ResourceId pods = 2;

  [[nodiscard]] std::optional<ResourceId> find(std::string_view resource) const {
    if (resource == "cpu") return cpu;
    if (resource == "memory") return memory;
    if (resource == "pods") return pods;
    const auto at = others_.find(resource);
    return at == others_.end() ? std::nullopt : std::optional(at->second);
  }

  ResourceId add(std::string_view resource) {
    if (const auto known = find(resource)) return *known;
    const auto id = static_cast<ResourceId>(others_.size() + pods + 1);
    others_.emplace(resource, id);
    return id;
  }

 private:
  std::unordered_map<std::string, ResourceId, TextHash, std::equal_to<>> others_;
};

/// An amount as kube-scheduler counts it: CPU in thousandths, and all else in whole units.
constexpr std::int64_t counted_units(std::string_view resource, Milli amount) noexcept {
  return resource == "cpu" ? static_cast<std::int64_t>(std::min<Milli>(amount, INT64_MAX)) : whole_units(amount);
}

/// What is kept of a Node beside its devices. It never changes, so answers may share it.
struct KnownNode {
  /// A resource that the node lists, in counted units.
  struct Offer {
    std::string resource;
    ResourceId id;
    std::int64_t allocatable;
    std::int64_t capacity;
  };

  std::string name{};
  TextMap labels{};
  std::vector<kube::Taint> taints{};
  std::vector<Offer> offers{};  // By name.
  bool unschedulable = false;
  bool down = false;
  std::string flaw{};  // Why one of its amounts could not be read; empty if all could.

  /// An amount that cannot be read becomes a finding and is left out.
  static KnownNode of(const kube::Node& node, bool ready, ResourceIds& ids, std::vector<Finding>& findings) {
    KnownNode known{node.meta.name, node.meta.labels, node.taints};
    known.unschedulable = node.unschedulable;
    known.down = !ready || std::ranges::any_of(node.taints, marks_down);
    const auto amount = [&](const TextMap& amounts, const std::string& resource) -> std::optional<std::int64_t> {
      const auto text = lookup(amounts, resource);
      if (!text) return std::nullopt;
      try {
        const Milli parsed = parse_milli(*text);
        if (parsed < 0) throw Error({}, quote(*text) + " is negative");
        return counted_units(resource, parsed);
      } catch (const Error& error) {
        const std::string_view side = &amounts == &node.capacity ? "status.capacity." : "status.allocatable.";
        findings.push_back(finding("unreadable", {node.title(), concat(side, resource)}, error.problem()));
        known.flaw = findings.back().message;
        return std::nullopt;
      }
    };
    // The API server copies the capacity where there is no allocatable at all.
    const TextMap& listed = node.allocatable.empty() ? node.capacity : node.allocatable;
    for (const auto& [resource, text] : listed) {
      const auto allocatable = amount(listed, resource);
      if (!allocatable) continue;
      const auto capacity = is_extended(resource) ? amount(node.capacity, resource) : std::nullopt;
      known.offers.push_back({resource, ids.add(resource), *allocatable, std::max(*allocatable, capacity.value_or(0))});
    }
    return known;
  }

  static bool marks_down(const kube::Taint& taint) noexcept {
    return taint.key == "node.kubernetes.io/not-ready" || taint.key == "node.kubernetes.io/unreachable";
  }

  /// Null if the node does not list it.
  [[nodiscard]] const Offer* offer(std::string_view resource) const noexcept {
    const auto at = std::ranges::partition_point(offers, [&](const Offer& one) { return one.resource < resource; });
    return at == offers.end() || at->resource != resource ? nullptr : &*at;
  }
  [[nodiscard]] std::int64_t allocatable(std::string_view resource) const noexcept {
    const Offer* listed = offer(resource);
    return listed == nullptr ? 0 : listed->allocatable;
  }

  [[nodiscard]] std::optional<std::string_view> label(std::string_view key) const { return lookup(labels, key); }
  [[nodiscard]] std::string title() const { return "node " + printable(name); }
};

/// `nvidia.com/` of `nvidia.com/gpu`.
constexpr std::string_view domain_of(std::string_view resource) noexcept {
  return resource.substr(0, resource.find('/') + 1);
}

/// What GPU feature discovery says of a resource: its `product`, `count`, `memory`, `replicas` or `sharing-strategy`.
inline std::optional<std::string_view> discovered(const KnownNode& node, std::string_view resource,
                                                  std::string_view what) {
  constexpr std::string_view renamed = ".shared";
  if (resource.ends_with(renamed)) resource.remove_suffix(renamed.size());
  return node.label(concat(resource, '.', what));
}

/// How the node's device plugin shares a resource: `time-slicing`, `mps`, or empty if each unit is a device.
inline std::string_view sharing_of(const KnownNode& node, std::string_view resource) {
  const bool replicated = to_integer<int>(discovered(node, resource, "replicas").value_or("")).value_or(1) > 1;
  if (!replicated && !resource.ends_with(".shared")) return {};
  return discovered(node, resource, "sharing-strategy") == "mps" ? "mps" : "time-slicing";
}

}  // namespace gpualloc::detail
