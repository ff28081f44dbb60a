#include <algorithm>
#include <gpualloc/indices.hpp>
#include <map>
#include <random>

#include "support/check.hpp"

TEST_CASE("the ring goes round, at a size fixed or given") {
  gpualloc::RingIndexAllocator<7> fixed;
  for (const std::uint32_t size : {1U, 7U, 128U, 1000U}) {
    gpualloc::RingIndexAllocator<> ring(size);
    for (std::uint32_t turn = 0; turn < 2500; ++turn) REQUIRE(ring.next() == (turn % size) + 1);
  }
  for (std::uint32_t turn = 0; turn < 20; ++turn) REQUIRE(fixed.next() == (turn % 7) + 1);
  CHECK_ERROR(gpualloc::RingIndexAllocator<>(0), "size: 0");
}

TEST_CASE("IndexLocks agrees with a queue for each lock") {
  using gpualloc::Owner;
  gpualloc::IndexLocks locks(2);
  std::map<std::pair<std::string, std::uint32_t>, std::vector<Owner>> model;  // The first in a queue holds the lock.
  std::mt19937 random(4);
  for (int step = 0; step < 10'000; ++step) {
    CAPTURE(step);
    const Owner owner("ml", std::to_string(random() % 5), std::to_string(random() % 2));
    const std::pair key(std::to_string(random() % 2), static_cast<std::uint32_t>(1 + (random() % 2)));
    const bool asks = random() % 3 != 0;
    gpualloc::IndexLocks::Handovers handovers;
    for (auto& [other, queue] : model) {
      if (asks && other == key) continue;
      if (queue.size() > 1 && queue.front() == owner) {
        handovers.push_back({queue[1], other.first, other.second, gpualloc::Stage::reserved});
      }
      std::erase(queue, owner);
    }
    if (asks) {
      if (std::ranges::count(model[key], owner) == 0) model[key].push_back(owner);
      const auto turn = locks.occupy(owner, key.first, key.second);
      REQUIRE(turn.held == (model[key].front() == owner));
      REQUIRE(turn.handovers == handovers);
    } else {
      REQUIRE(locks.release(owner) == handovers);
    }
    std::vector<Owner> queue = locks.holders(key.first, key.second);
    for (const Owner& waiter : locks.waiters(key.first, key.second)) queue.push_back(waiter);
    REQUIRE(queue == model[key]);
  }
}
