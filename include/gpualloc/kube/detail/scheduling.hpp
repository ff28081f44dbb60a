#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/kube/detail/selector.hpp>
#include <gpualloc/kube/node.hpp>
#include <optional>
#include <string>
#include <vector>

// What only kube-scheduler reads or writes of a pod. Allocating needs none of it, so `kube::Pod` leaves it out.
namespace gpualloc::detail {

struct Toleration {
  std::string key{};  // Empty for any, as is `effect`.
  std::string value{};
  std::string effect{};
  std::string test{};  // The operator. Empty means Equal.

  static Toleration read(const Cursor& source) {
    const std::string test = source["operator"].text();
    if (!test.empty() && test != "Equal" && test != "Exists" && test != "Gt" && test != "Lt")
      throw source["operator"].expected("Equal, Exists, Gt or Lt");
    return {source["key"].text(), source["value"].text(), source["effect"].text(), test};
  }

  [[nodiscard]] bool tolerates(const kube::Taint& taint) const noexcept {
    if ((!effect.empty() && effect != taint.effect) || (!key.empty() && key != taint.key)) return false;
    if (test != "Gt" && test != "Lt") return test == "Exists" || value == taint.value;
    const auto bound = to_integer<std::int64_t>(value);
    const auto number = to_integer<std::int64_t>(taint.value);
    return bound && number && (test == "Gt" ? *number > *bound : *number < *bound);
  }
};

/// Which nodes a pod accepts, beyond its `nodeSelector`.
struct NodeWishes {
  std::vector<Toleration> tolerations{};
  std::optional<ObjectSelector> affinity{};

  /// @throws Error if a field is malformed.
  static NodeWishes read(const Cursor& pod) {
    NodeWishes wishes;
    for (const Cursor& one : pod["spec"]["tolerations"].items()) wishes.tolerations.push_back(Toleration::read(one));
    const Cursor node_affinity = pod["spec"]["affinity"]["nodeAffinity"];
    if (const Cursor required = node_affinity["requiredDuringSchedulingIgnoredDuringExecution"])
      wishes.affinity = ObjectSelector::of_nodes(required);
    return wishes;
  }

  [[nodiscard]] bool tolerates(const kube::Taint& taint) const noexcept {
    return taint.effect == "PreferNoSchedule" ||
           std::ranges::any_of(tolerations, [&](const Toleration& one) { return one.tolerates(taint); });
  }
};

/// How far the scheduler has got with a pod.
struct Scheduling {
  std::string scheduler{};
  std::vector<std::string> gates{};
  std::string refusal{};        // The message of a `PodScheduled` condition that is false.
  std::optional<Time> since{};  // When that condition last changed.

  /// @throws Error if a field is malformed.
  static Scheduling read(const Cursor& pod) {
    Scheduling state{.scheduler = pod["spec"]["schedulerName"].text("default-scheduler")};
    for (const Cursor& gate : pod["spec"]["schedulingGates"].items()) state.gates.push_back(gate["name"].text());
    for (const Cursor& condition : pod["status"]["conditions"].items()) {
      if (condition["type"].text() != "PodScheduled") continue;
      if (lower(condition["status"].text()) == "false") state.refusal = condition["message"].text();
      state.since = parse_rfc3339(condition["lastTransitionTime"].text());
    }
    return state;
  }
};

/// ` since 2026-01-05T10:20:43Z`, or nothing.
inline std::string since(std::optional<Time> time) { return time ? " since " + format_rfc3339(*time) : std::string(); }

}  // namespace gpualloc::detail
