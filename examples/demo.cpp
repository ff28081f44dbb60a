// All four allocators on a small cluster: who gets what, and why one pod gets nothing.

#include <gpualloc/cluster.hpp>
#include <gpualloc/dpf/ipam.hpp>
#include <gpualloc/indices.hpp>
#include <gpualloc/ports.hpp>
#include <iostream>

namespace {

using namespace gpualloc;

constexpr std::string_view nodes = R"([
  {"kind": "Node", "metadata": {"name": "a100-1", "annotations": {"hami.io/node-nvidia-register":
    "GPU-0,10,40960,100,NVIDIA-A100,0,true:GPU-1,10,40960,100,NVIDIA-A100,0,true:"}}},
  {"kind": "Node", "metadata": {"name": "t4-1", "annotations": {"hami.io/node-nvidia-register":
    "GPU-2,10,15360,100,NVIDIA-T4,0,true:"}}},
  {"kind": "Node", "metadata": {"name": "iluvatar-1", "annotations": {"hami.io/node-MR-V100-register":
    "MR-0,10,32768,100,MR-V100,0,true:"}}}])";

constexpr std::string_view limits_by_pod = R"([
  ["train", {"nvidia.com/gpu": 1}],
  ["chat", {"nvidia.com/gpu": 1, "nvidia.com/gpumem": "20k", "nvidia.com/gpucores": 30}],
  ["embed", {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 4096}],
  ["detect", {"iluvatar.ai/MR-V100-vgpu": 1, "iluvatar.ai/MR-V100.vMem": 64}],
  ["finetune", {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 30000}]])";

constexpr std::string_view address_space =
    R"({"kind": "DPUServiceIPAM", "metadata": {"name": "pool", "namespace": "dpf"},
  "spec": {"network": {"network": "10.0.0.0/20", "prefixSize": 24, "gatewayIndex": 1, "subnetsPerDPUCluster": 4}}})";

void say_why(const Report& report) {
  std::cout << "nothing. " << report.summary() << '\n';
  for (std::size_t at = 0; at < report.size(); ++at) {
    const NodeReport node = report.node(at);
    for (const Ruling& ruling : node.objections) std::cout << "      " << node.node << ": " << ruling.message << '\n';
    for (const Ruling& ruling : node.devices)
      std::cout << "      " << node.node << ", " << ruling.device << ": " << ruling.message << '\n';
  }
}

}  // namespace

int main() {
  const Time now = std::chrono::system_clock::now();
  Cluster cluster(hami::config());
  cluster.sync(parse_json(nodes), now);
  PortAllocator ports(PortRange(40000, 41999), PortRange(42000, 61999));
  RingIndexAllocator<128> ring;

  std::cout << "Accelerator shares, host ports and ring indices\n";
  int refused = 0;
  for (const Json& entry : parse_json(limits_by_pod)) {
    Json submitted;
    submitted["metadata"] = {{"namespace", "ml"}, {"name", entry[0]}};
    submitted["spec"]["containers"][0]["resources"]["limits"] = entry[1];
    const auto pod = kube::Pod::read(cluster.admit(submitted).pod);
    std::cout << "  " << to_string(pod.owner()) << " gets ";
    const Result<Placement> placed = cluster.place(pod, now);
    if (!placed) {
      say_why(cluster.explain(pod));
      ++refused;
      continue;
    }
    const Grant& grant = placed->grants.front();
    std::cout << grant.share.memory << " MiB and " << grant.share.cores << " cores of " << grant.device << " on "
              << placed->node << ", port " << *ports.assign(pod.owner(), placed->node) << ", index " << ring.next()
              << '\n';
  }

  std::cout << "\nIP blocks of 10.0.0.0/20\n";
  const std::vector<std::string> dpu_clusters{"dpu/east", "dpu/west"};
  const auto plan = dpf::plan_ipam(parse_json(address_space), dpu_clusters);
  for (const Json& entry : plan->allocations()) {
    const Json& range = entry["ipRanges"][0];
    std::cout << "  " << entry["dpuCluster"].get<std::string>() << " gets " << range["startIP"].get<std::string>()
              << " to " << range["endIP"].get<std::string>() << '\n';
  }
  return refused == 1 ? 0 : 1;
}
