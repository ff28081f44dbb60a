#include <gpualloc/ip.hpp>
#include <iostream>

int main() {
  using namespace gpualloc;
  const ExclusionCalculator<Ipv4> calculator(
      {.space = IpPrefix<Ipv4>::parse("10.0.0.0/16"), .prefix_size = 24, .quota = 4});
  const std::vector<ClusterBlocks<Ipv4>> clusters{{"d/a"}, {"d/b"}};
  if (const auto blocks = calculator.allocate(clusters)) {
    std::cout << to_string(calculator.exclusions((*blocks)[1]));  // 10.0.0.0-10.0.3.255, 10.0.8.0-10.0.255.255
  }
}
