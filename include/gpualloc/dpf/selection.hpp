#pragma once

#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/detail/satisfied.hpp>
#include <gpualloc/kube/detail/selector.hpp>
#include <set>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

/// How DPF names a DPUCluster: `namespace/name`.
inline std::string dpu_cluster_name(const Json& cluster) {
  return concat(peek_meta(cluster, "namespace"), '/', peek_meta(cluster, "name"));
}

/// @throws Error if the cluster's labels are malformed.
inline bool selects_cluster(const ObjectSelector& selector, const Json& cluster) {
  const std::string label = peek_label("DPUCluster", cluster);
  const Cursor metadata = Cursor(cluster, {label})["metadata"];
  static_cast<void>(metadata["name"].required());
  return selector.matches(metadata["labels"].text_map());
}

/// The clusters that a DPUServiceIPAM's status names. It never throws.
inline std::set<std::string> block_holders(const Json& ipam) {
  std::set<std::string> names;
  for (const Json& entry : member_of(member_of(ipam, "status"), "dpuClusterAllocations")) {
    if (const Json& name = member_of(entry, "dpuCluster"); name.is_string()) names.insert(name.get<std::string>());
  }
  return names;
}

}  // namespace detail

namespace dpf {

/// The DPUClusters of a listing that the `spec.dpuClusterSelector` of `parent` selects, as sorted `namespace/name`.
/// @throws Error if the selector or a DPUCluster is malformed.
inline std::vector<std::string> select_clusters(const Json& parent, const Json& objects) {
  const std::string label = detail::peek_label(detail::kind_of(parent), parent);
  const auto selector =
      detail::ObjectSelector::of_labels(detail::Cursor(parent, {label})["spec"]["dpuClusterSelector"]);
  std::set<std::string> names;
  detail::for_each_object(objects, [&](const Json& object, const std::string& kind) {
    if (kind == "DPUCluster" && detail::selects_cluster(selector, object))
      names.insert(detail::dpu_cluster_name(object));
  });
  return {names.begin(), names.end()};
}

}  // namespace dpf
}  // namespace gpualloc
