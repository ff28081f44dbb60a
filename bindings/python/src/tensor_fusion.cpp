#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>
#include <gpualloc/tensor_fusion/leader.hpp>
#include <gpualloc/tensor_fusion/pod_state.hpp>
#include <memory>

#include "follower.hpp"
#include "holdings.hpp"
#include "note.hpp"

namespace gpualloc::python {
namespace {

namespace tf = tensor_fusion;

void bind_tf_keys(py::module_& module) {
  using tf::Keys;
  py::class_<Keys> type(module, "Keys");
  type.def(py::init<std::string_view>(), "domain"_a = tf::default_domain);
  const std::initializer_list<std::pair<const char*, std::string Keys::*>> members{
      {"domain", &Keys::domain},
      {"api_version", &Keys::api_version},
      {"host_port", &Keys::host_port},
      {"port_name", &Keys::port_name},
      {"port_number", &Keys::port_number},
      {"port_token", &Keys::port_token},
      {"index", &Keys::index},
      {"index_resource", &Keys::index_resource},
      {"component", &Keys::component},
      {"workload", &Keys::workload},
      {"workload_profile", &Keys::workload_profile},
      {"worker_name", &Keys::worker_name},
      {"pod_template_hash", &Keys::pod_template_hash},
      {"inject_container", &Keys::inject_container},
      {"dedicated_worker", &Keys::dedicated_worker},
      {"selected_workload", &Keys::selected_workload},
      {"pending_owned_workload", &Keys::pending_owned_workload},
      {"pod_counter_key", &Keys::pod_counter_key},
      {"gpu_pool", &Keys::gpu_pool},
      {"gpu_count", &Keys::gpu_count},
      {"tflops_request", &Keys::tflops_request},
      {"tflops_limit", &Keys::tflops_limit},
      {"compute_percent_request", &Keys::compute_percent_request},
      {"compute_percent_limit", &Keys::compute_percent_limit},
      {"vram_request", &Keys::vram_request},
      {"vram_limit", &Keys::vram_limit},
      {"qos", &Keys::qos},
      {"isolation", &Keys::isolation},
      {"gpu_model", &Keys::gpu_model},
      {"vendor", &Keys::vendor},
      {"gpu_indices", &Keys::gpu_indices},
      {"partition_id", &Keys::partition_id},
      {"container_gpu_count", &Keys::container_gpu_count},
      {"gpu_ids", &Keys::gpu_ids},
      {"gang_enabled", &Keys::gang_enabled},
      {"gang_min_members", &Keys::gang_min_members},
      {"gang_timeout", &Keys::gang_timeout},
      {"gang_desired_members", &Keys::gang_desired_members},
      {"gang_required_members", &Keys::gang_required_members},
      {"gang_group_key", &Keys::gang_group_key},
      {"finalizer", &Keys::finalizer},
      {"managed_by", &Keys::managed_by},
      {"pool_prefix", &Keys::pool_prefix},
      {"is_default_pool", &Keys::is_default_pool},
      {"cluster", &Keys::cluster},
      {"node_class", &Keys::node_class},
      {"node_provisioner", &Keys::node_provisioner},
      {"node_selector_hash", &Keys::node_selector_hash},
      {"hardware_vendor", &Keys::hardware_vendor},
      {"gpu_vendor", &Keys::gpu_vendor},
      {"hourly_pricing", &Keys::hourly_pricing},
      {"orphan", &Keys::orphan},
      {"used_by", &Keys::used_by},
      {"gpu_missing_since", &Keys::gpu_missing_since},
      {"virtualization_capabilities", &Keys::virtualization_capabilities},
      {"manual_compaction", &Keys::manual_compaction},
      {"do_not_disrupt", &Keys::do_not_disrupt},
      {"should_delete", &Keys::should_delete},
      {"last_sync", &Keys::last_sync},
  };
  for (const auto& [name, key] : members) type.def_readonly(name, key);
  type.def_readonly("prefix", &Keys::prefix);
  type.def_readonly("scheduler_name", &Keys::scheduler_name);
  type.def_readonly("enabled", &Keys::enabled);
  type.def_readonly("gpu", &Keys::gpu);
  type.def_readonly("container_gpus", &Keys::container_gpus);
  type.def_readonly("effective_hard_sm_percent", &Keys::effective_hard_sm_percent);
  type.def_readonly("disable_features", &Keys::disable_features);
  type.def_readonly("eviction_protection", &Keys::eviction_protection);
  type.def_readonly("provider_config_hash", &Keys::provider_config_hash);
  type.def_readonly("provider_config_revisions", &Keys::provider_config_revisions);
  type.def_readonly("adopted_hashes", &Keys::adopted_hashes);
  module.attr("KEYS") = Keys();
}

void bind_host_ports(py::module_& module) {
  using Self = Shared<tf::HostPorts>;
  using Level = PortAllocator::Node;
  using Range = std::optional<std::string>;
  const tf::HostPortOptions defaults;
  const auto node = "node"_a = py::none();
  const auto now = "now"_a = py::none();
  py::class_<Self> type(module, "HostPorts");
  bind_follower(type, [](tf::HostPorts& self, const Json& pod, const AdmissionOptions& options, Time at) {
    return self.admit(pod, at, options);
  });
  type.def(py::init([](Range node_range, Range cluster_range, const py::iterable& excluded, std::string domain,
                       Duration reservation) {
             return std::make_unique<Self>(tf::HostPortOptions{std::move(node_range), std::move(cluster_range),
                                                               to_ports(excluded, {"host ports", "excluded"}),
                                                               std::move(domain), reservation});
           }),
           "node_range"_a = defaults.node_range, "cluster_range"_a = defaults.cluster_range, py::kw_only(),
           "excluded"_a = py::tuple(), "domain"_a = defaults.domain, "reservation"_a = defaults.reservation)
      .def(
          "assign",
          [](Self& self, const kube::Pod& pod, Level level, Now at) { return self->assign(pod, clock(at), level); },
          "pod"_a, node, py::kw_only(), now)
      .def(
          "assign_forwarded",
          [](Self& self, std::string_view name, Now at) { return self->assign_forwarded(name, clock(at)); },
          "pod_name"_a = "", py::kw_only(), now)
      .def(
          "admit_forwarded",
          [](Self& self, const Json& pod, Integer port) { return self->admit_forwarded(pod, to_port(port)); }, "pod"_a,
          "port"_a)
      .def("cancel", locked<tf::HostPorts>(&tf::HostPorts::cancel), "pod"_a)
      .def(
          "release",
          [](Self& self, const kube::Pod& pod, std::optional<Integer> port, Level level) -> Result<bool> {
            if (port) return self->release(pod, to_port(*port), level);
            if (level) throw Error({pod.title(), "port"}, "is missing, and a node is given");
            return self->release(pod);
          },
          "pod"_a, "port"_a = py::none(), node)
      .def("drop_node", locked<tf::HostPorts>(&tf::HostPorts::drop_node), "node"_a)
      .def(
          "holders", [](Self& self, Integer port, Level level) { return self->ports().holders(to_port(port), level); },
          "port"_a, node)
      .def("holdings", [](Self& self) { return self->ports().holdings(); })
      .def(
          "free_count", [](Self& self, Level level) { return self->ports().free_count(level); }, node)
      .def(
          "bitmap",
          [](Self& self, Level level) { return std::make_unique<Shared<PortBitmap<>>>(self->ports().bitmap(level)); },
          node);
}

void bind_tf_indices(py::module_& module) {
  using Self = Shared<tf::Indices>;
  py::class_<Self> type(module, "Indices");
  bind_follower(type, [](tf::Indices& self, const Json& pod, const AdmissionOptions& options, Time /*now*/) {
    return self.admit(pod, options);
  });
  type.def(py::init<std::string_view>(), py::kw_only(), "domain"_a = tf::default_domain)
      .def("next", locked<tf::Indices>(&tf::Indices::next))
      .def("admit_forwarded", locked<tf::Indices>(&tf::Indices::admit_forwarded), "pod"_a, "index"_a)
      .def(
          "occupy",
          [](Self& self, const kube::Pod& pod, std::optional<std::string_view> node, Now at) {
            return self->occupy(pod, clock(at), node);
          },
          "pod"_a, "node"_a = py::none(), py::kw_only(), "now"_a = py::none())
      .def("release", locked<tf::Indices>(&tf::Indices::release), "pod"_a)
      .def(
          "holders",
          [](Self& self, std::string_view node, Integer index) { return self->locks().holders(node, index); }, "node"_a,
          "index"_a)
      .def(
          "waiters",
          [](Self& self, std::string_view node, Integer index) { return self->locks().waiters(node, index); }, "node"_a,
          "index"_a)
      .def("holdings", [](Self& self) { return self->locks().holdings(); });
}

void bind_claims(py::module_& module) {
  const auto keys = "keys"_a = tf::Keys();
  module.attr("INDEX_COUNT") = tf::index_count;
  module.def(
      "encode_claim",
      [](Integer index, const tf::Keys& names) {
        const tf::Claim claim = tf::encode_claim(index, names);
        return detail::single_entry(claim.resource, std::to_string(claim.amount));
      },
      "index"_a, keys);
  module.def("decode_claim", &tf::decode_claim, "pod"_a, keys);
  module.def("pod_state", &tf::pod_state, "pod"_a, "pods"_a, keys);
  module.def("index_capacity", &tf::index_capacity, keys);
  module.def(
      "offers_indices",
      [](const Json& node, const tf::Keys& names) { return tf::offers_indices(kube::Node::read(node), names); },
      "node"_a, keys);
}

void bind_leader(py::module_& module) {
  module.attr("HOST_PORT_ROUTE") = tf::host_port_route;
  module.attr("INDEX_ROUTE") = tf::index_route;
  module.attr("LEADER_CONFIG_MAP") = tf::leader_config_map;
  module.def("announce_leader", &tf::announce_leader, "address"_a, "namespace"_a = "tensor-fusion-sys");
  module.def("leader_address", &tf::leader_address, "config_map"_a);
  module.def(
      "forward_url",
      [](std::string_view route, std::string_view address, std::string_view pod_name, Integer port) {
        return tf::forward_url(route, address, pod_name, to_port(port));
      },
      "route"_a, "address"_a, "pod_name"_a = "", "port"_a = 8080);
}

const Area tensor_fusion_area("tensor_fusion", 5, [](py::module_& module) {
  bind_tf_keys(module);
  bind_host_ports(module);
  bind_tf_indices(module);
  bind_claims(module);
  bind_leader(module);
});

}  // namespace
}  // namespace gpualloc::python
