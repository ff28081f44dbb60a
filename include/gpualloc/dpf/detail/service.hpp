#pragma once

#include <gpualloc/dpf/detail/child.hpp>
#include <gpualloc/dpf/keys.hpp>
#include <gpualloc/kube/planner.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

inline constexpr int default_service_mtu = 1500;

class ServicePass;

/// What sets one of DPF's four reconcilers apart. Each keeps one child in every selected DPU cluster.
struct Service {
  std::string kind{};
  std::string_view finalizer{};
  std::string_view field_manager{};
  std::string condition_prefix{};
  std::vector<std::string> more_conditions{};
  bool records_generation = true;

  std::string_view child_api_version{};
  std::vector<std::string> child_kinds{};  ///< Sorted.
  /// Without them, a child belongs to the parent of its own name.
  std::optional<OwnerLabels> owner_labels{};

  /// Says what a live parent wants, through the pass. It throws `Error` for what is wrong.
  void (*reconcile)(ServicePass&) = nullptr;
  /// `changing` tells whether this pass writes the child.
  bool (*is_ready)(const Json& child, bool changing) = nullptr;
  /// The clusters whose child must be seen to go, even after their DPUCluster has gone. It may be left out.
  std::set<std::string> (*holders)(const Json& parent) = nullptr;

  /// The parent that a child belongs to; it has no name if there is none.
  [[nodiscard]] ObjectName parent_of(const Json& child) const {
    ObjectName own = name_of(child);
    if (!owner_labels) return own;
    if (peek_label_value(child, owner_labels->ns) != own.ns) return {};
    return {own.ns, peek_label_value(child, owner_labels->name)};
  }

  /// By kind, then name. @throws Error if the cluster could not be read.
  [[nodiscard]] Snapshot::Objects children(const Snapshot& observed, const ObjectName& parent,
                                           std::string_view cluster) const {
    Snapshot::Objects found;
    for (const std::string& child_kind : child_kinds) {
      for (const Json* child : owner_labels ? observed.labelled(child_kind, owner_labels->name, parent.name, cluster)
                                            : Snapshot::Objects{observed.find(child_kind, parent, cluster)}) {
        if (child != nullptr && parent_of(*child) == parent) found.push_back(child);
      }
    }
    return found;
  }
};

}  // namespace gpualloc::detail
