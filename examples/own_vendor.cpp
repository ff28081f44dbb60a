// A vendor and a strategy of your own, with no change to the library's headers.

#include <gpualloc/cluster/cluster.hpp>
#include <iostream>

using namespace gpualloc;

/// Acme's cards hand out memory in pages of 512 MiB.
struct Acme {
  using Checks = gpualloc::Checks<check::Health, check::Slots, check::WithinQuota, check::Memory>;
  static constexpr bool prunable = true;
  static constexpr std::string_view word() { return "Acme"; }
  static Share share(const Request& request, const DeviceState& device) {
    return {.memory = (request.memory_of(device.total.memory) + 511) / 512 * 512};
  }
};
static_assert(VendorPolicy<Acme>);

/// Prefers the node with the most free device memory.
struct Roomiest {
  static double score(const NodeState& node, const Workload& /*workload*/, std::span<const Pick> /*picks*/) {
    return static_cast<double>(node.total().memory - node.used().memory);
  }
};
static_assert(Strategy<Roomiest>);

int main() {
  const VendorDescription description{.word = "Acme",
                                      .count_resource = "acme.example/card",
                                      .memory_resource = "acme.example/memory",
                                      .register_key = "acme.example/register",
                                      .allocated_key = "acme.example/allocated"};
  Cluster cluster({.vendors = {Described(description, Acme{})}});  // Or add it to hami::config().vendors.
  cluster.set_strategy(Roomiest{});
  cluster.sync(parse_json(R"([
    {"kind": "Node", "metadata": {"name": "n1", "annotations": {"acme.example/register": "a,4,4096,100,A1,0,true:"}}},
    {"kind": "Node", "metadata": {"name": "n2", "annotations": {"acme.example/register": "b,4,8192,100,A2,0,true:"}}}])"),
               Time());
  const auto pod = kube::Pod::read(parse_json(R"({"metadata": {"name": "web"}, "spec": {"containers": [
    {"resources": {"limits": {"acme.example/card": 1, "acme.example/memory": 600}}}]}})"));
  const std::string record = cluster.place(pod, Time())->annotations.at("acme.example/allocated");
  std::cout << record << '\n';
  return record == "b,Acme,1024,0:;" ? 0 : 1;
}
