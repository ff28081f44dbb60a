#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/claims.hpp>
#include <gpualloc/tensor_fusion/detail/labels.hpp>
#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <gpualloc/tensor_fusion/pod_planner.hpp>
#include <string>

namespace gpualloc {
namespace detail {

struct TfPodPass : TfPass {
  static Names affected(const Keys& names, const Change& change, const Snapshot& all) {
    const ObjectName changed = name_of(*change.object);
    if (change.kind == "TensorFusionConnection") return {{changed.ns, client_of(TfObject(*change.object))}};
    if (change.kind != "TensorFusionWorkload") return {};
    Snapshot::Objects pods = all.list("Pod");
    std::erase_if(pods, [&](const Json* pod) {
      return peek_meta(*pod, "namespace") != changed.ns ||
             tf_annotation(*pod, names.pending_owned_workload) != changed.name;
    });
    return names_of(pods);
  }

  void run() {
    const bool worker = is_tf_worker(self.meta, keys);
    const bool client = self.label_of(keys.component) == "client" || (legacy && self.label_of(keys.enabled) == "true");
    is_concerned = worker || client;
    if (!is_concerned) return;
    const TfPod pod(self.json());
    tell_allocators(pod, worker);
    if (pod.meta.deleting) {
      if (worker) recount();
      remove_finalizer(self.json(), keys.finalizer, "what it holds is freed when it stops or is gone");
      return;
    }
    if (worker ? add_finalizer(self.json(), keys.finalizer)
               : remove_finalizer(self.json(), keys.finalizer, "a client needs no clean-up")) {
      return;
    }
    try {
      own_workload();
      if (!worker && !pod.stopped()) create_connection();
    } catch (const Error& cause) {
      fail(cause);
    }
  }

 private:
  /// v1.34.4's connections have no `clientPod`.
  static std::string client_of(const TfObject& connection) {
    const auto owner = connection.controller();
    return connection["spec"]["clientPod"].text(owner ? (*owner)["name"].text() : "");
  }

  /// `HostPorts`, `Indices` and `GpuAllocator` do all this by themselves when they are given the pod's event.
  void tell_allocators(const TfPod& pod, bool worker) {
    const auto shows = [&](const std::string& key) { return pod.meta.annotation(key).has_value(); };
    const bool starting = pod.state != "Running" && !pod.stopped() && !pod.meta.deleting;
    Json work;
    if (pod.stopped() && tf_held_gpus(pod.meta, keys)) work["gpus"] = "release";
    if (pod.stopped() && shows(keys.port_number)) work["host_port"] = "release";
    if (worker && !starting && shows(keys.index)) work["index_lock"] = "release";
    if (worker && starting && !pod.node.empty() && !shows(keys.index) &&
        tensor_fusion::decode_claim(kube::Pod::read(self.json()), keys)) {
      work["index_lock"] = "take";
    }
    const std::string why = pod.meta.deleting && !pod.stopped() ? "it is terminating" : "it is " + printable(pod.state);
    if (!work.is_null()) host(self.json(), "update-allocators", std::move(work), why);
  }

  /// The counter is set to the number of the owner's pods that remain, so a repeated pass changes nothing.
  void recount() {
    const std::string key(self.meta.annotation(keys.pod_counter_key).value_or(""));
    const Json owner = key.empty() ? Json() : controller_of(self);
    if (tf_annotation(owner, key).empty()) return;
    const auto counters = [note = keys.pod_counter_key](const Json& pod) {
      TfValues all;
      if (is_deleting(pod) || tf_annotation(pod, note).empty()) return all;
      for (const Json& one : member_of(member_of(pod, "metadata"), "ownerReferences")) {
        all.push_back(concat(tf_peek(one, {"uid"}), ' ', tf_annotation(pod, note)));
      }
      return all;
    };
    const ObjectIndex by_counter{"Pod", keys.pod_counter_key, counters};
    const std::string own = concat(peek_meta(owner, "uid"), ' ', key);
    const std::size_t count = SnapshotAccess::indexed(observed, by_counter, own).size();
    Json body;
    body["metadata"]["annotations"][key] = count == 0 ? Json() : Json(std::to_string(count));
    patch(owner, std::move(body), concat("it has ", counted(count, "TensorFusion pod"), " left"));
  }

  void own_workload() {
    const auto name = self.meta.annotation(keys.pending_owned_workload);
    if (!name) return;
    const TfObject workload =
        referenced("TensorFusionWorkload", {self.meta.ns, std::string(*name)}, keys.pending_owned_workload);
    Json owned;
    owned["metadata"]["ownerReferences"] = controlled_by(workload, self);
    patch(workload.json(), std::move(owned), "it was made for this pod, and goes with it");
    Json done;
    done["metadata"]["annotations"][keys.pending_owned_workload] = nullptr;
    patch(self.json(), std::move(done), "it now owns its workload");
  }

  void create_connection() {
    std::string workload = tf_annotation(self.json(), keys.selected_workload);
    if (legacy && workload.empty()) workload = tf_annotation(self.json(), keys.workload);
    for (const Cursor& container : self["spec"]["containers"].items()) {
      ObjectName name;
      for (const Cursor& variable : container["env"].items()) {
        if (variable["name"].text() == "TENSOR_FUSION_CONNECTION_NAME") name.name = variable["value"].text();
        if (variable["name"].text() == "TENSOR_FUSION_CONNECTION_NAMESPACE") name.ns = variable["value"].text();
      }
      if (workload.empty() || name.name.empty() || name.ns.empty()) continue;
      if (name.ns != self.meta.ns) {  // The garbage collector deletes an object whose owner is in another namespace.
        throw container["env"].error(
            concat("TENSOR_FUSION_CONNECTION_NAMESPACE: ", quote(name.ns), " is not the pod's namespace"));
      }
      if (observed.find("TensorFusionConnection", name) != nullptr) return;
      Json connection = child("TensorFusionConnection", name.name, self);
      connection["metadata"]["labels"][keys.workload] = workload;
      connection["spec"]["workloadName"] = workload;
      if (!legacy) connection["spec"]["clientPod"] = self.meta.name;
      return create(std::move(connection), "the client has no connection");
    }
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner pod_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfPodPass>(
      keys, "Pod", "Pod,TensorFusionWorkload,TensorFusionConnection,Deployment,ReplicaSet,StatefulSet,DaemonSet,Job");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
