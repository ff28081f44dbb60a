// Ports, indices and IP plans, alone and as TensorFusion and DPF use them.

#include <gpualloc/dpf/ipam.hpp>
#include <gpualloc/dpf/validation.hpp>
#include <gpualloc/indices.hpp>
#include <gpualloc/ip.hpp>
#include <gpualloc/ports.hpp>
#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>

#include "boundary.hpp"

namespace gpualloc::c {

using Ring = RingIndexAllocator<>;
using tensor_fusion::HostPorts;
using tensor_fusion::Indices;

template <>
inline constexpr std::string_view kind_name<PortAllocator> = "ports";
template <>
inline constexpr std::string_view kind_name<HostPorts> = "host ports";
template <>
inline constexpr std::string_view kind_name<Ring> = "a ring";
template <>
inline constexpr std::string_view kind_name<IndexLocks> = "locks";
template <>
inline constexpr std::string_view kind_name<Indices> = "indices";

namespace {

Json holding_data(const Owner& owner, const std::string& node, const char* key, std::uint32_t value, Stage stage) {
  Json out;
  out["owner"] = data_of(owner);
  out["node"] = node;
  out[key] = value;
  out["stage"] = stage == Stage::reserved ? "reserved" : "confirmed";
  return out;
}

gpualloc_result locks_answer(const std::vector<IndexLock>& locks) {
  Json out = Json::array();
  for (const IndexLock& one : locks) out.push_back(holding_data(one.owner, one.node, "index", one.index, one.stage));
  return answer(out);
}

Held<const PortAllocator> ports_to_read(const gpualloc_handle* handle) {
  const auto* ports =
      holds<HostPorts>(handle) ? &unlocked<HostPorts>(handle).ports() : &unlocked<PortAllocator>(handle);
  return {*handle, ports};
}

Held<const IndexLocks> locks_to_read(const gpualloc_handle* handle) {
  const auto* locks = holds<Indices>(handle) ? &unlocked<Indices>(handle).locks() : &unlocked<IndexLocks>(handle);
  return {*handle, locks};
}

IpLayout<> layout_of(gpualloc_text text) {
  const Options given(
      text, {"space", "block_size", "gateway", "prefix_size", "gateway_index", "static_prefixes", "quota", "excluded"},
      "layout");
  IpLayout<> layout{.space = detail::read_prefix(given["space"]),
                    .block_size = detail::read_optional(given["block_size"]),
                    .prefix_size = detail::read_optional(given["prefix_size"]),
                    .gateway_index = detail::read_optional(given["gateway_index"]),
                    .quota = detail::read_optional(given["quota"]),
                    .excluded = detail::read_ranges(given["excluded"])};
  if (given["gateway"]) layout.gateway = detail::read_address(given["gateway"]);
  for (const auto& [node, prefix] : given["static_prefixes"].members())
    layout.static_prefixes[std::string(node)] = detail::read_prefix(prefix);
  return layout;
}

std::vector<ClusterBlocks<>> blocks_of(gpualloc_text text) {
  const Json list = array_of(text, "clusters");
  std::vector<ClusterBlocks<>> clusters;
  for (const Cursor& one : Cursor(list, {"clusters"}).items()) {
    require_known(one, {"name", "ranges", "draining"});
    clusters.push_back({one["name"].required().text(), detail::read_ranges(one["ranges"]), one["draining"].boolean()});
  }
  return clusters;
}

dpf::IpamOptions ipam_options(gpualloc_text text) {
  const Options given(text, {"relocate", "draining", "pools"});
  dpf::IpamOptions options{given["relocate"].boolean(), names_in(given["draining"])};
  for (const auto& [cluster, pools] : given["pools"].members()) {
    for (const Cursor& pool : pools.items()) options.pools.push_back({std::string(cluster), pool.json()});
  }
  return options;
}

}  // namespace
}  // namespace gpualloc::c

using namespace gpualloc;
using namespace gpualloc::c;

