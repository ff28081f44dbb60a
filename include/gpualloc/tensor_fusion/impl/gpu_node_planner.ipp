#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/bought_nodes.hpp>
#include <gpualloc/tensor_fusion/detail/discovery.hpp>
#include <gpualloc/tensor_fusion/detail/gpu_request.hpp>
#include <gpualloc/tensor_fusion/detail/hypervisor_care.hpp>
#include <gpualloc/tensor_fusion/detail/labels.hpp>
#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <gpualloc/tensor_fusion/gpu_node_planner.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfGpuNodePass : TfPass {
  static void check(const Cursor& given) {
    TfHypervisorCare::check(given);
    std::ignore = given["progressive_migration"].boolean();
  }

  static Names affected(const Keys& names, const Change& change, const Snapshot& all) {
    const Json& object = *change.object;
    const std::string name = peek_meta(object, "name");
    const auto in_pool = [&](const std::string& pool) {
      return names_of(all.labelled("GPUNode", names.pool_prefix + pool, "true"));
    };
    if (change.kind == "GPUPool") return in_pool(name);
    if (change.kind == "GPUNodeClaim") return names_of(all.labelled("GPUNode", names.node_provisioner, name));
    if (change.kind == "TensorFusionCluster") return names_of(all.labelled("GPUNode", names.cluster, name));
    if (change.kind == "GPU") return {{"", peek_label_value(object, names.managed_by)}};
    if (change.kind == "Node") return on_node(name, all);
    if (change.kind == "Pod") return served_by(object, names, all);
    if (change.kind == "Job" && name.starts_with(tf_discovery_prefix)) {
      return {{"", name.substr(tf_discovery_prefix.size())}};
    }
    return {};  // A changed template reaches the nodes through their pool's version.
  }

  void run() {
    if (self.meta.deleting) return tear_down();
    const std::string pool_name = tf_pool_of(self.meta, keys);
    if (add_finalizer(self.json(), keys.finalizer) || pool_name.empty()) return;
    const Json* found = observed.find("Node", {"", tf_node_name(self.json())});
    if (found == nullptr && legacy && tf_awaits_node(self.json())) return tf_await_node(*this);
    if (found == nullptr || is_deleting(*found)) {
      remove(self.json(), "its node is gone or being deleted");
      return;
    }
    const TfObject node(*found);
    const TfObject pool = referenced("GPUPool", {"", pool_name}, keys.pool_prefix + pool_name);
    std::vector<TfObject> gpus = read(observed.labelled("GPU", keys.managed_by, self.meta.name));
    const bool has_gpus = !gpus.empty();
    std::erase_if(gpus, [&](const TfObject& gpu) { return gpu.meta.annotation(keys.gpu_missing_since).has_value(); });
    if (legacy) discover(pool, has_gpus);
    const std::string upgrade = node.label_of("nvidia.com/gpu-driver-upgrade-state");
    if (!upgrade.empty() && upgrade != "upgrade-done") {
      requeue(tf_later);
    } else if (const std::string why = TfHypervisorCare(*this, node, pool).run(); !why.empty()) {
      set_phase(self.json(), "Pending", why);
      return set_gpus(gpus, "Pending", why);
    } else if (has_gpus) {
      return roll_up(node, pool, gpus);
    }
    if (self.phase().empty()) set_phase(self.json(), "Pending", "it is new");
  }

 private:
  static Names on_node(const std::string& node, const Snapshot& all) {
    Names found;
    if (all.listed("GPUNode")) found = names_of(tf_with_field(all, "GPUNode", "status.kubernetesNodeName", node));
    return found.empty() ? Names{{"", node}} : found;
  }

  /// A hypervisor's name may be shortened, so it is the last thing to go by.
  static Names served_by(const Json& pod, const Keys& names, const Snapshot& all) {
    const std::string name = peek_meta(pod, "name");
    const std::string node = tf_peek(pod, {"spec", "nodeName"});
    const std::string component = peek_label_value(pod, names.component);
    if (component == "worker" || TfHypervisorCare::is_device_plugin(pod)) return on_node(node, all);
    if (!name.starts_with(tf_hypervisor_prefix)) return {};
    const TfObject hypervisor(pod);
    if (const auto owner = hypervisor.controller(); owner && (*owner)["kind"].text() == "GPUNode") {
      return {{"", (*owner)["name"].text()}};
    }
    return node.empty() ? Names{{"", name.substr(tf_hypervisor_prefix.size())}} : on_node(node, all);
  }

  void tear_down() {
    depends_on_release = true;
    set_phase(self.json(), "Destroying", "it is being deleted");
    const bool has_instance = legacy && tf_is_bought(self.json()) && has_finalizer(self.json(), keys.finalizer);
    if (has_instance && tf_terminate_instance(*this)) return;
    remove_finalizer(self.json(), keys.finalizer, "it has nothing to clean up");
  }

  /// A pool that cannot discover GPUs still keeps its nodes.
  void discover(const TfObject& pool, bool has_gpus) {
    const std::string node = self["status"]["kubernetesNodeName"].text();
    try {
      if (!node.empty() && observed.listed("Job")) {
        tf_discover(*this, pool, node);
      } else if (!node.empty() && !has_gpus) {
        report("undiscovered",
               Error({self.label}, "has no GPUs, and no discovery Job is made, as Jobs are not listed"));
      }
    } catch (const Error& cause) {
      fail(cause);
    }
  }

  /// A GPU without a status has none of the fields that a first write would need.
  void set_gpus(const std::vector<TfObject>& gpus, std::string_view phase, const std::string& why) {
    for (const TfObject& gpu : gpus) {
      if (!tf_peek(gpu.json(), {"status", "phase"}).empty()) set_phase(gpu.json(), phase, why);
    }
  }

  /// `amount * percent / 100`, rounded down.
  static Quantity part_of(const Cursor& percent, std::int64_t otherwise, std::int64_t least, std::int64_t most,
                          Int128 thousandths) {
    const Int128 part = thousandths * percent.integer(otherwise, least, most) / 100'000;
    if (part > INT64_MAX) throw percent.error("makes a total that is out of range");
    return Quantity(static_cast<std::int64_t>(part));
  }

  [[nodiscard]] TfResources oversold(const TfObject& pool, const TfResources& total) const {
    const Cursor ratios = pool["spec"]["capacityConfig"]["oversubscription"];
    if (!ratios) return total;
    const auto size = [&](std::string_view key) {
      return Int128{tf_amount(self["status"]["nodeInfo"][key], false)} * 1000;
    };
    return {part_of(ratios["tflopsOversellRatio"], 500, 100, 100'000, total.tflops.milli_value()),
            total.vram + part_of(ratios["vramExpandToHostDisk"], 70, 0, 100, size("dataDiskSize")) +
                part_of(ratios["vramExpandToHostMem"], 50, 0, 100, size("ramSize"))};
  }

  /// The limits of the workers on the GPUs, whose TFLOPS are given in thousandths.
  TfResources limits_on(const std::map<std::string, std::int64_t>& gpus) {
    TfResources sum;
    for (const auto& gpu : gpus) {
      for (const TfObject& pod : read(tf_holders_of(observed, gpu.first, keys))) {
        attempt([&] {
          const TfAmount limit = TfAmount::limit_of(pod.meta, keys);
          sum = sum + TfResources{tf_thousandths(limit.tflops_on(gpu.second)), tf_bytes(limit.vram)};
        });
      }
    }
    return sum;
  }

  void roll_up(const TfObject& node, const TfObject& pool, const std::vector<TfObject>& gpus) {
    TfCapacity sum;
    std::map<std::string, std::int64_t> counted_gpus;
    std::set<std::string> uids;
    Json pods = Json::object();
    std::set<std::string> app_names;
    Json apps = Json::array();
    for (const TfObject& gpu : gpus) {
      attempt([&] {
        const Cursor status = gpu["status"];
        if (!status["capacity"] || !status["available"]) return;
        const std::int64_t tflops = tf_amount(status["capacity"]["tflops"], true);
        sum = sum + TfCapacity{TfResources::read(status["capacity"]), TfResources::read(status["available"])};
        counted_gpus[gpu.meta.name] = tflops;
        for (const Cursor& app : status["runningApps"].items()) {
          if (app_names.insert(app["name"].text()).second) apps.push_back(app.json());
          for (const Cursor& pod : app["pods"].items()) {
            uids.insert(pod["uid"].text());
            pods[gpu.meta.name].push_back(pod.json());
          }
        }
      });
    }
    sum.oversold = oversold(pool, sum.total);
    sum.oversold_available = sum.oversold - limits_on(counted_gpus);
    Json status;
    sum.write(status);
    status["phase"] = "Running";
    if (legacy) {
      status["allocationInfo"] = std::move(apps);
    } else {
      status["allocatedPods"] = replacing(self["status"]["allocatedPods"].json(), std::move(pods));
      status["totalGPUPods"] = uids.size();
    }
    write_status(self.json(), std::move(status), "it sums its GPUs");
    set_gpus(gpus, "Running", "its node is running");
    if (const std::string name = self.label_of(keys.node_provisioner); !legacy && !name.empty()) {
      if (const Json* claim = observed.find("GPUNodeClaim", {"", name}))
        set_phase(*claim, "Bound", "its node is running");
    }
    if (options["progressive_migration"].boolean()) taint(node, sum.available != sum.total);
  }

  void taint(const TfObject& node, bool in_use) {
    Json ours;
    ours["key"] = keys.used_by;
    ours["value"] = keys.prefix;
    ours["effect"] = "PreferNoSchedule";
    Json body;
    Json& taints = body["spec"]["taints"] = Json::array();
    bool present = false;
    for (const Cursor& one : node["spec"]["taints"].items()) {
      const bool own = one["key"].text() == keys.used_by && one["effect"].text() == "PreferNoSchedule";
      present = present || own;
      if (!own || in_use) taints.push_back(one.json());
    }
    if (in_use && !present) taints.push_back(std::move(ours));
    patch(node.json(), std::move(body), in_use ? "TensorFusion uses its GPUs" : "TensorFusion uses none of its GPUs");
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner gpu_node_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfGpuNodePass>(
      keys, "GPUNode", "GPUNode,Node,GPUPool,GPU,Pod,GPUNodeClaim,SchedulingConfigTemplate,TensorFusionCluster,Job",
      R"({"hypervisor_namespace": "tensor-fusion-sys", "progressive_migration": false, "isolation_policy": null,
          "hypervisor_max_crash_count": 5, "wait_for_device_plugin": false})");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
