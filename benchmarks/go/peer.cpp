// The same ports in C++, in the same process: with the owners already made, and no lock.

#include <cstdlib>
#include <ctime>
#include <gpualloc/ports.hpp>
#include <string>
#include <vector>

namespace {

struct Holder {
  gpualloc::Owner owner;
  std::string node;
};

std::vector<Holder> holders;
gpualloc::PortAllocator ports(gpualloc::PortRange(40'000, 41'999), gpualloc::PortRange(42'000, 61'999));

}  // namespace

extern "C" {

void empty() {}

long processor_ns() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

void add_holder(const char* ns, const char* name, const char* uid, const char* node) {
  holders.push_back({{ns, name, uid}, node});
}

/// Returns the sum of the ports.
long assign_all() {
  long sum = 0;
  for (const Holder& holder : holders) sum += *ports.assign(holder.owner, holder.node);
  return sum;
}

void release_all() {
  for (const Holder& holder : holders) ports.release(holder.owner);
}
}
