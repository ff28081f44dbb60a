#pragma once

#include <gpualloc/core/text_map.hpp>
#include <gpualloc/vendors/keys.hpp>
#include <string>

// The labels of a pod that HAMi writes and reads.
namespace gpualloc::detail {

inline TextMap labels_for_node(const std::string& node) {
  return node.size() > 63 ? TextMap() : single_entry(std::string(hami::node_key), node);
}

inline bool names_pod_group(const TextMap& labels) { return !lookup(labels, hami::pod_group_key).value_or("").empty(); }

}  // namespace gpualloc::detail
