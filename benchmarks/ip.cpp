// A top-up plan for 10,000 clusters among 10,000 exclusions: the calculator, and the same plan on Boost.ICL.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <boost/icl/closed_interval.hpp>
#include <boost/icl/interval_set.hpp>
#include <cstdint>
#include <gpualloc/ip.hpp>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace {

using namespace gpualloc;

constexpr unsigned cluster_count = 10'000;
constexpr unsigned block_size = 12;  // Not a power of two, so that both sides divide.
constexpr unsigned held_blocks = 8;
constexpr unsigned quota = 12;
constexpr unsigned slot_count = 2 * cluster_count;

template <class Family>
struct Input {
  IpLayout<Family> layout;
  std::vector<ClusterBlocks<Family>> clusters;
};

/// Clusters come by name, as a status lists them, and each holds a run of blocks in a random slot. The exclusions are
/// up to three blocks long, and fall anywhere among the slots, in any order.
template <class Family>
Input<Family> make_input(unsigned seed) {
  std::mt19937 random(seed);
  const auto space = IpPrefix<Family>::parse(std::same_as<Family, Ipv4> ? "10.0.0.0/8" : "2001:db8::/64");
  const auto range = [&](unsigned offset, unsigned length) {
    return IpRange<Family>{{space.address.value + 1 + offset}, {space.address.value + offset + length}};
  };
  const auto below = [&](unsigned bound) { return static_cast<unsigned>(random() % bound); };
  constexpr unsigned slot_size = held_blocks * block_size;
  Input<Family> input{{.space = space, .block_size = block_size, .quota = quota}, {}};
  std::vector<unsigned> slots(slot_count);
  std::iota(slots.begin(), slots.end(), 0U);
  std::ranges::shuffle(slots, random);
  for (unsigned at = 0; at < cluster_count; ++at) {
    input.clusters.push_back({"dpu/c" + std::to_string(100'000 + at), {range(slots[at] * slot_size, slot_size)}});
    const unsigned start = below(slot_count * slot_size);
    input.layout.excluded.push_back(range(start, 1 + below(3 * block_size)));
  }
  return input;
}

template <class Word>
void mix(std::uint64_t& sum, std::size_t cluster, Word first, Word last) {
  sum += (cluster + 1) * (static_cast<std::uint64_t>(first) ^ (static_cast<std::uint64_t>(last) << 21U));
}

template <class Family>
std::uint64_t plan_with_calculator(const Input<Family>& input) {
  const IpAllocation<Family> allocation = ExclusionCalculator<Family>(input.layout).allocate(input.clusters).value();
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < allocation.size(); ++at) {
    for (const IpRange<Family>& range : allocation[at]) mix(sum, at, range.first.value, range.last.value);
  }
  return sum;
}

/// It works on block numbers, adds in order with a hint where it can, and walks the gaps of one set instead of
/// subtracting sets. Unlike the calculator it validates nothing, and trusts holdings to be disjoint and on the grid.
template <class Family>
std::uint64_t plan_with_icl(const Input<Family>& input) {
  using Word = typename Family::Word;
  using Run = boost::icl::closed_interval<Word>;
  using Set = boost::icl::interval_set<Word, std::less, Run>;
  const Word size = static_cast<Word>(*input.layout.block_size);
  const Word origin = input.layout.space.address.value + 1;
  const auto blocks_of = [&](const IpRange<Family>& range) {
    return Run((range.first.value - origin) / size, (range.last.value - origin) / size);
  };

  Set excluded;
  for (const IpRange<Family>& range : input.layout.excluded) excluded.add(Run(range.first.value, range.last.value));
  Set taken;
  auto hint = taken.end();
  for (const Run& run : excluded) {
    const Word first = (run.lower() - origin + size - 1) / size;
    const Word end = (run.upper() - origin + 1) / size;
    if (first < end) hint = taken.add(hint, Run(first, end - 1));
  }
  std::vector<Word> live(input.clusters.size());
  for (std::size_t at = 0; at < live.size(); ++at) {
    for (const IpRange<Family>& range : input.clusters[at].ranges) {
      const Run held = blocks_of(range);
      live[at] += boost::icl::length(held);
      for (auto dead = taken.lower_bound(held); dead != taken.end() && dead->lower() <= held.upper(); ++dead) {
        live[at] -= boost::icl::length(*dead & held);
      }
    }
  }
  for (const ClusterBlocks<Family>& cluster : input.clusters) {
    for (const IpRange<Family>& range : cluster.ranges) taken.add(blocks_of(range));
  }

  std::vector<Set> result(input.clusters.size());
  auto obstacle = taken.begin();
  Word next = 0;
  for (std::size_t at = 0; at < result.size(); ++at) {
    if (live[at] > 0) {
      for (const IpRange<Family>& range : input.clusters[at].ranges) result[at].add(blocks_of(range));
    }
    for (Word wanted = static_cast<Word>(*input.layout.quota) - live[at]; wanted > 0;) {
      if (obstacle != taken.end() && obstacle->lower() == next) next = (obstacle++)->upper() + 1;
      const Word count = obstacle == taken.end() ? wanted : std::min<Word>(wanted, obstacle->lower() - next);
      result[at].add(Run(next, next + count - 1));
      next += count;
      wanted -= count;
    }
  }
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < result.size(); ++at) {
    for (const Run& run : result[at]) {
      mix<Word>(sum, at, origin + (run.lower() * size), origin + ((run.upper() + 1) * size) - 1);
    }
  }
  return sum;
}

/// Eight inputs take turns, so that no branch predictor learns one. Each plan must give the other's answer.
template <class Family, bool WithIcl>
void top_up(benchmark::State& state) {
  static const auto inputs = [] {
    std::vector<std::pair<Input<Family>, std::uint64_t>> all;
    for (unsigned seed = 1; seed <= 8; ++seed) {
      Input<Family> input = make_input<Family>(seed);
      const std::uint64_t answer = WithIcl ? plan_with_calculator(input) : plan_with_icl(input);
      all.emplace_back(std::move(input), answer);
    }
    return all;
  }();
  std::size_t turn = 0;
  while (state.KeepRunning()) {
    const auto& [input, answer] = inputs[turn++ % inputs.size()];
    if ((WithIcl ? plan_with_icl(input) : plan_with_calculator(input)) != answer)
      state.SkipWithError("the plans differ");
  }
}

BENCHMARK(top_up<Ipv4, false>)->Name("ipv4/calculator")->MinTime(0.1);
BENCHMARK(top_up<Ipv4, true>)->Name("ipv4/icl")->MinTime(0.1);
BENCHMARK(top_up<Ipv6, false>)->Name("ipv6/calculator")->MinTime(0.1);
BENCHMARK(top_up<Ipv6, true>)->Name("ipv6/icl")->MinTime(0.1);

}  // namespace
