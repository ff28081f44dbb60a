#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/provisioning.hpp>
#include <gpualloc/tensor_fusion/detail/rollouts.hpp>
#include <gpualloc/tensor_fusion/pool_planner.hpp>
#include <set>
#include <string>

namespace gpualloc {
namespace detail {

struct TfPoolPass : TfPass {
  static void check(const Cursor& given) {
    std::ignore = given["provisioning"].boolean();
    std::ignore = given["started_at"].time();
    std::ignore = given["seed"].integer();
    TfProvisioning::catalogue(given);
  }

  static Names affected(const Keys& names, const Change& change, const Snapshot& all) {
    const std::string name = peek_meta(*change.object, "name");
    if (change.kind == "GPUNode" || change.kind == "GPUNodeClaim") {
      return {{"", peek_label_value(*change.object, names.managed_by)}};
    }
    if (change.kind == "Pod") return {};  // A rollout that waits for pods asks for its own next pass.
    if (change.kind == "TensorFusionWorkload") return {{"", tf_peek(*change.object, {"spec", "poolName"})}};
    if (change.kind == "TensorFusionCluster") return names_of(all.labelled("GPUPool", names.managed_by, name));
    Snapshot::Objects pools = change.kind == "GPUPool" ? Snapshot::Objects() : all.list("GPUPool");
    std::erase_if(pools, [&](const Json* pool) {
      if (change.kind == "SchedulingConfigTemplate")
        return tf_peek(*pool, {"spec", "schedulingConfigTemplate"}) != name;
      return change.kind == "GPUNodeClass" &&
             tf_peek(*pool, {"spec", "nodeManagerConfig", "nodeProvisioner", "nodeClass"}) != name;
    });
    return names_of(pools);
  }

  void run() {
    const Snapshot::Objects nodes = observed.labelled("GPUNode", keys.pool_prefix + self.meta.name, "true");
    if (self.meta.deleting) return tear_down(nodes);
    if (add_finalizer(self.json(), keys.finalizer)) return;
    if (!legacy) stamp_nodes();
    all_read = true;  // An unreadable Node or other pool does not make this pool's sums wrong.
    Json status;
    const TfCapacity sum = roll_up(nodes, status);
    TfRollouts rollouts(*this);
    try {
      if (const auto missing = tf_missing_template(self.json(), observed)) report(*missing);
      const bool sums_are_whole = all_read;
      rollouts.before_status(status);
      all_read = sums_are_whole;
      provision(sum, status);
    } catch (const Error& cause) {
      fail(cause);
    }
    write_status(self.json(), std::move(status), "it sums its nodes");
    rollouts.after_status();
  }

 private:
  void tear_down(const Snapshot::Objects& nodes) {
    set_phase(self.json(), "Destroying", "the pool is being deleted");
    for (const Json* order : legacy ? nodes : observed.labelled("GPUNodeClaim", keys.managed_by, self.meta.name)) {
      if (!legacy || tf_is_bought(*order)) remove(*order, "its pool is being deleted");
    }
    if (nodes.empty()) remove_finalizer(self.json(), keys.finalizer, "no node is left");
    requeue(tf_soon);
  }

  /// A node that another pool has is left to that one, or the two would undo each other's stamps.
  void stamp_nodes() {
    const TfNodeRule own(self.json(), legacy);
    const TfMembership membership(*this);
    const Snapshot::Objects all = observed.list("Node");
    for (const TfObject& node : read(all)) {
      attempt([&] {
        const TfMembership::Choice choice = membership.choose(node.meta);
        if (node.meta.deleting || !choice.known) return;
        Json body;
        Json& labels = body["metadata"]["labels"];
        if (choice.rule != nullptr && choice.rule->pool.meta.name == self.meta.name) {
          labels[keys.node_selector_hash] = own.hash;
          labels[keys.hardware_vendor] = own.vendor_of(node.meta).value_or("");
          patch(node.json(), std::move(body), "record the selector and the vendor that matched");
        } else if (choice.rule == nullptr && own.by_vendor && membership.complete()) {
          labels[keys.hardware_vendor] = nullptr;
          patch(node.json(), std::move(body), "no vendor's selector matches it");
        }
      });
    }
  }

  TfCapacity roll_up(const Snapshot::Objects& nodes, Json& status) {
    TfCapacity sum;
    std::int64_t apps = 0;
    std::set<ObjectName> legacy_apps;
    std::size_t ready = 0;
    for (const TfObject& node : read(nodes)) {
      attempt([&] {
        sum = sum + TfCapacity::read(node["status"]);
        apps += node["status"]["totalGPUPods"].integer(0, 0, INT32_MAX);
        for (const Cursor& app : node["status"]["allocationInfo"].items()) {
          legacy_apps.insert({app["namespace"].text(), app["name"].text()});
        }
        if (node.phase() == "Running") ++ready;
      });
    }
    const bool needs_nodes = TfResources::read(self["spec"]["capacityConfig"]["minResources"]) != TfResources{};
    sum.write(status);
    status["phase"] = ready == nodes.size() && (ready > 0 || !needs_nodes) ? "Running" : "Updating";
    status["totalGPUs"] = sum.gpus;
    status["runningAppsCnt"] = legacy ? std::ssize(legacy_apps) : apps;
    status["totalNodes"] = nodes.size();
    status["readyNodes"] = ready;
    status["notReadyNodes"] = nodes.size() - ready;
    return sum;
  }

  void provision(const TfCapacity& sum, Json& status) {
    if (tf_provisioning_mode(self) == "AutoSelect" || !options["provisioning"].boolean()) return;
    const Time first_seen = std::max(self.meta.created.value_or(Time()), options["started_at"].time().value_or(Time()));
    if (now < after(first_seen, 3 * tf_later)) return requeue(tf_later);
    TfProvisioning provisioning(*this);
    provisioning.run(sum, status["phase"] == "Running");
    if (provisioning.waiting()) {
      if (!legacy) status["provisioningPhase"] = "Provisioning";
      requeue(tf_later);
    } else if (self["status"]["provisioningPhase"].text() == "Provisioning") {
      status["provisioningPhase"] = "Completed";
    }
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner pool_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfPoolPass>(
      keys, "GPUPool",
      "GPUPool,Node,GPUNode,GPUNodeClaim,GPUNodeClass,TensorFusionCluster,SchedulingConfigTemplate,"
      "TensorFusionWorkload,Pod,ProviderConfig",
      R"({"provisioning": false, "instance_types": [], "started_at": null, "seed": 0})");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
