#include <benchmark/benchmark.h>

#include <atomic>
#include <cstdint>
#include <gpualloc/indices/ring.hpp>

namespace {

void atomic_add(benchmark::State& state) {
  std::atomic<std::uint64_t> counter{0};
  benchmark::DoNotOptimize(counter);
  std::uint64_t sum = 0;
  for ([[maybe_unused]] const auto pass : state) sum += counter.fetch_add(1, std::memory_order_relaxed);
  const auto turns = static_cast<std::uint64_t>(state.iterations());
  if (sum != turns * (turns - 1) / 2) state.SkipWithError("the counter skipped or repeated a number");
}

template <class Ring>
void go_round(benchmark::State& state, Ring& ring) {
  benchmark::DoNotOptimize(ring);
  std::uint64_t sum = 0;
  for ([[maybe_unused]] const auto pass : state) sum += ring.next();
  const auto turns = static_cast<std::uint64_t>(state.iterations());
  const auto up_to = [](std::uint64_t last) { return last * (last + 1) / 2; };
  if (sum != (turns / ring.size() * up_to(ring.size())) + up_to(turns % ring.size())) {
    state.SkipWithError("the ring skipped or repeated an index");
  }
}

void fixed_ring(benchmark::State& state) {
  gpualloc::RingIndexAllocator<128> ring;
  go_round(state, ring);
}

void sized_ring(benchmark::State& state) {
  gpualloc::RingIndexAllocator<> ring(100);
  go_round(state, ring);
}

BENCHMARK(atomic_add)->MinTime(0.05);
BENCHMARK(fixed_ring)->MinTime(0.05);
BENCHMARK(sized_ring)->MinTime(0.05);

}  // namespace
