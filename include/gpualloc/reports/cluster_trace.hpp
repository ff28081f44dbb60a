#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/cluster/detail/backends/hami/unread.hpp>
#include <gpualloc/reports/trace.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc {
namespace detail {

/// The devices of one model on one node, and what each pod holds of them.
struct ModelUse {
  std::int64_t devices = 0;
  std::map<std::string, Trace::Pod> pods{};  // By name. `gpu_milli` is the sum over its devices.

  void add(const Json& holder, std::int64_t count, std::int64_t thousandths) {
    Trace::Pod& pod = pods[concat(text_in(holder, "namespace"), '/', text_in(holder, "name"))];
    pod.gpus += count;
    pod.gpu_milli += count * thousandths;
  }
};

/// The part of a device that a holder takes, by the scarcest of its memory, cores and slots.
inline std::int64_t thousandths_held(const Json& holder, const Json& device) {
  const bool counts_slots = !device.contains("pool");  // A device of DRA shows one, however many claims may share it.
  std::int64_t most = 0;
  for (const char* amount : {"memory", "cores", "slots"}) {
    if (!counts_slots && std::string_view(amount) == "slots") continue;
    const auto whole = device["total"][amount].get<std::int64_t>();
    if (whole > 0) most = std::max(most, std::min(holder[amount].get<std::int64_t>(), whole) * 1000 / whole);
  }
  return most > 0 ? most : 1000;
}

/// `node` is an entry of `Cluster::usage`.
inline std::map<std::string, ModelUse> use_by_model(const Json& node) {
  std::map<std::string, ModelUse> models;
  for (const Json& device : node["devices"]) {
    if (text_in(device, "status") != "ready" && device["holders"].empty()) continue;
    ModelUse& use = models[concat(text_in(device, "model"), ' ', device["total"]["memory"].get<std::int64_t>())];
    ++use.devices;
    for (const Json& holder : device["holders"]) use.add(holder, 1, thousandths_held(holder, device));
  }
  for (const Json& resource : node["resources"]) {
    if (!looks_like_accelerator(text_in(resource, "name"))) continue;
    ModelUse& use = models[concat(text_in(resource, "name"), ' ', text_in(resource, "model"))];
    use.devices += resource["allocatable"].get<std::int64_t>();
    for (const Json& holder : resource["holders"]) use.add(holder, holder["count"].get<std::int64_t>(), 1000);
  }
  return models;
}

/// Adds one node of the trace for each model on the node, with its part of the CPU and memory, and their pods.
inline void add_to_trace(const Json& node, const Fleet& fleet, Trace& trace) {
  const std::string name(text_in(node, "name"));
  const NodeState* state = fleet.node(name);
  const HostAmounts listed = state != nullptr ? state->host() : HostAmounts{};
  HostAmounts room = state != nullptr ? state->host_free() : HostAmounts{};
  std::map<std::string, HostAmounts> requests;
  for (const DeviceHolding& held : fleet.holdings(name))
    requests[concat(held.owner.ns(), '/', held.owner.name())] = held.allocation.host;

  std::map<std::string, ModelUse> models = use_by_model(node);
  std::int64_t devices = 0;
  for (auto& [model, use] : models) {
    devices += use.devices;
    for (auto& [label, pod] : use.pods) {
      const HostAmounts host = std::exchange(requests[label], {});
      room = {room.cpu + host.cpu, room.memory + host.memory};
      trace.pods.push_back({label,
                            listed.cpu > 0 ? host.cpu : 0,
                            listed.memory > 0 ? host.memory : 0,
                            pod.gpus,
                            pod.gpu_milli / pod.gpus,
                            {model}});
    }
  }
  for (const auto& [model, use] : models) {
    const auto part = [&, own = use.devices](std::int64_t all) {
      return std::max<std::int64_t>(all, 0) * own / devices;
    };
    if (use.devices > 0) trace.nodes.push_back({name, part(room.cpu), part(room.memory), use.devices, model});
  }
}

}  // namespace detail

/// A cluster's own accelerators, and the pods that hold some now, as a trace without lifetimes. A pod's share is known
/// only for the model that it runs on, so it keeps to that, and models that no pod uses are left out. Pods that hold no
/// device stay where they are: their CPU and memory come off the node. Selectors, taints and quotas play no part.
/// @throws Error if no pod holds a device.
inline Trace trace_of(const Cluster& cluster) {
  Trace trace;
  for (const Json& node : cluster.usage()) detail::add_to_trace(node, cluster.fleet(), trace);
  if (trace.pods.empty()) throw Error({"cluster", "pods"}, "none holds a GPU, so there is no workload to simulate");
  std::map<std::string, std::size_t> users;
  for (const Trace::Pod& pod : trace.pods) ++users[pod.models.front()];
  std::erase_if(trace.nodes, [&](const Trace::Node& node) { return !users.contains(node.model); });
  if (users.size() == 1) {
    for (Trace::Pod& pod : trace.pods) pod.models.clear();
  }
  return trace;
}

}  // namespace gpualloc
