#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/detail/pinning.hpp>
#include <gpualloc/tensor_fusion/workload_planner.hpp>
#include <string>
#include <tuple>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfWorkloadPass : TfPass {
  static void check(const Cursor& given) {
    if (!is_label_value(given["template_hash"].text())) throw given["template_hash"].expected("a label value");
    std::ignore = given["hypervisor_port"].integer(0, 1, 65535);
    std::ignore = given["seed"].integer();
    std::ignore = given["pin_workers"].boolean();
    TfPinning::catalogue(given);
    TfPinning::port_range(given);
  }

  /// A workload that waits for GPUs asks for its own next pass, so GPUs, Nodes and quotas name none.
  static Names affected(const Keys& names, const Change& change, const Snapshot& all) {
    const ObjectName changed = name_of(*change.object);
    if (change.kind == "Pod") return {{changed.ns, peek_label_value(*change.object, names.workload)}};
    if (change.kind == "SchedulingConfigTemplate") return waiting_under(changed.name, names, all);
    Snapshot::Objects workloads = all.list("TensorFusionWorkload");
    std::erase_if(workloads, [&](const Json* workload) {
      if (change.kind == "GPUPool") return tf_peek(*workload, {"spec", "poolName"}) != changed.name;
      const Json& owners = member_of(member_of(*workload, "metadata"), "ownerReferences");
      return peek_meta(*workload, "namespace") != changed.ns ||
             std::none_of(owners.begin(), owners.end(), [&](const Json& owner) {
               return tf_peek(owner, {"kind"}) == change.kind && tf_peek(owner, {"name"}) == changed.name;
             });
    });
    return names_of(workloads);
  }

  void run() {
    const bool fixed = self["spec"]["replicas"] || pins() || legacy;
    Snapshot::Objects active = tf_workers_of(observed, name_of(self.json()), keys);
    std::erase_if(active, [](const Json* pod) { return is_deleting(*pod); });
    if (self.meta.deleting) {
      for (const Json* pod : fixed ? active : Snapshot::Objects()) remove(*pod, "its workload is being deleted");
      if (actions.empty()) remove_finalizer(self.json(), keys.finalizer, "it has no worker to delete");
      return;
    }
    if (add_finalizer(self.json(), keys.finalizer)) return;
    const TfObject pool = referenced("GPUPool", {"", self["spec"]["poolName"].text()}, "spec.poolName");
    const TfWorkloadVersion version = version_for(pool, active);
    const std::string& hash = version.hash;
    // It is made before anything is deleted, so that a template that cannot be read costs no worker.
    const auto maker = fixed ? std::optional<TfWorkerMaker>(std::in_place, *this, self, pool, hash) : std::nullopt;
    if (self["status"]["podTemplateHash"].text() != hash) {
      Json status;
      status["podTemplateHash"] = hash;
      write_status(self.json(), std::move(status), "the workers' template has changed");
      return record(version);
    }
    record(version);
    const std::vector<TfPod> pods = read<TfPod>(active);
    const std::int64_t desired = tf_desired(*this, self).value_or(fixed ? 1 : std::ssize(active));
    report_status(pods, std::ssize(active), desired, fixed);
    if (maker) scale(pods, active.size() - pods.size(), static_cast<std::size_t>(desired), *maker, hash);
  }

 private:
  [[nodiscard]] bool pins() const { return options["pin_workers"].boolean(); }

  /// The workloads of a template's pools that lack workers or have unbound ones. No running worker moves.
  static Names waiting_under(const std::string& config, const Keys& names, const Snapshot& all) {
    const auto is_placed = [](const Json* pod) {
      return !is_deleting(*pod) && !tf_has_stopped(*pod) && !tf_peek(*pod, {"spec", "nodeName"}).empty();
    };
    Names waiting;
    for (const Json* pool : tf_with_field(all, "GPUPool", "spec.schedulingConfigTemplate", config)) {
      for (const Json* one : tf_with_field(all, "TensorFusionWorkload", "spec.poolName", peek_meta(*pool, "name"))) {
        const Snapshot::Objects pods = tf_workers_of(all, name_of(*one), names);
        const std::int64_t wanted = to_integer<std::int64_t>(tf_peek(*one, {"spec", "replicas"})).value_or(1);
        if (std::ranges::count_if(pods, is_placed) < std::max<std::int64_t>(wanted, std::ssize(pods))) {
          waiting.push_back(name_of(*one));
        }
      }
    }
    return waiting;
  }

  /// A hash from the option stands for no known inputs.
  [[nodiscard]] TfWorkloadVersion version_for(const TfObject& pool, const Snapshot::Objects& workers) const {
    if (std::string given = options["template_hash"].text(); !given.empty()) return {std::move(given)};
    const std::int64_t port = options["hypervisor_port"].integer(tf_default_hypervisor_port);
    const auto recorded = TfWorkloadVersion::recorded(self, keys);
    std::string stored = self["status"]["podTemplateHash"].text();
    if (stored.empty() && recorded.hash.empty()) {
      // Our first release hashed the option's port, whatever the pool's. Its workers outlast a lost status.
      const std::string first = TfWorkloadVersion::hash_with(self, pool, port);
      const auto has_it = [&](const Json* pod) { return peek_label_value(*pod, keys.pod_template_hash) == first; };
      if (std::ranges::any_of(workers, has_it)) stored = first;
    }
    return recorded.next(stored, TfWorkloadVersion::present(self, pool, port));
  }

  /// It follows the status: a hash that the record does not know is adopted, so the order is safe to cut off.
  void record(const TfWorkloadVersion& version) {
    Json body;
    body["metadata"]["annotations"][keys.adopted_hashes] = version.pool.empty() ? Json() : Json(version.text());
    patch(self.json(), std::move(body), "record what its workers' hash stands for");
  }

  /// A pod that cannot be read counts as a replica, and is never deleted.
  void scale(const std::vector<TfPod>& pods, std::size_t unreadable, std::size_t desired, const TfWorkerMaker& maker,
             const std::string& hash) {
    std::vector<const TfPod*> live;
    live.reserve(pods.size());
    for (const TfPod& pod : pods) live.push_back(&pod);
    std::ranges::sort(live, {}, [](const TfPod* pod) { return std::tie(pod->meta.created, pod->meta.name); });
    bool outdated = false;
    for (const TfPod* pod : live) {
      if (pod->label_of(keys.pod_template_hash) != hash) outdated |= remove(pod->json(), "its template is out of date");
    }
    if (outdated) return;
    for (const TfPod* pod : live) {
      if (!pod->stopped()) continue;
      warn("stopped", "WorkerStopped",
           concat("worker ", printable(pod->meta.name), " is ", pod->state, ", and is replaced"));
      remove(pod->json(), "it has stopped");
    }
    std::erase_if(live, [](const TfPod* pod) { return pod->stopped(); });
    const std::size_t have = live.size() + unreadable;
    if (have < desired) return add_workers(maker, have, std::min<std::size_t>(desired - have, 500));
    if (!pins()) std::ranges::sort(live, goes_before);
    for (std::size_t at = 0; at + desired < live.size(); ++at)
      remove(live[at]->json(), "the workload has too many workers");
  }

  /// The least advanced first; then ready for the shortest time, most restarted, newest, and by name.
  static bool goes_before(const TfPod* a, const TfPod* b) {
    const auto progress = [](const TfPod* pod) {
      return std::tuple(!pod->node.empty(), pod->state == "Running", pod->state == "Unknown",
                        pod->ready_since.has_value());
    };
    if (progress(a) != progress(b)) return progress(a) < progress(b);
    return std::tie(a->ready_since, a->restarts, a->meta.created, b->meta.name) >
           std::tie(b->ready_since, b->restarts, b->meta.created, a->meta.name);
  }

  void add_workers(const TfWorkerMaker& maker, std::size_t have, std::size_t count) {
    if (pins()) return TfPinning(*this).create(maker, count);
    if (legacy) {
      report("release", Error({self.label},
                              "its new workers wait for a scheduler, which v1.34.4 lacks; set the option pin_workers"));
    }
    for (std::size_t turn = have; turn < have + count; ++turn)
      create(maker.make(turn), "the workload has too few workers");
  }

  void report_status(const std::vector<TfPod>& pods, std::int64_t count, std::int64_t desired, bool fixed) {
    const std::int64_t ready = std::ranges::count_if(pods, &TfPod::ready);
    const std::int64_t failed = std::ranges::count(pods, "Failed", &TfPod::state);
    const bool running = failed == 0 && desired > 0 && (!fixed || ready == desired);
    const std::string progress = concat("Ready replicas: ", ready, '/', desired);
    Json status;
    status["phase"] = failed > 0 ? "Failed" : running ? "Running" : "Pending";
    Conditions conditions(self["status"]["conditions"], now);
    std::string reason = failed > 0     ? "WorkerFailed"
                         : desired == 0 ? "ScaledToZero"
                         : running      ? "WorkloadReady"
                                        : "WaitingForWorkers";
    std::string message = failed > 0 ? concat("Failed workers num: ", failed) : running || desired == 0 ? "" : progress;
    if (self["spec"]["gangScheduling"] && desired > 0 && !legacy) {
      const Cursor before = self["status"]["gang"];
      std::string phase = failed > 0 ? "Failed" : ready >= desired ? "Running" : before["phase"].text();
      const bool schedulers = phase == "Waiting" || phase == "Scheduling" || phase == "TimedOut";
      if (failed == 0 && ready < desired && !schedulers) phase = "Pending";
      status["gang"]["phase"] = phase;
      status["gang"]["desiredMembers"] = desired;
      status["gang"]["readyMembers"] = ready;
      if (phase != "Running" && phase != "Failed") {
        status["phase"] = "Pending";
        reason = "Gang" + phase;
        message = schedulers ? before["message"].text(progress) : progress;
      }
    }
    conditions.set("Ready", status["phase"] == "Running", reason, message);
    status["conditions"] = conditions.json();
    status[legacy ? "replicas" : "workerCount"] = count;
    status[legacy ? "readyReplicas" : "readyWorkers"] = ready;
    if (legacy) status["workerStatuses"] = worker_statuses(pods);
    write_status(self.json(), std::move(status), "it counts its workers");
  }

  [[nodiscard]] Json worker_statuses(const std::vector<TfPod>& pods) const {
    Json all = Json::array();
    for (const TfPod& pod : pods) {
      Json& one = all.emplace_back();
      one["workerName"] = pod.meta.name;
      one["workerPhase"] = pod.stopped() ? "Failed" : pod.ready() ? "Running" : "Pending";
      one["resourceVersion"] = pod.meta.resource_version;
      if (!pod.ip.empty()) one["workerIp"] = pod.ip;
      if (const auto port = to_integer<Port>(pod.meta.annotation(keys.port_number).value_or("")))
        one["workerPort"] = *port;
      if (const Cursor selector = pod["spec"]["nodeSelector"]) one["nodeSelector"] = selector.json();
    }
    return all;
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner workload_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfWorkloadPass>(
      keys, "TensorFusionWorkload",
      "TensorFusionWorkload,Pod,GPUPool,Deployment,ReplicaSet,StatefulSet,Job,GPU,Node,GPUResourceQuota,"
      "SchedulingConfigTemplate,ProviderConfig",
      R"({"template_hash": "", "hypervisor_port": 8001, "seed": 0, "pin_workers": false, "gpu_infos": [],
          "node_port_range": "40000-42000"})");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
