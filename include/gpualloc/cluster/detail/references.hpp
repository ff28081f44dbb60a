#pragma once

#include <functional>
#include <gpualloc/core/note.hpp>
#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/meta.hpp>
#include <optional>
#include <string>
#include <vector>

// The workloads whose templates are in another object. Each becomes a workload that holds them itself.
namespace gpualloc::detail {

/// Finds an object by its kind, namespace and name; null if the input lacks it.
using ObjectLookup = std::function<const Json*(std::string_view kind, std::string_view ns, std::string_view name)>;

struct Resolved {
  Json workload;
  std::vector<Note> doubts{};
};

inline Note missing_reference(std::string_view kind, std::string_view name) {
  return {"template",
          concat("its pod template is in ", printable(kind), ' ', quote(name), ", which is not in the input")};
}

/// A template of one container and nothing else, for a workload whose real one is not known.
inline Json bare_template() {
  Json bare;
  bare["spec"]["containers"][0]["name"] = "node";
  return bare;
}

inline Resolved resolve_rollout(const Cursor& root, const std::string& ns, const ObjectLookup& find) {
  const Cursor reference = root["spec"]["workloadRef"];
  const std::string kind = reference["kind"].text("Deployment");
  const std::string name = reference["name"].required().text();
  const Json* other = find(kind, ns, name);
  Resolved resolved{root.json()};
  if (other == nullptr) resolved.doubts.push_back(missing_reference(kind, name));
  resolved.workload["spec"]["template"] =
      other == nullptr ? bare_template() : Cursor(*other, {name})["spec"]["template"].required().json();
  return resolved;
}

/// A TrainJob is its runtime's JobSet, with the trainer's number of nodes and resources.
inline Resolved resolve_train_job(const Cursor& root, const std::string& ns, const ObjectLookup& find) {
  const Cursor reference = root["spec"]["runtimeRef"].required();
  const std::string kind = reference["kind"].text("ClusterTrainingRuntime");
  const std::string name = reference["name"].required().text();
  const Json* runtime = find(kind, kind == "TrainingRuntime" ? ns : "", name);
  Resolved resolved{Json::object()};
  Json& job_set = resolved.workload;
  job_set["apiVersion"] = "jobset.x-k8s.io/v1alpha2";
  job_set["kind"] = "JobSet";
  job_set["metadata"] = root["metadata"].json();
  std::int64_t nodes = 1;
  if (runtime == nullptr) {
    resolved.doubts.push_back(missing_reference(kind, name));
    job_set["spec"]["replicatedJobs"][0]["name"] = "node";
    job_set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"] = bare_template();
  } else {
    const Cursor spec = Cursor(*runtime, {name})["spec"];
    job_set["spec"]["replicatedJobs"] = spec["template"]["spec"]["replicatedJobs"].required().json();
    nodes = spec["mlPolicy"]["numNodes"].integer(1, 0, INT32_MAX);
  }
  const Cursor trainer = root["spec"]["trainer"];
  const std::vector<Cursor> jobs = Cursor(job_set, {name})["spec"]["replicatedJobs"].items();
  for (std::size_t at = 0; at < jobs.size(); ++at) {
    const std::string step =
        jobs[at]["template"]["metadata"]["labels"]["trainer.kubeflow.org/trainjob-ancestor-step"].text();
    if (jobs[at]["name"].text() != "node" && step != "trainer") continue;
    const std::vector<Cursor> containers = jobs[at]["template"]["spec"]["template"]["spec"]["containers"].items();
    Json& job = job_set["spec"]["replicatedJobs"][at]["template"]["spec"];
    job["parallelism"] = job["completions"] = trainer["numNodes"].integer(nodes, 0, INT32_MAX);
    for (std::size_t own = 0; own < containers.size() && trainer["resourcesPerNode"]; ++own) {
      if (containers[own]["name"].text() == "node" || containers.size() == 1)
        job["template"]["spec"]["containers"][own]["resources"] = trainer["resourcesPerNode"].json();
    }
  }
  return resolved;
}

/// Empty for a workload that holds its own templates. @throws Error if it is malformed.
inline std::optional<Resolved> resolve(const Cursor& root, const TypeMeta& type, const std::string& ns,
                                       const ObjectLookup& find) {
  if (type.is("trainer.kubeflow.org", "TrainJob")) return resolve_train_job(root, ns, find);
  if (type.is("argoproj.io", "Rollout") && root["spec"]["workloadRef"]) return resolve_rollout(root, ns, find);
  return std::nullopt;
}

}  // namespace gpualloc::detail
