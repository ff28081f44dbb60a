#include <bitset>
#include <gpualloc/ip.hpp>
#include <random>

#include "support/check.hpp"

using namespace gpualloc;

TEST_CASE("addresses are read in any spelling and written in one") {
  const std::pair<const char*, const char*> cases[] = {{"0.0.0.0", "0.0.0.0"},
                                                       {"255.255.255.255", "255.255.255.255"},
                                                       {"::", "::"},
                                                       {"::0.1.0.0", "::1:0"},
                                                       {"2001:0DB8:0:0:1:0:0:1", "2001:db8::1:0:0:1"},
                                                       {"1:0:0:2:0:0:0:3", "1:0:0:2::3"},
                                                       {"1:2:3:4:5:6:7::", "1:2:3:4:5:6:7:0"},
                                                       {"1:2:3:4:5:6:1.2.3.4", "1:2:3:4:5:6:102:304"}};
  for (const auto& [text, canonical] : cases) CHECK(to_string(IpAddress<>::parse(text)) == canonical);
  for (const char* text : {"",
                           "1.2.3",
                           "1.2.3.4.5",
                           "1.2.3.04",
                           "1.2.3.256",
                           "1.2.3.-0",
                           "1..2.3",
                           " 1.2.3.4",
                           ":",
                           ":::",
                           "1::2::3",
                           ":1::",
                           "::1:",
                           "1:2:3:4:5:6:7",
                           "1:2:3:4:5:6:7:8:9",
                           "1:2:3:4::5:6:7:8",
                           "::00001",
                           "::0x1",
                           "1.2.3.4::",
                           "fe80::1%eth0"}) {
    CAPTURE(std::string(text));
    CHECK_ERROR(IpAddress<>::parse(text), "is not an IP address");
  }
  CHECK_ERROR(IpAddress<>::parse("::ffff:1.2.3.4", {"pool p", "gateway"}),
              "pool p: gateway: \"::ffff:1.2.3.4\" is an IPv4-m");
  CHECK_ERROR(IpAddress<Ipv6>::parse("::ffff:102:304"), "IPv4-mapped");
  CHECK_ERROR(IpAddress<Ipv4>::parse("::1"), "not an IPv4 address");
  CHECK_ERROR(IpAddress<Ipv6>::parse("1.2.3.4"), "not an IPv6 address");
}

TEST_CASE("prefixes and ranges") {
  CHECK(to_string(IpRange<>::parse("10.0.0.77/24")) == "10.0.0.0-10.0.0.255");
  CHECK(to_string(IpRange<>::parse("0.0.0.0/0")) == "0.0.0.0-255.255.255.255");
  CHECK(to_string(IpRange<Ipv4>::parse("0.0.0.0/0")) == "0.0.0.0-255.255.255.255");
  CHECK(to_string(IpRange<>::parse("::/0")) == "::-ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff");
  CHECK(to_string(IpRange<>::parse("::1/128")) == "::1");
  for (const char* text :
       {"10.0.0.0", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/08", "::/129", "10.0.0/8", "10.0.0.0/-1"}) {
    CHECK_ERROR(IpPrefix<>::parse(text), "is not a CIDR");
  }
  CHECK_ERROR(IpRange<>::parse("10.0.0.2-10.0.0.1"), "ends before it starts");
  CHECK_ERROR(IpRange<>::parse("::1-10.0.0.1"), "mixes IPv4 and IPv6");
  CHECK_ERROR((IpRangeSet<Ipv4>{IpRange<Ipv4>{{2}, {1}}}), "ends before it starts");
}

TEST_CASE_TEMPLATE("a range set agrees with a bit set, at both ends of the address space", Family, Ipv4, Ipv6) {
  using Word = typename Family::Word;
  using Model = std::bitset<256>;
  std::mt19937 random(1);
  for (const Word base : {Word{0}, static_cast<Word>(~Word{255})}) {
    const auto make = [&](Model& model) {
      std::vector<IpRange<Family>> ranges(random() % 8 == 0 ? 100 : random() % 6);
      for (IpRange<Family>& range : ranges) {
        const auto first = static_cast<unsigned>(random() % 256);
        const auto last = std::min(255U, first + static_cast<unsigned>(random() % (200 / ranges.size())));
        range = {{base + first}, {base + last}};
        for (unsigned at = first; at <= last; ++at) model.set(at);
      }
      return IpRangeSet<Family>(ranges);
    };
    IpRangeSet<Family> set;
    Model model;
    for (int step = 0; step < 600; ++step) {
      CAPTURE(step);
      Model other_model;
      const IpRangeSet<Family> other = make(other_model);
      const auto choice = random() % 4;
      set = choice < 2 ? set | other : choice == 2 ? set - other : set & other;
      model = choice < 2 ? model | other_model : choice == 2 ? model & ~other_model : model & other_model;
      Model seen;
      for (unsigned at = 0; at < 256; ++at) seen[at] = set.contains(IpAddress<Family>{base + at});
      REQUIRE(seen == model);
      REQUIRE(set.ranges().size() == (model & ~(model << 1U)).count());
    }
  }
}

TEST_CASE("the radix sort orders keys however they are spread") {
  std::mt19937_64 random(2);
  for (const unsigned bits : {0U, 5U, 20U, 21U, 64U}) {
    std::vector<detail::Uint128> keys(500);
    for (detail::Uint128& key : keys) {
      key = (detail::Uint128{bits == 64 ? random() % 3 : 7} << 100U) +
            (random() & detail::low_bits<std::uint64_t>(int(bits)));
    }
    std::vector<detail::Uint128> sorted;
    for (const std::size_t at : detail::sorted_positions(keys.size(), [&](std::size_t one) { return keys[one]; })) {
      sorted.push_back(keys[at]);
    }
    std::ranges::sort(keys);
    CHECK((sorted == keys));
  }
}
