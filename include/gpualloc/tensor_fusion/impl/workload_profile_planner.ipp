#pragma once

#include <gpualloc/tensor_fusion/detail/worker_pod.hpp>
#include <gpualloc/tensor_fusion/workload_profile_planner.hpp>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfProfilePass : TfPass {
  static ObjectName profile_of(const Keys& names, const Json& pod) {
    return {peek_meta(pod, "namespace"), tf_annotation(pod, names.workload_profile)};
  }
  static Names affected(const Keys& names, const Change& change, const Snapshot& all) {
    if (change.kind == "Pod") return {profile_of(names, *change.object)};
    return change.kind == "GPUPool" ? names_of(all.list("WorkloadProfile")) : Names{};
  }

  void run() {
    const Cursor spec = self["spec"];
    tf_request_annotations(spec, keys);
    for (const char* key : {"tflops", "compute", "vram"}) {
      const Cursor request = spec["resources"]["requests"][key];
      const Cursor limit = spec["resources"]["limits"][key];
      if (limit.quantity() > Quantity() && request.quantity() > limit.quantity()) {
        throw request.expected("within its limit, " + quote(limit.text()));
      }
    }
    if (const std::string pool = spec["poolName"].text(); !pool.empty()) {
      std::ignore = referenced("GPUPool", {"", pool}, "spec.poolName");
    }
    if (!self.meta.deleting) return;
    std::vector<std::string> users;
    for (const Json* pod : observed.list("Pod")) {
      if (profile_of(keys, *pod) == name_of(self.json())) users.push_back(peek_meta(*pod, "name"));
    }
    if (!users.empty()) warn("in-use", "InUse", "is being deleted while pods name it: " + printable(join(users, ", ")));
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner workload_profile_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfProfilePass>(keys, "WorkloadProfile", "WorkloadProfile,GPUPool,Pod");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
