#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/connection_planner.hpp>
#include <gpualloc/tensor_fusion/detail/worker_pod.hpp>
#include <map>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfConnectionPass : TfPass {
  static void check(const Cursor& given) {
    std::ignore = given["pin_workers"].boolean();
    std::ignore = given["seed"].integer();
    std::ignore = given["hypervisor_port"].integer(0, 1, 65535);
  }

  static Names affected(const Keys& names, const Change& change, const Snapshot& all) {
    if (change.kind != "Pod" && change.kind != "TensorFusionWorkload") return {};
    const ObjectName changed = name_of(*change.object);
    const std::string workload = change.kind == "Pod" ? peek_label_value(*change.object, names.workload) : changed.name;
    Names connections = names_of(all.labelled("TensorFusionConnection", names.workload, workload));
    std::erase_if(connections, [&](const ObjectName& one) { return one.ns != changed.ns; });
    return connections;
  }

  void run() {
    if (self.meta.deleting) return;
    const TfObject workload =
        referenced("TensorFusionWorkload", {self.meta.ns, self.label_of(keys.workload)}, keys.workload);
    const Cursor replicas = workload["spec"]["replicas"];
    if (!replicas && !legacy && !options["pin_workers"].boolean()) return keep_own_worker(workload);
    const std::string current = self["status"]["workerName"].text();
    if (self.phase() == "Running" && still_serves(current, workload)) return;
    const std::vector<TfPod> pods = read<TfPod>(tf_workers_of(observed, name_of(workload.json()), keys));
    const auto own = std::ranges::find(pods, current, [](const TfPod& pod) { return pod.meta.name; });
    if (own != pods.end() && serves(*own)) return connect(*own);
    if (own == pods.end() && !all_read && observed.find("Pod", {self.meta.ns, current}) != nullptr) return;
    if (const TfPod* chosen = least_used(workload, pods)) return connect(*chosen);
    disconnect();
    if (replicas.integer(1) == 0) fail(replicas.error("0 leaves no worker to connect to"));
  }

 private:
  static bool serves(const TfPod& pod) { return pod.state == "Running" && !pod.meta.deleting && !pod.ip.empty(); }

  /// It spares the usual pass from reading all the workload's pods.
  bool still_serves(const std::string& name, const TfObject& workload) {
    const Json* found = observed.find("Pod", {self.meta.ns, name});
    if (found == nullptr || peek_label_value(*found, keys.workload) != workload.meta.name) return false;
    const std::vector<TfPod> pod = read<TfPod>({found});
    return !pod.empty() && serves(pod.front()) && pod.front().label_of(keys.component) != "client";
  }

  [[nodiscard]] const TfPod* least_used(const TfObject& workload, const std::vector<TfPod>& pods) const {
    std::map<std::string, std::size_t> uses;
    for (const Json* other : observed.labelled("TensorFusionConnection", keys.workload, workload.meta.name)) {
      if (peek_meta(*other, "namespace") == self.meta.ns) ++uses[tf_peek(*other, {"status", "workerName"})];
    }
    const TfPod* best = nullptr;
    for (const TfPod& pod : pods) {
      if (serves(pod) && (best == nullptr || uses[pod.meta.name] < uses[best->meta.name])) best = &pod;
    }
    return best;
  }

  void save(std::string_view phase, const std::string& worker, const std::string& url, std::string reason) {
    Json status;
    status["phase"] = phase;
    status["workerName"] = worker;
    status["connectionURL"] = url;
    write_status(self.json(), std::move(status), std::move(reason));
  }

  /// A running connection keeps its URL: the version in it is that of the moment of selection.
  void connect(const TfPod& pod) {
    const std::string& name = pod.meta.name;
    if (self.phase() == "Running" && self["status"]["workerName"].text() == name) return;
    const bool pinned = options["pin_workers"].boolean() || pod.meta.annotation(keys.gpu);
    const std::int64_t port =
        pinned ? pod["metadata"]["annotations"][keys.port_number].required().integer(0, 1, 65535) : tf_worker_port;
    const std::string& version = pod.meta.resource_version;
    const std::string url = concat("native+", pod.ip, '+', port, '+', name, '-', version.empty() ? "0" : version);
    const std::string why = concat("worker ", printable(name), " serves it");
    Json body;
    body["metadata"]["labels"][keys.worker_name] = name;
    if (name.size() <= 63) patch(self.json(), std::move(body), why);  // A longer name is no label value.
    save("Running", name, url, why);
    event(self.json(), "Normal", "WorkerSelected", why);
    event(self.json(), "Normal", "ConnectionReady", "its URL is " + printable(url));
  }

  void disconnect() {
    const bool lost = !self["status"]["workerName"].text().empty() || self.phase() == "Failed";
    save(lost ? "Failed" : "Pending", "", "", "it has no running worker");
    requeue(tf_later);
  }

  void keep_own_worker(const TfObject& workload) {
    const std::string hash = workload["status"]["podTemplateHash"].text();
    const Json* found = observed.find("Pod", name_of(self.json()));
    const auto pod = found == nullptr ? std::nullopt : std::optional<TfPod>(std::in_place, *found);
    if (pod && (pod->label_of(keys.workload) != workload.meta.name || pod->label_of(keys.component) != "worker")) {
      throw Error({self.label, "metadata.name"}, quote(self.meta.name) + " is taken by a pod that is not its worker");
    }
    const bool spent = pod && (pod->stopped() || (!hash.empty() && pod->label_of(keys.pod_template_hash) != hash));
    if (pod && !spent && serves(*pod)) return connect(*pod);
    disconnect();
    if (hash.empty() || (pod && !spent)) return;
    const Json* pool = observed.find("GPUPool", {"", workload["spec"]["poolName"].text()});
    if (pool == nullptr) throw workload["spec"]["poolName"].expected("a GPUPool");
    Json worker = TfWorkerMaker(*this, workload, TfObject(*pool), hash).make(0);
    if (pod) {
      remove(pod->json(), pod->stopped() ? "it has stopped" : "its template is out of date");
      return;
    }
    worker["metadata"].erase("generateName");
    worker["metadata"]["name"] = self.meta.name;
    worker["metadata"]["annotations"][keys.dedicated_worker] = "true";
    create(std::move(worker), "the connection has no worker of its own");
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner connection_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfConnectionPass>(
      keys, "TensorFusionConnection", "TensorFusionConnection,TensorFusionWorkload,Pod,GPUPool,ProviderConfig",
      R"({"pin_workers": false, "seed": 0, "hypervisor_port": 8001})");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
