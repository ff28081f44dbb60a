#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// Where each kind of workload keeps its pod templates, and how many pods each makes.
namespace gpualloc::detail {

/// Paths are keys joined by `|`. One that starts with `^` is under the workload's `spec`, and any other under the part.
struct TemplateRule {
  /// One factor of the number of pods.
  struct Factor {
    std::string_view path{};
    std::int64_t otherwise = 1;
    std::string_view at_least{};
    std::string_view at_most{};
    std::int64_t less = 0;
  };
  enum class Form : std::uint8_t {
    whole,       // A PodTemplateSpec.
    per_node,    // The same, for one pod on each node.
    with_proxy,  // The same, to which Knative adds a container.
    inline_spec  // The members of a pod's spec stand in the part itself, as in KServe.
  };

  std::string_view group;
  std::string_view kind;
  std::string_view part;  // Under `spec`. A last key of `*` stands for each item or member.
  std::string_view pod = "template";
  Factor count{"replicas"};
  Factor times{};
  std::string_view role{};            // For a part without a name of its own.
  std::string_view other_pod{};       // The template if `pod` is absent.
  std::string_view suspended{};       // If this is true, it makes no pods.
  std::string_view scheduler{};       // The default of `^schedulerName`, if the workload names one for its pods.
  std::string_view revision_label{};  // A label that its controller gives each revision's pods.
  Form form = Form::whole;
};

inline constexpr auto template_rules = [] {
  using Rule = TemplateRule;
  constexpr Rule::Factor job{.path = "parallelism", .at_most = "completions"};
  const auto kubeflow = [](std::string_view kind, std::string_view part) { return Rule{"kubeflow.org", kind, part}; };
  const auto kserve = [](std::string_view part, std::string_view role) {
    return Rule{.group = "serving.kserve.io",
                .kind = "InferenceService",
                .part = part,
                .pod = "",
                .count = {"minReplicas"},
                .role = role,
                .form = Rule::Form::inline_spec};
  };
  const auto ray_head = [](std::string_view kind, std::string_view part) {
    return Rule{.group = "ray.io", .kind = kind, .part = part, .count = {}, .role = "head"};
  };
  const auto ray_workers = [](std::string_view kind, std::string_view part) {
    return Rule{.group = "ray.io",
                .kind = kind,
                .part = part,
                .count = {"replicas", 0, "minReplicas", "maxReplicas"},
                .times = {"numOfHosts"},
                .suspended = "suspend"};
  };
  return std::to_array<Rule>({
      {.group = "apps", .kind = "Deployment", .part = "", .revision_label = "pod-template-hash"},
      {.group = "apps", .kind = "StatefulSet", .part = "", .revision_label = "controller-revision-hash"},
      {.group = "apps", .kind = "ReplicaSet", .part = ""},
      {.group = "apps",
       .kind = "DaemonSet",
       .part = "",
       .count = {},
       .revision_label = "controller-revision-hash",
       .form = Rule::Form::per_node},
      {.group = "", .kind = "ReplicationController", .part = ""},
      {.group = "batch", .kind = "Job", .part = "", .count = job, .revision_label = "job-name"},
      {.group = "batch", .kind = "CronJob", .part = "jobTemplate|spec", .count = job, .revision_label = "job-name"},
      {.group = "argoproj.io", .kind = "Rollout", .part = "", .revision_label = "rollouts-pod-template-hash"},
      {.group = "serving.knative.dev",
       .kind = "Service",
       .part = "",
       .count = {"template|metadata|annotations|autoscaling.knative.dev/min-scale", 0},
       .form = Rule::Form::with_proxy},
      kserve("predictor", "predictor"),
      kserve("transformer", "transformer"),
      kserve("explainer", "explainer"),
      {.group = "leaderworkerset.x-k8s.io",
       .kind = "LeaderWorkerSet",
       .part = "leaderWorkerTemplate",
       .pod = "leaderTemplate",
       .count = {"^replicas"},
       .role = "leader",
       .other_pod = "workerTemplate"},
      {.group = "leaderworkerset.x-k8s.io",
       .kind = "LeaderWorkerSet",
       .part = "leaderWorkerTemplate",
       .pod = "workerTemplate",
       .count = {"^replicas"},
       .times = {.path = "size", .less = 1},
       .role = "worker"},
      {.group = "jobset.x-k8s.io",
       .kind = "JobSet",
       .part = "replicatedJobs|*",
       .pod = "template|spec|template",
       .times = {.path = "template|spec|parallelism", .at_most = "template|spec|completions"}},
      {.group = "batch.volcano.sh", .kind = "Job", .part = "tasks|*", .scheduler = "volcano"},
      kubeflow("PyTorchJob", "pytorchReplicaSpecs|*"),
      kubeflow("TFJob", "tfReplicaSpecs|*"),
      kubeflow("MPIJob", "mpiReplicaSpecs|*"),
      kubeflow("XGBoostJob", "xgbReplicaSpecs|*"),
      kubeflow("PaddleJob", "paddleReplicaSpecs|*"),
      kubeflow("JAXJob", "jaxReplicaSpecs|*"),
      ray_head("RayCluster", "headGroupSpec"),
      ray_workers("RayCluster", "workerGroupSpecs|*"),
      ray_head("RayJob", "rayClusterSpec|headGroupSpec"),
      ray_workers("RayJob", "rayClusterSpec|workerGroupSpecs|*"),
      ray_head("RayService", "rayClusterConfig|headGroupSpec"),
      ray_workers("RayService", "rayClusterConfig|workerGroupSpecs|*"),
  });
}();

/// For any other kind that has `spec.template.spec.containers`.
inline constexpr TemplateRule common_template_rule{"", "", ""};

}  // namespace gpualloc::detail
