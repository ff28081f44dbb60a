// A controller with its own pod and node types. It uses all four allocators and Iluvatar's policy, restarts from what
// it saved, and compiles no JSON.

#include <gpualloc/indices.hpp>
#include <gpualloc/ip.hpp>
#include <gpualloc/placement/fleet.hpp>
#include <gpualloc/ports.hpp>
#include <gpualloc/vendors/iluvatar.hpp>
#include <iostream>
#include <string>
#include <vector>

#ifdef NLOHMANN_JSON_VERSION_MAJOR
#error "These headers must not need nlohmann/json."
#endif

namespace {

using namespace gpualloc;

struct MyNode {
  std::string name;
  std::vector<std::string> cards;
  std::vector<IpRange<Ipv4>> addresses{};  // Saved.
};

struct MyPod {
  std::string name;
  std::int32_t memory_units;
  Allocation devices{};  // Saved, as are the port and the index.
  Port port = 0;
  std::uint32_t index = 0;
};

class Controller {
 public:
  /// Everything that is held is loaded before anything new is handed out.
  Controller(std::vector<MyNode>& nodes, const std::vector<MyPod>& running) {
    std::vector<ClusterBlocks<Ipv4>> held;
    for (const MyNode& node : nodes) {
      NodeSpec spec{.name = node.name};
      for (const std::string& id : node.cards)
        spec.devices.push_back({.id = id, .vendor = "MR-V100", .slots = 10, .memory = 32768});
      fleet_.set_node(spec);
      held.push_back({node.name, node.addresses});
    }
    const ExclusionCalculator<Ipv4> calculator(
        {.space = IpPrefix<Ipv4>::parse("10.0.0.0/16"), .prefix_size = 24, .quota = 1});
    const auto blocks = calculator.allocate(held).value();
    for (std::size_t at = 0; at < nodes.size(); ++at) nodes[at].addresses.assign(blocks[at].begin(), blocks[at].end());

    for (const MyPod& pod : running) {
      fleet_.restore(owner_of(pod), pod.devices);
      ports_.restore(owner_of(pod), pod.port, pod.devices.node).value();
      locks_.restore(owner_of(pod), pod.devices.node, pod.index);
    }
  }

  /// Returns why not, if the pod got nothing.
  std::string start(MyPod& pod) {
    const Owner owner = owner_of(pod);
    const auto placed =
        fleet_.place(owner, Workload(vendors::Iluvatar("MR-V100"), vendors::Iluvatar::request(1, pod.memory_units)));
    if (!placed) return placed.refusal().message;
    const auto port = ports_.assign(owner, placed->node);
    if (!port) {
      fleet_.cancel(owner);
      return port.refusal().message;
    }
    pod.devices = *placed;
    pod.port = *port;
    // The ring starts again after a restart. This controller tries on, where another would wait for the handover.
    for (std::uint32_t tries = 0; tries < ring_.size(); ++tries) {
      pod.index = ring_.next();
      if (locks_.occupy(owner, placed->node, pod.index).held) break;
    }
    return {};
  }

 private:
  static Owner owner_of(const MyPod& pod) { return {"vision", pod.name}; }

  Fleet fleet_;
  PortAllocator ports_{PortRange(40000, 41999), PortRange(42000, 61999)};
  RingIndexAllocator<128> ring_;
  IndexLocks locks_;
};

}  // namespace

int main() {
  std::vector<MyNode> nodes{{"n2", {"card-0"}}};
  std::vector<MyPod> running{{"detect", 64}};
  const bool started = Controller(nodes, {}).start(running[0]).empty();

  nodes.push_back({"n1", {}});  // It sorts first, and still takes nothing from n2.
  Controller restarted(nodes, running);
  MyPod second{"segment", 64};
  MyPod third{"track", 1};
  const bool fits = restarted.start(second).empty();
  const std::string refusal = restarted.start(third);

  for (const MyNode& node : nodes) std::cout << node.name << ": " << to_string(node.addresses[0]) << '\n';
  for (const MyPod& pod : {running[0], second}) {
    std::cout << pod.name << ": " << pod.devices.grants.at(0).device << " on " << pod.devices.node << ", port "
              << pod.port << ", index " << pod.index << '\n';
  }
  std::cout << refusal << '\n';
  const bool kept =
      to_string(nodes[0].addresses[0]) == "10.0.0.0-10.0.0.255" && second.port == 40001 && second.index == 2;
  return started && fits && kept && !refusal.empty() ? 0 : 1;
}
