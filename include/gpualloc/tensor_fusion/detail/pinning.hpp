#pragma once

#include <gpualloc/kube/detail/selector.hpp>
#include <gpualloc/tensor_fusion/detail/pinned_pool.hpp>
#include <gpualloc/tensor_fusion/detail/worker_pod.hpp>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// Creates workers as v1.34.4 does: each with its GPUs and a node port, pinned to their node.
class TfPinning {
 public:
  /// The option `gpu_infos`: thousandths of TFLOPS by `fullModelName`.
  static std::map<std::string, std::int64_t> catalogue(const Cursor& options) {
    std::map<std::string, std::int64_t> models;
    for (const Cursor& entry : options["gpu_infos"].items()) {
      const std::int64_t tflops = tf_amount(entry["fp16TFlops"], true);
      if (tflops == 0) throw entry["fp16TFlops"].expected("a positive amount");
      models[entry["fullModelName"].required().text()] = tflops;
    }
    return models;
  }

  static PortRange port_range(const Cursor& options) { return options["node_port_range"].parse(parse_port_flag); }

  explicit TfPinning(TfPass& pass) : pass_(&pass) {
    if (const Cursor mode = pass.self["spec"]["isolation"]; mode.text() == "partitioned") {
      throw mode.error("\"partitioned\" needs a GpuAllocator, and the option pin_workers is set");
    }
    const Snapshot& observed = pass.observed;
    if (!pass.legacy) std::ignore = observed.find("GPUResourceQuota", {});  // It must be listed.
    const std::string name = pass.self["spec"]["poolName"].text();
    if (const auto missing = tf_missing_template(*observed.find("GPUPool", {"", name}), observed))
      pass.report(*missing);
    const PortRange ports = port_range(pass.options);
    pool_ = tf_derived(observed, concat("pinned ", pass.keys.domain, ' ', to_string(ports), ' ', name),
                       [&] { return std::make_shared<TfPinnedPool>(observed, name, pass.keys, ports); });
    for (const Error& problem : pool_->problems()) pass.report("unreadable", problem);
  }

  /// The GPUs' statuses are written first, on condition that they are as observed: of two passes that chose from the
  /// same snapshot, the second fails before it creates a pod.
  void create(const TfWorkerMaker& maker, std::size_t count) {
    const Cursor terms = pass_->self["spec"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    const auto nodes = terms ? affine_nodes(terms) : nullptr;
    TfPinnedPool::Trial trial(*pool_, kube::Pod::read(maker.listening(tf_worker_port, false)).meta,
                              nodes ? Candidates(nodes->names) : Candidates(), dump(terms.json()));
    std::vector<Json> pods;
    std::set<std::string> gpus;
    while (pods.size() < count) {
      const Result<TfPinnedPool::Grant> grant = trial.add(pass_->observed);
      if (!grant) {
        pass_->warn(to_string(grant.refusal().reason), "ScheduleGPUFailed", grant.refusal().message);
        pass_->requeue(tf_soon);
        break;
      }
      const std::vector<std::string>& own = grant->gpus.holder.gpus;
      pods.push_back(
          pinned(maker.listening(grant->port, true), grant->gpus, *trial.book().find(own.front()), grant->port));
      gpus.insert(own.begin(), own.end());
    }
    for (const std::string& name : gpus) {
      const TfObject gpu(*pass_->observed.find("GPU", {"", name}));
      pass_->patch_status(gpu.json(), trial.book().status(gpu, true, pass_->now, pass_->legacy),
                          "a new worker takes part of it");
    }
    for (Json& pod : pods) pass_->create(std::move(pod), "the workload has too few workers");
  }

 private:
  struct AffineNodes {
    std::vector<std::string> names;
    std::vector<Error> problems;
  };

  std::shared_ptr<AffineNodes> affine_nodes(const Cursor& terms) {
    const ObjectSelector selector = ObjectSelector::of_nodes(terms);
    auto nodes = tf_derived(pass_->observed, "nodes that match " + dump(terms.json()), [&] {
      auto found = std::make_shared<AffineNodes>();
      for (const Json* node : pass_->observed.list("Node")) {
        try {
          if (const TfObject known(*node); selector.matches(known.meta)) found->names.push_back(known.meta.name);
        } catch (const Error& cause) {
          found->problems.push_back(cause);
        }
      }
      return found;
    });
    for (const Error& problem : nodes->problems) pass_->report("unreadable", problem);
    return nodes;
  }

  [[nodiscard]] Json pinned(Json pod, const TfGpuBook::Record& held, const Device& first, Port port) const {
    const auto models = catalogue(pass_->options);
    if (!models.contains(first.model)) {
      throw Error({"GPU " + first.id, "status.gpuModel"},
                  quote(first.model) + " is no fullModelName in the option gpu_infos");
    }
    const TfAmount& limit = held.holder.asked.limit;
    const std::int64_t peak = models.at(first.model);
    const std::int64_t tflops = limit.tflops_on(peak);
    std::vector<std::string> uuids;
    Json compute;
    Json memory;
    Json percent;
    for (const std::string& name : held.holder.gpus) {
      const TfObject gpu(*pass_->observed.find("GPU", {"", name}));
      const std::string& uuid = uuids.emplace_back(gpu["status"]["uuid"].required().text());
      if (contains(uuid, ",")) throw gpu["status"]["uuid"].expected("fit for a list of GPUs");
      compute[uuid] = (tflops + 999) / 1000;
      memory[uuid] = limit.vram;
      percent[uuid] = ((100 * tflops) + peak - 1) / peak;
    }
    for (const auto& [name, value] : {std::pair("TENSOR_FUSION_WORKER_PORT", std::to_string(port)),
                                      {"NVIDIA_VISIBLE_DEVICES", join(uuids, ",")},
                                      {"TENSOR_FUSION_CUDA_UP_LIMIT_TFLOPS", dump(compute)},
                                      {"TENSOR_FUSION_CUDA_MEM_LIMIT", dump(memory)},
                                      {"TENSOR_FUSION_CUDA_UP_LIMIT", dump(percent)}}) {
      tf_set_env(pod["spec"]["containers"][0], name, value);
    }
    pod["spec"].erase("schedulerName");
    pod["spec"]["nodeSelector"][std::string(hostname_label)] = held.node;
    pod["metadata"]["annotations"][pass_->keys.port_number] = std::to_string(port);
    for (const std::string& key : {pass_->keys.gpu_ids, pass_->keys.gpu}) {
      pod["metadata"]["annotations"][key] = join(held.holder.gpus, ",");
    }
    return pod;
  }

  TfPass* pass_;
  std::shared_ptr<TfPinnedPool> pool_;
};

}  // namespace gpualloc::detail
