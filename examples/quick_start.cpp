#include <gpualloc/placement/fleet.hpp>
#include <gpualloc/ports.hpp>
#include <gpualloc/vendors/nvidia.hpp>
#include <iostream>

int main() {
  using namespace gpualloc;
  const Owner pod("ml", "train-0");
  Fleet fleet;
  fleet.set_node({"n1", {{.id = "GPU-0", .vendor = "NVIDIA", .slots = 10, .memory = 16000}}});
  const auto placed = fleet.place(pod, Workload(vendors::Nvidia{}, {.memory = 4096}));
  PortAllocator ports(PortRange(40000, 41999), PortRange(42000, 61999));
  std::cout << placed->grants[0].device << ' ' << *ports.assign(pod, placed->node) << '\n';  // GPU-0 40000
}
