#pragma once

#include <gpualloc/kube/detail/selector.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_book.hpp>
#include <gpualloc/tensor_fusion/detail/shown_ports.hpp>
#include <gpualloc/tensor_fusion/detail/worker_pod.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// Creates workers as v1.34.4 does: each with its GPUs and a node port, pinned to their node.
/// What is in use is read from the pods on every pass.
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

  static PortAllocator port_allocator(const Cursor& options) {
    return {options["node_port_range"].parse(parse_port_flag), std::nullopt};
  }

  explicit TfPinning(TfPass& pass) : pass_(&pass), book_(pass.keys, 0), ports_(port_allocator(pass.options)) {
    for (const Json* gpu : pass.observed.labelled("GPU", pass.keys.gpu_pool, pass.self["spec"]["poolName"].text())) {
      pass.attempt([&] {
        if (const std::string ns = peek_meta(*gpu, "namespace"); !ns.empty()) {
          throw Error({peek_label("GPU", *gpu), "metadata.namespace"}, quote(ns) + " is set, and a GPU has none");
        }
        book_.set_gpu(peek_meta(*gpu, "name"), gpu);
      });
    }
    for (const Json* object : pass.observed.list("Pod")) pass.attempt([&] { count(*object); });
  }

  /// The GPUs' statuses are written first, on condition that they are as observed: of two passes that chose from the
  /// same snapshot, the second fails before it creates a pod.
  void create(const TfWorkerMaker& maker, std::size_t count) {
    std::vector<Json> pods;
    std::set<std::string> gpus;
    const auto nodes = affine_nodes();
    while (pods.size() < count) {
      const Owner id(pass_->self.meta.ns, concat('#', pods.size()));
      const kube::Meta meta = kube::Pod::read(maker.listening(tf_worker_port, false)).meta;
      const auto held =
          book_.reserve(id, meta, pass_->observed, never, nodes ? Candidates(*nodes) : Candidates(), "CompactFirst");
      const Result<Port> port = held ? ports_.assign(id, held->node) : held.refusal();
      if (!port) {
        book_.release(id);
        pass_->warn(to_string(port.refusal().reason), "ScheduleGPUFailed", port.refusal().message);
        pass_->requeue(tf_soon);
        break;
      }
      pods.push_back(pinned(maker.listening(*port, true), *held, *port));
      gpus.insert(held->holder.gpus.begin(), held->holder.gpus.end());
    }
    for (const std::string& name : gpus) {
      const TfObject gpu(*pass_->observed.find("GPU", {"", name}));
      pass_->patch_status(gpu.json(), tf_gpu_status(gpu, book_.holders(name, true)), "a new worker takes part of it");
    }
    for (Json& pod : pods) pass_->create(std::move(pod), "the workload has too few workers");
  }

 private:
  void count(const Json& object) {
    const std::string phase = tf_peek(object, {"status", "phase"});
    if (phase == "Succeeded" || phase == "Failed") return;
    const TfObject known(object);
    const Owner id = owner_of("pod", known.meta);
    pass_->attempt([&] { book_.show(id, known.meta, tf_peek(object, {"spec", "nodeName"})); });
    for (const auto& [node, port] : ShownPorts(kube::Pod::read(object), pass_->keys, ports_).ports) {
      if (!node.empty()) ports_.restore(id, port, node).value();
    }
  }

  [[nodiscard]] std::optional<std::vector<std::string>> affine_nodes() const {
    const Cursor terms = pass_->self["spec"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    if (!terms) return std::nullopt;
    const ObjectSelector selector = ObjectSelector::of_nodes(terms);
    std::vector<std::string> names;
    for (const TfObject& node : pass_->read(pass_->observed.list("Node"))) {
      if (selector.matches(node.meta)) names.push_back(node.meta.name);
    }
    return names;
  }

  [[nodiscard]] Json pinned(Json pod, const TfGpuBook::Record& held, Port port) const {
    const Device& first = *book_.find(held.holder.gpus.front());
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
    Json more;
    for (const auto& [name, value] : {std::pair("TENSOR_FUSION_WORKER_PORT", std::to_string(port)),
                                      {"NVIDIA_VISIBLE_DEVICES", join(uuids, ",")},
                                      {"TENSOR_FUSION_CUDA_UP_LIMIT_TFLOPS", dump(compute)},
                                      {"TENSOR_FUSION_CUDA_MEM_LIMIT", dump(memory)},
                                      {"TENSOR_FUSION_CUDA_UP_LIMIT", dump(percent)}}) {
      Json& variable = more["env"].emplace_back();
      variable["name"] = name;
      variable["value"] = value;
    }
    tf_merge(pod["spec"]["containers"][0], more);
    pod["spec"].erase("schedulerName");
    pod["spec"]["nodeSelector"][std::string(hostname_label)] = held.node;
    pod["metadata"]["annotations"][pass_->keys.port_number] = std::to_string(port);
    pod["metadata"]["annotations"][pass_->keys.gpu_ids] = join(held.holder.gpus, ",");
    return pod;
  }

  TfPass* pass_;
  TfGpuBook book_;
  PortAllocator ports_;
};

}  // namespace gpualloc::detail
