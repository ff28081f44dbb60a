#include <gpualloc/tensor_fusion/billing.hpp>
#include <gpualloc/tensor_fusion/gpu_allocator.hpp>
#include <gpualloc/tensor_fusion/planners.hpp>
#include <memory>

#include "follower.hpp"
#include "planning.hpp"

namespace gpualloc::python {
namespace {

void bind_gpu_allocator(py::module_& module) {
  using tensor_fusion::GpuAllocator;
  using tensor_fusion::GpuPlacement;
  using Self = Shared<GpuAllocator>;
  using Names = std::optional<std::vector<std::string>>;
  const tensor_fusion::GpuAllocatorOptions defaults;
  const auto now = "now"_a = py::none();
  const auto nodes = "nodes"_a = py::none();
  py::class_<GpuPlacement>(module, "GpuPlacement")
      .def_readonly("node", &GpuPlacement::node)
      .def_readonly("gpus", &GpuPlacement::gpus)
      .def_readonly("annotations", &GpuPlacement::annotations);
  py::class_<Self> type(module, "GpuAllocator");
  bind_follower(type);
  type.def(py::init([](std::string domain, Integer cap, Duration reservation, bool legacy_status) {
             return std::make_unique<Self>(
                 tensor_fusion::GpuAllocatorOptions{std::move(domain), cap, reservation, legacy_status});
           }),
           py::kw_only(), "domain"_a = defaults.domain, "max_workers_per_node"_a = defaults.max_workers_per_node,
           "reservation"_a = defaults.reservation, "legacy_status"_a = defaults.legacy_status)
      .def(
          "place",
          [](Self& self, const kube::Pod& pod, const Names& names, Now at) {
            return self->place(pod, clock(at), names ? Candidates(*names) : Candidates());
          },
          "pod"_a, nodes, py::kw_only(), now)
      .def("cancel", locked<GpuAllocator>(&GpuAllocator::cancel), "pod"_a)
      .def(
          "explain",
          [](Self& self, const kube::Pod& pod, const Names& names) {
            const Explanation all =
                without_gil([&] { return self->explain(pod, names ? Candidates(*names) : Candidates()).value(); });
            py::dict verdicts;
            for (std::size_t at = 0; at < all.size(); ++at) {
              const Verdict one = all.verdict(at);
              verdicts[to_str(one.node)] =
                  py::dict("fits"_a = one.fits, "score"_a = one.score, "reasons"_a = one.reasons);
            }
            return verdicts;
          },
          "pod"_a, nodes);
}

py::dict tf_billing(const py::object& observed, Duration period, std::string domain, bool legacy_status, Json gpu_infos,
                    const Now& now) {
  const tensor_fusion::BillingOptions options{std::move(domain), legacy_status, std::move(gpu_infos)};
  const tensor_fusion::Billing bill = with_snapshot(
      observed, [&](const Snapshot& all) { return tensor_fusion::billing(all, period, clock(now), options); });
  py::list lines;
  for (const tensor_fusion::BillingLine& line : bill.lines) {
    lines.append(py::dict("measurement"_a = line.measurement, "tags"_a = line.tags, "fields"_a = line.fields));
  }
  return py::dict("lines"_a = lines, "findings"_a = bill.findings);
}

const Area tensor_fusion_pools_area("tensor_fusion_pools", 6, [](py::module_& module) {
  using namespace tensor_fusion;
  bind_gpu_allocator(module);
  module.def("billing", &tf_billing, "observed"_a, "period"_a, py::kw_only(), "domain"_a = default_domain,
             "legacy_status"_a = false, "gpu_infos"_a = py::none(), "now"_a = py::none());
  const auto keys = "keys"_a = Keys();
  module.def("planners", &tensor_fusion::planners, keys, "options"_a = py::none());
  const std::initializer_list<std::pair<const char*, Planner (*)(const Keys&)>> makers{
      {"cluster_planner", &cluster_planner},
      {"node_planner", &node_planner},
      {"gpu_node_planner", &gpu_node_planner},
      {"gpu_planner", &gpu_planner},
      {"pool_planner", &pool_planner},
      {"compaction_planner", &compaction_planner},
      {"workload_planner", &workload_planner},
      {"connection_planner", &connection_planner},
      {"pod_planner", &pod_planner},
      {"node_class_planner", &node_class_planner},
      {"scheduling_template_planner", &scheduling_template_planner},
      {"workload_profile_planner", &workload_profile_planner},
  };
  for (const auto& [name, make] : makers) module.def(name, make, keys);
});

}  // namespace
}  // namespace gpualloc::python
