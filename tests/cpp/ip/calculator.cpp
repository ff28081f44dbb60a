#include <bitset>
#include <gpualloc/ip.hpp>
#include <random>

#include "support/check.hpp"

using namespace gpualloc;

namespace {

using Addresses = std::bitset<256>;

Addresses addresses(unsigned first, unsigned last) { return (~Addresses() >> (255 - last + first)) << first; }

/// The calculator's rules, block by block, in a space of 256 addresses.
struct BlockModel {
  unsigned origin = 0;
  unsigned size = 1;
  unsigned count = 0;
  unsigned quota = 1;
  Addresses excluded;

  [[nodiscard]] bool is_dead(unsigned start) const { return (addresses(start, start + size - 1) & ~excluded).none(); }

  [[nodiscard]] unsigned live(const Addresses& held) const {
    unsigned total = 0;
    for (unsigned at = 0, run = 0; at < 256; ++at) {
      run = held[at] ? run + 1 : 0;
      if (run > 0 && run % size == 0 && !is_dead(at + 1 - size)) ++total;
    }
    return total;
  }

  [[nodiscard]] bool is_on_grid(Addresses held) const {
    for (unsigned start = origin; start < origin + count * size; start += size) {
      if ((addresses(start, start + size - 1) & ~held).none()) held &= ~addresses(start, start + size - 1);
    }
    return held.none();
  }

  /// False if a cluster would get nothing.
  bool top_up(std::vector<Addresses>& clusters) const {
    Addresses taken;
    for (const Addresses& held : clusters) taken |= held;
    for (Addresses& held : clusters) {
      unsigned have = live(held);
      if (have == 0 && is_on_grid(held)) held.reset();
      for (unsigned start = origin; start < origin + count * size && have < quota; start += size) {
        const Addresses block = addresses(start, start + size - 1);
        if (is_dead(start) || (block & taken).any()) continue;
        held |= block;
        taken |= block;
        ++have;
      }
      if (have == 0) return false;
    }
    return true;
  }
};

}  // namespace

TEST_CASE_TEMPLATE("the calculator agrees with a walk over every block", Family, Ipv4, Ipv6) {
  using Word = typename Family::Word;
  std::mt19937 engine(3);
  const auto below = [&](unsigned bound) { return static_cast<unsigned>(engine() % bound); };
  int refused = 0;
  for (int step = 0; step < 1500; ++step) {
    CAPTURE(step);
    const Word base = step % 2 == 0 ? Word{0} : static_cast<Word>(~Word{255});
    const int bits = IpAddress<Family>().bits();
    const auto range = [&](unsigned first, unsigned last) { return IpRange<Family>{{base + first}, {base + last}}; };
    IpLayout<Family> layout{.space = {{base}, bits - 8}};
    BlockModel model;
    if (below(2) == 0) {
      model = {.origin = 1, .size = 1 + below(20), .excluded = {}};
      model.count = (bits == 32 ? 254 : 255) / model.size;
      layout.block_size = model.size;
    } else {
      const unsigned host_bits = below(5);
      model = {.size = 1U << host_bits, .count = 256U >> host_bits, .excluded = {}};
      layout.prefix_size = bits - static_cast<int>(host_bits);
    }
    layout.quota = model.quota = 1 + below(model.count / 2);
    for (unsigned left = below(6); left > 0; --left) {
      const unsigned first = below(256);
      const unsigned last = std::min(255U, first + below(50));
      layout.excluded.push_back(range(first, last));
      model.excluded |= addresses(first, last);
    }
    // Some steps hold whole blocks, and the others any addresses at all.
    std::vector<ClusterBlocks<Family>> clusters{{"a"}, {"b"}, {"c"}, {"d"}};
    std::vector<Addresses> held(clusters.size());
    const unsigned unit = step % 3 == 0 ? 1 : model.size;
    for (unsigned first = unit == 1 ? 0 : model.origin, end = 0;
         (end = first + unit * (1 + below(unit == 1 ? 12 : 3))) <= 254 + model.origin; first = end) {
      if (const unsigned owner = below(12); owner < 3) {
        clusters[owner].ranges.push_back(range(first, end - 1));
        held[owner] |= addresses(first, end - 1);
      }
    }
    for (ClusterBlocks<Family>& cluster : clusters) std::ranges::shuffle(cluster.ranges, engine);
    std::ranges::shuffle(clusters, engine);

    const ExclusionCalculator<Family> calculator(layout);
    const auto result = calculator.allocate(clusters);
    REQUIRE(static_cast<bool>(result) == model.top_up(held));
    refused += result ? 0 : 1;
    const auto as_bits = [&](const auto& ranges) {
      Addresses all;
      for (const auto& one : ranges)
        all |= addresses(unsigned(one.first.value - base), unsigned(one.last.value - base));
      return all;
    };
    for (std::size_t at = 0; result && at < clusters.size(); ++at) {
      const Addresses& expected = held[static_cast<std::size_t>(clusters[at].name[0] - 'a')];
      REQUIRE(as_bits((*result)[at]) == expected);
      REQUIRE((*result)[at].size() == (expected & ~(expected << 1U)).count());
      REQUIRE(as_bits(calculator.exclusions((*result)[at])) == (~expected | model.excluded));
      REQUIRE(calculator.report("", (*result)[at]).blocks == model.live(expected));
    }
  }
  CHECK(refused > 50);
  CHECK(refused < 1000);
}

TEST_CASE("one cluster takes every address there is") {
  const std::vector<ClusterBlocks<Ipv4>> one{{"a"}};
  const ExclusionCalculator<Ipv4> all({.space = IpPrefix<Ipv4>::parse("0.0.0.0/0"), .prefix_size = 32});
  const auto whole = all.allocate(one).value();
  REQUIRE(whole[0].size() == 1);
  CHECK(to_string(whole[0][0]) == "0.0.0.0-255.255.255.255");
  CHECK(all.exclusions(whole[0]).empty());
  CHECK(all.report("a", whole[0]).capacity == std::int64_t{1} << 32);
}

TEST_CASE("a name may be given once") {
  const ExclusionCalculator calculator(
      IpLayout<>{.space = IpPrefix<>::parse("10.0.0.0/24"), .block_size = 8, .quota = 1});
  const std::vector<ClusterBlocks<>> twice{{"a"}, {"b"}, {"a"}};
  CHECK_ERROR(calculator.allocate(twice), "cluster a: is given twice");
}
