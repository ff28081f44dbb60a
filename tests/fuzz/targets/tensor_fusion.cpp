// TensorFusion's annotations, claims and objects, through its allocators and planners.
// The input is {"objects": [...], "pod": ..., "options": ...}.

#include <gpualloc/tensor_fusion.hpp>
#include <gpualloc/tensor_fusion/detail/objects.hpp>

#include "../planning.hpp"

namespace fuzz::tensor_fusion {
namespace {

using namespace gpualloc::tensor_fusion;

void check_gpus(const Json& objects, const kube::Pod& pod) {
  GpuAllocator gpus;
  gpus.sync(objects, now);
  require_plain_findings(gpus.findings());
  const auto placed = attempt([&] { return gpus.place(pod, now); });
  if (!placed) return;
  if (!*placed) return require_plain(placed->refusal().message);
  require(detail::tf_list(detail::lookup((*placed)->annotations, Keys().gpu_ids)) == (*placed)->gpus,
          "the list of GPUs reads back");
}

void check_ports(const Json& objects, const Json& pod) {
  HostPorts ports;
  ports.sync(objects, now);
  require_plain_findings(ports.findings());
  const Admission admitted = ports.admit(pod, now);
  require_plain(admitted.message);
  require(pod.patch(admitted.patch()) == admitted.pod, "the patch gives the admitted pod");
  if (admitted.allowed) require(ports.admit(admitted.pod, now).pod == admitted.pod, "a reinvocation keeps the port");
}

void check_indices(const Json& objects, const Json& pod) {
  Indices indices;
  indices.sync(objects, now);
  require_plain_findings(indices.findings());
  const Admission admitted = indices.admit(pod);
  require_plain(admitted.message);
  if (admitted.pod == pod) return;
  require(attempt([&] { return decode_claim(kube::Pod::read(admitted.pod)); }).value_or(std::nullopt).has_value(),
          "a claim reads back");
  require(indices.admit(admitted.pod).pod == admitted.pod, "a reinvocation keeps the claim");
}

bool check(const Json& input) {
  const Json& objects = part(input, "objects");
  if (const Json& pod = part(input, "pod"); !pod.is_null()) {
    check_gpus(objects, kube::Pod::read(pod));
    check_ports(objects, pod);
    check_indices(objects, pod);
  }
  for (const Json& object : objects) {
    if (part(object, "kind") != "ConfigMap") continue;
    const auto address = leader_address(object);
    if (address) require(leader_address(announce_leader(*address).body) == address, "an address reads back");
  }
  static const std::vector<Planner> all = planners();
  return check_planners(all, objects, part(input, "options"), Snapshot(objects));
}

const Registration registration("tensor_fusion", on_document<check>);

}  // namespace
}  // namespace fuzz::tensor_fusion
