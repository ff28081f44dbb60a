// Release a port chosen at random, and allocate the lowest free one.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <boost/dynamic_bitset.hpp>
#include <gpualloc/ports.hpp>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <vector>

#if __has_include(<roaring/roaring.h>) && defined(GPUALLOC_LINKS_ROARING)
#include <roaring/roaring.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace {

using gpualloc::Port;

constexpr Port first_port = 1024;
constexpr std::size_t port_count = 64'512;
constexpr std::size_t held_count = port_count * 99 / 100 / 64 * 64;

// Each contestant starts with no port free.
struct Ours {
  gpualloc::PortBitmap<> ports{first_port, 65'535};
  Ours() {
    while (ports.allocate()) {
    }
  }
  void release(Port port) { std::ignore = ports.release(port); }
  Port allocate() { return ports.allocate().value_or(0); }
};

struct Set {
  std::set<Port> free;
  void release(Port port) { free.insert(port); }
  Port allocate() {
    const Port port = *free.begin();
    free.erase(free.begin());
    return port;
  }
};

struct Bitset {
  boost::dynamic_bitset<> free{port_count};
  void release(Port port) { free.set(port - first_port); }
  Port allocate() {
    const std::size_t at = free.find_first();
    free.reset(at);
    return static_cast<Port>(first_port + at);
  }
};

/// The same on every run.
std::vector<std::uint32_t> shuffled(std::size_t count, unsigned seed) {
  std::vector<std::uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0U);
  std::shuffle(numbers.begin(), numbers.end(), std::mt19937(seed));
  return numbers;
}

/// A range that is 99% full, with its free ports scattered.
template <class Ports>
struct Churn {
  Ports ports;
  std::vector<Port> held;

  Churn() {
    for (const std::uint32_t offset : shuffled(port_count, 1)) {
      const auto port = static_cast<Port>(first_port + offset);
      held.size() < held_count ? held.push_back(port) : ports.release(port);
    }
  }

  /// Every holder, in the given order, gives up its port and takes another.
  template <std::size_t Burst>
  void round(const std::vector<std::uint32_t>& order) {
    for (std::size_t start = 0; start < held_count; start += Burst) {
      for (std::size_t at = start; at < start + Burst; ++at) ports.release(held[order[at]]);
      for (std::size_t at = start; at < start + Burst; ++at) held[order[at]] = ports.allocate();
    }
  }
};

template <class Ports, std::size_t Burst>
void churn(benchmark::State& state) {
  const std::vector<std::vector<std::uint32_t>> orders{shuffled(held_count, 2), shuffled(held_count, 3)};
  Churn<Ports> timed;
  Churn<Set> reference;
  timed.template round<Burst>(orders[1]);
  reference.round<Burst>(orders[1]);
  if (timed.held != reference.held) state.SkipWithError("the ports differ from those of a std::set");
  for (std::size_t round = 0; state.KeepRunningBatch(held_count); ++round)
    timed.template round<Burst>(orders[round % 2]);
  std::sort(timed.held.begin(), timed.held.end());
  if (timed.held.front() < first_port || std::adjacent_find(timed.held.begin(), timed.held.end()) != timed.held.end()) {
    state.SkipWithError("a port was handed out twice");
  }
}

template <class Ports>
bool enter(const std::string& name) {
  benchmark::RegisterBenchmark((name + "/single").c_str(), churn<Ports, 1>)->MinTime(0.05);
  benchmark::RegisterBenchmark((name + "/burst").c_str(), churn<Ports, 64>)->MinTime(0.05);
  return true;
}
[[maybe_unused]] const bool entered = enter<Ours>("bitmap") && enter<Set>("set") && enter<Bitset>("bitset");

#if __has_include(<roaring/roaring.h>) && defined(GPUALLOC_LINKS_ROARING)
struct Roaring {
  roaring_bitmap_t* free = roaring_bitmap_create();
  Roaring() = default;
  Roaring(const Roaring&) = delete;
  Roaring& operator=(const Roaring&) = delete;
  ~Roaring() { roaring_bitmap_free(free); }
  void release(Port port) const { roaring_bitmap_add(free, port); }
  [[nodiscard]] Port allocate() const {
    const std::uint32_t port = roaring_bitmap_minimum(free);
    roaring_bitmap_remove(free, port);
    return static_cast<Port>(port);
  }
};
[[maybe_unused]] const bool entered_roaring = enter<Roaring>("roaring");
#endif

/// With the allocator's own overhead. 0 where the C library does not tell.
double heap_bytes() {
#ifdef __GLIBC__
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
#else
  return 0;
#endif
}

/// 80,000 owners with names and UIDs of the usual lengths. On 40 nodes they fill 99% of the range.
void allocator(benchmark::State& state) {
  constexpr std::size_t owner_count = 80'000;
  struct Holder {
    gpualloc::Owner owner;
    std::string node;
    Port port = 0;
  };
  std::vector<Holder> holders;
  holders.reserve(owner_count);
  for (std::size_t at = 0; at < owner_count; ++at) {
    const std::string number = std::to_string(100'000 + at);
    holders.push_back({{"inference", "chat-9c7549db4-" + number, "d5f64f08-1a8f-4817-857c-81c102" + number},
                       "gpu-node-" + std::to_string(at % static_cast<std::size_t>(state.range(0)))});
  }
  const std::vector<std::uint32_t> order = shuffled(owner_count, 4);
  const double before = heap_bytes();
  gpualloc::PortAllocator ports({40'000, 42'019}, {42'020, 61'999});
  for (Holder& holder : holders) holder.port = *ports.assign(holder.owner, holder.node);
  state.counters["bytes"] = (heap_bytes() - before) / owner_count;
  std::size_t turn = 0;
  for ([[maybe_unused]] const auto pass : state) {
    const Holder& holder = holders[order[turn++ % owner_count]];
    if (!ports.release(holder.owner) || *ports.assign(holder.owner, holder.node) != holder.port) {
      state.SkipWithError("the port just released was not the lowest free one");
      break;
    }
  }
}
BENCHMARK(allocator)->Arg(40)->Arg(5000)->Iterations(160'000);

}  // namespace