gpualloc_result gpualloc_ports_new(gpualloc_text options, gpualloc_handle** made) {
  return make(made, [&] {
    const Options given(options, {"node_range", "cluster_range", "excluded"});
    const auto range = [&](std::string_view key, std::string_view otherwise) {
      const auto text = port_range_in(given[key], otherwise);
      return text ? std::optional(PortRange::parse(*text, {"port allocator", key})) : std::nullopt;
    };
    return handle_of(std::make_shared<PortAllocator>(
        range("node_range", "40000-41999"), range("cluster_range", "42000-61999"), ports_in(given["excluded"])));
  });
}

gpualloc_result gpualloc_ports_assign(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node,
                                      int64_t deadline) {
  return guarded([&] {
    return number(locked<PortAllocator>(ports)->assign(owner_of(owner), optional_name(node, "node"),
                                                       time_of(deadline, "deadline")));
  });
}

gpualloc_result gpualloc_ports_assign_many(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node,
                                           int64_t count, bool consecutive, int64_t deadline) {
  return guarded([&] {
    return answer(locked<PortAllocator>(ports)->assign_many(owner_of(owner), count, optional_name(node, "node"),
                                                            consecutive, time_of(deadline, "deadline")));
  });
}

gpualloc_result gpualloc_ports_take(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node, int64_t port,
                                    int64_t deadline) {
  return guarded([&] {
    return number(locked<PortAllocator>(ports)->take(owner_of(owner), port_of(port), optional_name(node, "node"),
                                                     time_of(deadline, "deadline")));
  });
}

gpualloc_result gpualloc_ports_confirm(gpualloc_handle* ports, gpualloc_owner owner) {
  return guarded([&] { return done(locked<PortAllocator>(ports)->confirm(owner_of(owner))); });
}

gpualloc_result gpualloc_ports_restore(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node, int64_t port) {
  return guarded([&] {
    return done(locked<PortAllocator>(ports)->restore(owner_of(owner), port_of(port), optional_name(node, "node")));
  });
}

gpualloc_result gpualloc_ports_release(gpualloc_handle* ports, gpualloc_owner owner) {
  return guarded([&] { return number(locked<PortAllocator>(ports)->release(owner_of(owner))); });
}

gpualloc_result gpualloc_ports_release_one(gpualloc_handle* ports, gpualloc_owner owner, gpualloc_text node,
                                           int64_t port) {
  return guarded([&] {
    return number(locked<PortAllocator>(ports)->release(owner_of(owner), port_of(port), optional_name(node, "node")));
  });
}

gpualloc_result gpualloc_ports_cancel(gpualloc_handle* ports, gpualloc_owner owner) {
  return guarded([&] { return number(locked<PortAllocator>(ports)->cancel(owner_of(owner))); });
}

gpualloc_result gpualloc_ports_expire(gpualloc_handle* ports, int64_t now) {
  return guarded([&] { return answer(data_of(locked<PortAllocator>(ports)->expire(time_of(now)))); });
}

gpualloc_result gpualloc_ports_drop_node(gpualloc_handle* ports, gpualloc_text node) {
  return guarded([&] {
    const std::string_view name = name_of(node, "node");
    return answer(data_of(holds<HostPorts>(ports) ? locked<HostPorts>(ports)->drop_node(name)
                                                  : locked<PortAllocator>(ports)->drop_node(name)));
  });
}

gpualloc_result gpualloc_ports_holdings(gpualloc_handle* ports) {
  return guarded([&] {
    const std::vector<PortHolding> all = ports_to_read(ports)->holdings();
    Json out = Json::array();
    for (const PortHolding& one : all) out.push_back(holding_data(one.owner, one.node, "port", one.port, one.stage));
    return answer(out);
  });
}

gpualloc_result gpualloc_ports_free_count(gpualloc_handle* ports, gpualloc_text node) {
  return guarded(
      [&] { return number(static_cast<std::int64_t>(ports_to_read(ports)->free_count(optional_name(node, "node")))); });
}

gpualloc_result gpualloc_ring_new(int64_t size, gpualloc_handle** made) {
  return make(made, [&] { return handle_of(std::make_shared<Ring>(size)); });
}

gpualloc_result gpualloc_ring_next(gpualloc_handle* ring) {
  return guarded([&] { return number(unlocked<Ring>(ring).next()); });
}

