#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/gpu_status.hpp>
#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <gpualloc/tensor_fusion/gpu_planner.hpp>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfGpuPass : TfPass {
  static void check(const Cursor& given) { std::ignore = given["pin_workers"].boolean(); }

  static Names affected(const Keys& names, const Change& change, const Snapshot& all) {
    if (change.kind == "ProviderConfig") return names_of(all.list("GPU"));
    if (change.kind == "GPUNode")
      return names_of(all.labelled("GPU", names.managed_by, peek_meta(*change.object, "name")));
    Names gpus;
    for (std::string& name : tf_peek_gpus(*change.object, names.gpu_ids, names.gpu)) {
      gpus.push_back({"", std::move(name)});
    }
    return gpus;
  }

  void run() {
    const auto owner = self.controller();
    const std::string name = owner ? (*owner)["name"].text() : self.label_of(keys.managed_by);
    const TfObject node = referenced("GPUNode", {"", name}, owner ? "metadata.ownerReferences" : keys.managed_by);
    if (self["status"]["uuid"].text().empty()) return;
    const bool pins = options["pin_workers"].boolean();
    Json status = pins ? usage() : Json::object();
    if (!legacy && self["status"]["usedBy"].text().empty()) status["usedBy"] = "tensor-fusion";
    write_status(self.json(), std::move(status), "it reports who uses it");
    if (const std::string pool = tf_pool_of(node.meta, keys); (legacy || pins) && !pool.empty()) {
      Json body;
      body["metadata"]["labels"][keys.gpu_pool] = pool;
      patch(self.json(), std::move(body), "it is in its node's pool");
    }
  }

 private:
  /// Nothing, if a worker that may hold the GPU cannot be read.
  Json usage() {
    std::vector<TfHolder> holders;
    for (const TfObject& pod : read(tf_holders_of(observed, self.meta.name, keys))) {
      TfHolder holder = TfHolder::of(pod.meta, keys);
      if (attempt([&] { holder.asked = TfRequest::read(pod.meta, keys); })) holders.push_back(std::move(holder));
    }
    TfHolders all;
    bool partitioned = false;
    for (const TfHolder& holder : holders) {
      all.push_back(&holder);
      partitioned = partitioned || holder.asked.isolation == TfIsolation::partitioned;
    }
    const TfModels models(partitioned ? tf_provider_configs(observed) : Snapshot::Objects());
    const TfModel* model = models.find(self["status"]["gpuModel"].text());
    for (const TfHolder& holder : holders) {
      if (holder.lacks_template(model)) report(tf_unknown_template(holder, keys));
    }
    return all_read ? tf_gpu_status(self, all, models, now, legacy) : Json::object();
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner gpu_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfGpuPass>(keys, "GPU", "GPU,GPUNode,Pod,ProviderConfig",
                                               R"({"pin_workers": false})");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
