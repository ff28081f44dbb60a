// `explain` with kube-scheduler's checks on a large cluster, beside `explain` without them and one pass over the pods.

#include <benchmark/benchmark.h>

#include <array>
#include <gpualloc/cluster.hpp>
#include <string>
#include <vector>

namespace {

using namespace gpualloc;
using detail::concat;

constexpr int nodes = 5'000;
constexpr int pods_on_a_node = 16;
constexpr int apps = 997;

Json node(int number) {
  const std::string name = concat("gpu-node-", 100'000 + number);
  std::string devices;
  for (int index = 0; index < 8; ++index)
    devices += concat("GPU-", number, '-', index, ",10,81920,100,NVIDIA-A100,0,true,", index, ",hami-core:");
  Json made;
  made["kind"] = "Node";
  made["metadata"]["name"] = name;
  made["metadata"]["annotations"]["hami.io/node-nvidia-register"] = devices;
  made["metadata"]["labels"]["kubernetes.io/hostname"] = name;
  made["metadata"]["labels"]["kubernetes.io/os"] = "linux";
  made["metadata"]["labels"]["topology.kubernetes.io/zone"] = concat("zone-", number % 5);
  made["spec"] = parse_json(R"({"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]})");
  made["status"]["allocatable"] = parse_json(
      R"({"cpu": "128", "memory": "1Ti", "pods": "110", "ephemeral-storage": "2Ti", "nvidia.com/gpu": "80"})");
  return made;
}

Json pod(const std::string& name, int app) {
  static const Json spec = parse_json(R"({
    "schedulerName": "hami-scheduler",
    "nodeSelector": {"kubernetes.io/os": "linux"},
    "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
    "containers": [{"name": "main", "resources": {"limits":
      {"cpu": "4", "memory": "16Gi", "nvidia.com/gpu": "1", "nvidia.com/gpumem": "20000"}}}]})");
  Json made;
  made["kind"] = "Pod";
  made["metadata"]["namespace"] = concat("team-", app % 4);
  made["metadata"]["name"] = made["metadata"]["uid"] = name;
  made["metadata"]["labels"]["app"] = concat("service-", app);
  made["metadata"]["labels"]["pod-template-hash"] = concat("7d9c5b", app);
  made["spec"] = spec;
  return made;
}

struct Scene {
  Cluster cluster{hami::config()};
  std::vector<kube::Meta> pods{};

  Scene() {
    Json objects = Json::array();
    for (int at = 0; at < nodes; ++at) objects.push_back(node(at));
    for (int at = 0; at < nodes * pods_on_a_node; ++at) {
      const int on = at / pods_on_a_node;
      Json made = pod(concat("pod-", at), at % apps);
      Json& annotations = made["metadata"]["annotations"];
      made["spec"]["nodeName"] = annotations["hami.io/vgpu-node"] = concat("gpu-node-", 100'000 + on);
      annotations["hami.io/vgpu-devices-allocated"] = concat("GPU-", on, '-', at % 8, ",NVIDIA,20000,0:;");
      pods.push_back(kube::Pod::read(made).meta);
      objects.push_back(std::move(made));
    }
    cluster.sync(objects, Time());
  }
};

const Scene& scene() {
  static const Scene made;
  return made;
}

/// `rule` is merged into the pod's spec, and must keep it off `barred` nodes.
void explain(benchmark::State& state, bool scheduler_checks, const char* rule, int barred) {
  const Cluster& cluster = scene().cluster;
  Json asking = pod("new", 0);
  asking["spec"].update(parse_json(rule));
  const Question question{.scheduler_checks = scheduler_checks};
  for ([[maybe_unused]] auto step : state) benchmark::DoNotOptimize(cluster.explain(asking, question).size());
  const Report report = cluster.explain(asking, question);
  int fitting = 0;
  for (std::size_t at = 0; at < report.size(); ++at) fitting += report.fits(at) ? 1 : 0;
  if (fitting != nodes - barred) state.SkipWithError(concat(fitting, " nodes fit").c_str());
}

/// The least that a selector costs without an index: each pod's namespace and one label.
void pass_over_pods(benchmark::State& state) {
  const std::vector<kube::Meta>& pods = scene().pods;
  for ([[maybe_unused]] auto step : state) {
    int matching = 0;
    for (const kube::Meta& meta : pods) matching += meta.ns == "team-0" && meta.label("app") == "service-0" ? 1 : 0;
    benchmark::DoNotOptimize(matching);
  }
}

constexpr const char* apart = R"({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
  [{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "service-0"}}}]}}})";
constexpr const char* spread = R"({"topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
  "topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "service-0"}}}]})";
constexpr int replicas = ((nodes * pods_on_a_node) + apps - 1) / apps;

BENCHMARK(pass_over_pods)->Iterations(100);
BENCHMARK_CAPTURE(explain, devices, false, "{}", 0)->Iterations(100);
BENCHMARK_CAPTURE(explain, checks, true, "{}", 0)->Iterations(100);
BENCHMARK_CAPTURE(explain, anti_affinity, true, apart, replicas)->Iterations(100);
BENCHMARK_CAPTURE(explain, topology_spread, true, spread, replicas)->Iterations(100);

}  // namespace