gpualloc_result gpualloc_ring_reset(gpualloc_handle* ring) {
  return guarded([&] {
    unlocked<Ring>(ring).reset();
    return done();
  });
}

gpualloc_result gpualloc_locks_new(int64_t size, gpualloc_handle** made) {
  return make(made, [&] { return handle_of(std::make_shared<IndexLocks>(size)); });
}

gpualloc_result gpualloc_locks_occupy(gpualloc_handle* locks, gpualloc_owner owner, gpualloc_text node, int64_t index,
                                      int64_t deadline) {
  return guarded([&] {
    const IndexLocks::Turn turn =
        locked<IndexLocks>(locks)->occupy(owner_of(owner), name_of(node, "node"), index, time_of(deadline, "deadline"));
    gpualloc_result result = locks_answer(turn.handovers);
    result.number = turn.held ? 1 : 0;
    return result;
  });
}

gpualloc_result gpualloc_locks_confirm(gpualloc_handle* locks, gpualloc_owner owner) {
  return guarded([&] { return done(locked<IndexLocks>(locks)->confirm(owner_of(owner))); });
}

gpualloc_result gpualloc_locks_restore(gpualloc_handle* locks, gpualloc_owner owner, gpualloc_text node,
                                       int64_t index) {
  return guarded(
      [&] { return locks_answer(locked<IndexLocks>(locks)->restore(owner_of(owner), name_of(node, "node"), index)); });
}

gpualloc_result gpualloc_locks_release(gpualloc_handle* locks, gpualloc_owner owner) {
  return guarded([&] { return locks_answer(locked<IndexLocks>(locks)->release(owner_of(owner))); });
}

gpualloc_result gpualloc_locks_expire(gpualloc_handle* locks, int64_t now) {
  return guarded([&] { return locks_answer(locked<IndexLocks>(locks)->expire(time_of(now))); });
}

gpualloc_result gpualloc_locks_holdings(gpualloc_handle* locks) {
  return guarded([&] { return locks_answer(locks_to_read(locks)->holdings()); });
}

gpualloc_result gpualloc_locks_waiters(gpualloc_handle* locks, gpualloc_text node, int64_t index) {
  return guarded([&] { return answer(data_of(locks_to_read(locks)->waiters(name_of(node, "node"), index))); });
}

gpualloc_result gpualloc_ip_allocate(gpualloc_text layout, gpualloc_text clusters, bool relocate) {
  return guarded([&] {
    const ExclusionCalculator<> calculator(layout_of(layout));
    const std::vector<ClusterBlocks<>> existing = blocks_of(clusters);
    const IpAllocation<> allocation = *calculator.allocate(existing, relocate);
    Json out = Json::object();
    for (std::size_t at = 0; at < existing.size(); ++at) {
      const BlockReport report = calculator.report(existing[at].name, allocation[at]);
      Json& own = out[existing[at].name];
      own["ranges"] = detail::ranges_json(allocation[at]);
      own["exclusions"] = detail::ranges_json(calculator.exclusions(allocation[at]).ranges());
      own["blocks"] = report.blocks;
      own["capacity"] = report.capacity;
      own["findings"] = data_of(report.findings);
    }
    return answer(out);
  });
}

gpualloc_result gpualloc_ipam_plan(gpualloc_text object, gpualloc_text clusters, gpualloc_text options) {
  return guarded([&] {
    const Json list = array_of(clusters, "clusters");
    const std::vector<std::string> names = names_in({list, {"clusters"}});
    const dpf::IpamPlan plan = *dpf::plan_ipam(json_of(object, "DPUServiceIPAM"), names, ipam_options(options));
    Json out;
    out["allocations"] = plan.allocations();
    out["committed"] = plan.committed();
    out["recordable"] = plan.recordable();
    out["free_blocks"] = plan.free_blocks();
    out["findings"] = data_of(plan.findings());
    out["clusters"] = Json::object();
    for (const std::string& name : names) {
      Json& own = out["clusters"][name];
      own["exclusions"] = plan.exclusions(name);
      own["pool"] = plan.pool(name);
      own["blocks"] = plan.blocks(name);
      own["capacity"] = plan.capacity(name);
    }
    return answer(out);
  });
}

