// The core of a controller that places pods on shared GPUs, with constants in place of its I/O.

#include <gpualloc/cluster.hpp>
#include <iostream>

using namespace gpualloc;

constexpr std::string_view node_text = R"({"kind": "Node", "metadata": {"name": "n1",
  "annotations": {"hami.io/node-nvidia-register": "GPU-0,10,16000,100,NVIDIA-T4,0,true:"}}})";

Json wanting(const std::string& name, int memory) {
  Json pod = {{"kind", "Pod"}, {"metadata", {{"namespace", "ml"}, {"name", name}, {"uid", "uid-of-" + name}}}};
  pod["spec"]["containers"][0]["resources"]["limits"] = {{"nvidia.com/gpu", 1}, {"nvidia.com/gpumem", memory}};
  return pod;
}

int main() {
  const Time now = std::chrono::system_clock::now();
  const Json node = parse_json(node_text);
  Cluster cluster(hami::config());
  cluster.sync(Json::array({node}), now);  // In a controller: all the Nodes and Pods.

  Json train = wanting("train", 12000);
  const Result<Placement> placed = cluster.place(kube::Pod::read(train), now);
  if (!placed) return 1;
  std::cout << placed->node << ' ' << placed->grants[0].device << '\n';  // n1 GPU-0

  train.merge_patch(placed->merge_patch());
  train["spec"]["nodeName"] = placed->node;
  cluster.apply({{"type", "MODIFIED"}, {"object", train}}, now);

  const kube::Pod tune = kube::Pod::read(wanting("tune", 8000));
  if (const auto refused = cluster.place(tune, now); !refused) std::cout << refused.refusal().message << '\n';

  Cluster restarted(hami::config());
  restarted.sync(Json::array({node, train}), now);
  const bool still_taken = !restarted.place(tune, now);
  restarted.apply({{"type", "DELETED"}, {"object", train}}, now);
  return still_taken && restarted.place(tune, now) ? 0 : 1;
}
