#pragma once

#include <gpualloc/cluster/detail/backends/hami/labels.hpp>
#include <gpualloc/core/config.hpp>
#include <gpualloc/core/text_map.hpp>
#include <gpualloc/devices/grant.hpp>
#include <gpualloc/kube/action.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc {

/// A node and devices that are reserved for a pod, and what to write on the pod so that they stay its own.
struct Placement {
  std::string node{};
  std::vector<Grant> grants{};
  TextMap annotations{};  ///< Empty for a pod that asks for no device.
  /// Annotations of an earlier placement that this one does not overwrite, and that must go.
  std::vector<std::string> obsolete{};

  /// HAMi also labels the pod with its node, if the name is short enough for a label.
  [[nodiscard]] TextMap labels() const { return grants.empty() ? TextMap() : detail::labels_for_node(node); }

  /// All of that as a JSON merge patch of the pod, as HAMi writes it at filter time.
  [[nodiscard]] Json merge_patch() const {
    Json metadata = Json::object();
    for (const std::string& key : obsolete) metadata["annotations"][key] = nullptr;
    for (const auto& [key, value] : annotations) metadata["annotations"][key] = value;
    for (const auto& [key, value] : labels()) metadata["labels"][key] = value;
    return Json::object_t{{"metadata", std::move(metadata)}};
  }
};

/// The writes that bind a pod, in the order to make them.
struct Binding {
  Placement placement{};
  /// Takes the node lock, unless the node has changed since the decision. On 409, apply the node as it now is and
  /// bind again. Absent if the pod's vendors take no lock, or it holds it already.
  std::optional<Action> lock{};
  /// Creates the pod's `binding`, which sets its node and its annotations in one write. If it fails, read the pod,
  /// since an earlier try may have won; if not, `unlock` and `cancel`.
  Action bind{};
  /// A Binding carries no labels. Nothing depends on this write.
  std::optional<Action> label{};
};

/// The members, by the names that they have in Python.
GPUALLOC_DECL void to_json(Json& out, const Placement& placement);
GPUALLOC_DECL void to_json(Json& out, const Binding& binding);

}  // namespace gpualloc
