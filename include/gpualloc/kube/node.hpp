#pragma once

#include <gpualloc/kube/meta.hpp>
#include <string>
#include <vector>

namespace gpualloc::kube {

struct Taint {
  std::string key{};
  std::string value{};
  std::string effect{};
};

/// What the allocators read of a node.
struct Node {
  Meta meta{};
  TextMap capacity{};  ///< Quantities stay text until something reads them.
  TextMap allocatable{};
  std::vector<Taint> taints{};
  bool unschedulable = false;  ///< It is cordoned.

  /// @throws Error if a field is malformed.
  static Node read(const Json& object) {
    const std::string label = detail::peek_label("node", object);
    const detail::Cursor root(object, {label});
    detail::require_kind(root, "Node");
    Node node{detail::read_meta(root), root["status"]["capacity"].text_map(), root["status"]["allocatable"].text_map()};
    node.meta.ns.clear();
    for (const detail::Cursor& taint : root["spec"]["taints"].items())
      node.taints.push_back({taint["key"].text(), taint["value"].text(), taint["effect"].text()});
    node.unschedulable = root["spec"]["unschedulable"].boolean();
    return node;
  }

  /// `node n1`
  [[nodiscard]] std::string title() const { return detail::object_label("node", meta); }
};

}  // namespace gpualloc::kube