gpualloc_result gpualloc_ipam_validate(gpualloc_text object, gpualloc_text previous) {
  return guarded([&] {
    dpf::validate_ipam(json_of(object, "DPUServiceIPAM"), optional_json(previous, "previous"));
    return done();
  });
}

gpualloc_result gpualloc_host_ports_new(gpualloc_text options, gpualloc_handle** made) {
  return make(made, [&] {
    const Options given(options, {"node_range", "cluster_range", "excluded", "domain", "reservation"});
    const tensor_fusion::HostPortOptions usual;
    const auto ports = std::make_shared<HostPorts>(tensor_fusion::HostPortOptions{
        port_range_in(given["node_range"], *usual.node_range),
        port_range_in(given["cluster_range"], *usual.cluster_range), ports_in(given["excluded"]),
        given["domain"].text(usual.domain), Duration(given["reservation"].integer(usual.reservation.count()))});
    gpualloc_handle handle = handle_of(ports);
    handle.admit = [own = ports.get()](const Json& pod, const AdmissionOptions& asked, Time now) {
      return own->admit(pod, now, asked);
    };
    return handle;
  });
}

gpualloc_result gpualloc_host_ports_assign(gpualloc_handle* host_ports, gpualloc_text pod, gpualloc_text node_name,
                                           int64_t now) {
  return guarded([&] {
    const kube::Pod read = pod_of(pod);
    return number(locked<HostPorts>(host_ports)->assign(read, time_of(now), optional_name(node_name, "node")));
  });
}

gpualloc_result gpualloc_host_ports_assign_forwarded(gpualloc_handle* host_ports, gpualloc_text pod_name, int64_t now) {
  return guarded(
      [&] { return number(locked<HostPorts>(host_ports)->assign_forwarded(name_of(pod_name, "pod"), time_of(now))); });
}

gpualloc_result gpualloc_host_ports_cancel(gpualloc_handle* host_ports, gpualloc_text pod) {
  return guarded([&] {
    const kube::Pod read = pod_of(pod);
    return number(locked<HostPorts>(host_ports)->cancel(read));
  });
}

gpualloc_result gpualloc_host_ports_release(gpualloc_handle* host_ports, gpualloc_text pod) {
  return guarded([&] {
    const kube::Pod read = pod_of(pod);
    return number(locked<HostPorts>(host_ports)->release(read));
  });
}

gpualloc_result gpualloc_indices_new(gpualloc_text options, gpualloc_handle** made) {
  return make(made, [&] {
    const Options given(options, {"domain"});
    const auto indices = std::make_shared<Indices>(given["domain"].text(tensor_fusion::default_domain));
    gpualloc_handle handle = handle_of(indices);
    handle.admit = [own = indices.get()](const Json& pod, const AdmissionOptions& asked, Time /*now*/) {
      return own->admit(pod, asked);
    };
    return handle;
  });
}

gpualloc_result gpualloc_indices_next(gpualloc_handle* indices) {
  return guarded([&] { return number(locked<Indices>(indices)->next()); });
}

gpualloc_result gpualloc_indices_occupy(gpualloc_handle* indices, gpualloc_text pod, gpualloc_text node_name,
                                        int64_t now) {
  return guarded([&] {
    const kube::Pod read = pod_of(pod);
    return number(locked<Indices>(indices)->occupy(read, time_of(now), optional_name(node_name, "node")));
  });
}

gpualloc_result gpualloc_indices_release(gpualloc_handle* indices, gpualloc_text pod) {
  return guarded([&] {
    const kube::Pod read = pod_of(pod);
    return answer(locked<Indices>(indices)->release(read));
  });
}

gpualloc_result gpualloc_admit_forwarded(gpualloc_handle* follower, gpualloc_text pod, int64_t number) {
  return guarded([&] {
    const Json read = json_of(pod, "pod");
    return answer(data_of(holds<Indices>(follower)
                              ? locked<Indices>(follower)->admit_forwarded(read, number)
                              : locked<HostPorts>(follower)->admit_forwarded(read, port_of(number))));
  });
}
