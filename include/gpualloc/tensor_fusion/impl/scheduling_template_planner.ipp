#pragma once

#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <gpualloc/tensor_fusion/scheduling_template_planner.hpp>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfTemplatePass : TfPass {
  /// A pool's event does not tell which template it named before.
  static Names affected(const Keys& /*keys*/, const Change& change, const Snapshot& all) {
    return change.kind == "GPUPool" ? names_of(all.list("SchedulingConfigTemplate")) : Names{};
  }

  void run() {
    std::vector<std::string> pools;
    for (const Json* pool : observed.list("GPUPool")) {
      if (tf_peek(*pool, {"spec", "schedulingConfigTemplate"}) == self.meta.name)
        pools.push_back(peek_meta(*pool, "name"));
    }
    if (pools.empty()) {
      remove_finalizer(self.json(), keys.finalizer, "no pool uses it");
    } else if (self.meta.deleting) {
      warn("in-use", "InUse", "is kept until no pool uses it: " + printable(join(pools, ", ")));
    } else {
      add_finalizer(self.json(), keys.finalizer);
    }
    try {
      const Cursor placement = self["spec"]["placement"];
      tf_placement_mode(self);
      if (!placement["gpuFilters"].items().empty())
        report("unsupported", placement["gpuFilters"].error("are not applied"));
    } catch (const Error& cause) {
      fail(cause);
    }
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner scheduling_template_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfTemplatePass>(keys, "SchedulingConfigTemplate",
                                                    "SchedulingConfigTemplate,GPUPool");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
