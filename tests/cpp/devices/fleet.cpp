#include <gpualloc/placement.hpp>
#include <gpualloc/vendors/nvidia.hpp>
#include <map>
#include <random>

#include "support/check.hpp"

namespace {

using namespace gpualloc;
using detail::concat;

/// Mostly alike, so that scores tie; some mixed, some huge, some with a sick device.
NodeSpec random_node(std::string name, std::mt19937_64& random) {
  NodeSpec spec{.name = std::move(name), .host = {32, 64}};
  const std::uint64_t kind = random() % 10;
  for (std::int32_t index = 0; index < (kind == 0 ? 0 : 4); ++index) {
    const bool large = kind >= 7 || (kind == 6 && index % 2 == 0);
    spec.devices.push_back({.id = concat(spec.name, '-', index),
                            .vendor = "NVIDIA",
                            .model = large ? "A100" : "T4",
                            .index = index,
                            .slots = 4,
                            .memory = large ? 81'920 : 16'000,
                            .cores = kind == 9 ? 300 : 100,
                            .numa = index / 2,
                            .healthy = random() % 20 != 0});
  }
  return spec;
}

Workload random_workload(std::mt19937_64& random, std::uint64_t nodes) {
  const auto one_of = [&](std::initializer_list<std::int64_t> values) {
    return values.begin()[random() % values.size()];
  };
  Workload workload;
  for (auto container = static_cast<std::uint16_t>(one_of({0, 1, 1, 1, 1, 1, 1, 2, 3})); container-- > 0;) {
    Request request{.count = one_of({1, 1, 1, 2, 4}),
                    .memory = one_of({0, 0, 1, 4'001, 8'000, 40'961}),
                    .percent = one_of({0, 30}),
                    .cores = one_of({0, 0, 1, 9, 33, 67, 100})};
    if (random() % 4 == 0) request.models.allow = {random() % 2 == 0 ? "a100" : "t4"};
    if (random() % 16 == 0)
      request.ids.allow = {concat('n', random() % nodes, "-1"), concat('n', random() % nodes, "-2")};
    workload.add({vendors::Nvidia{}, request, container, container > 0 ? Role::app : static_cast<Role>(random() % 3)});
  }
  workload.preferences = {random() % 3 == 0,
                          DevicePolicy::parse(random() % 8 == 0 ? "mutex" : "binpack", random() % 8 == 0)};
  workload.host = {one_of({0, 4}), 2};
  workload.check_host = random() % 2 == 0;
  return workload;
}

void check_books(const Fleet& fleet, const std::map<std::string, NodeSpec>& listed) {
  std::map<std::string, NodeState> model;
  for (const auto& [name, spec] : listed) model.emplace(name, NodeState(spec));
  for (const DeviceHolding& holding : fleet.holdings()) {
    if (const auto node = model.find(holding.allocation.node); node != model.end())
      node->second.add(holding.allocation);
  }
  REQUIRE(fleet.nodes().size() == model.size());
  for (const NodeState* node : fleet.nodes()) {
    const NodeState& expected = model.at(node->name());
    REQUIRE(node->host_free() == expected.host_free());
    REQUIRE(std::ranges::equal(node->devices(), expected.devices(), {}, &DeviceState::used, &DeviceState::used));
  }
}

/// A strategy of a user's own: it is not local, so it takes the path that judges every node that survives pruning.
struct MostSlots {
  static double score(const NodeState& node, const Workload&, std::span<const Pick>) {
    return static_cast<double>(node.used().slots);
  }
};

/// Counts what it is told.
struct Census : MostSlots {
  std::pair<int, int>* arrivals_and_departures;
  [[nodiscard]] bool observe(const Workload&, Nodes) const { return ++arrivals_and_departures->first == 0; }
  [[nodiscard]] bool observe_departure() const { return ++arrivals_and_departures->second == 0; }
};

void churn(Fleet& fleet, std::uint64_t nodes, int steps) {
  std::mt19937_64 random(nodes);
  std::map<std::string, NodeSpec> listed;
  const auto set_node = [&](const std::string& name) { fleet.set_node(listed[name] = random_node(name, random)); };
  for (std::uint64_t at = 0; at < nodes; ++at) set_node(concat('n', at));
  fleet.set_quota("limited", "NVIDIA", {.memory = 300'000, .cores = 900});
  int placed = 0;
  for (int step = 0; step < steps; ++step) {
    CAPTURE(step);
    const std::uint64_t number = random() % (6 * nodes);
    const Owner owner(number % 8 == 0 ? "limited" : "free", concat('p', number));
    const std::string some_node = concat('n', random() % nodes);
    const std::uint64_t move = random() % 100;
    if (move < 2) set_node(some_node);
    if (move == 2) CHECK(fleet.remove_node(some_node) == (listed.erase(some_node) == 1));
    if (move == 3) fleet.expire(support::at(step));
    if (move >= 4 && move < 25) fleet.release(owner);
    if (step % 200 == 0) check_books(fleet, listed);
    if (move < 25) continue;

    const Workload workload = random_workload(random, nodes);
    std::vector<std::string> names;
    for (std::uint64_t left = move < 30 ? 3 : move < 35 ? nodes : 0; left > 0; --left)
      names.push_back(concat('n', random() % nodes));
    const Candidates among = names.empty() ? Candidates() : Candidates(names);
    const Explanation explanation = fleet.explain(owner, workload, among);
    const std::vector<std::string> best = explanation.best();
    const Result<Allocation> allocation = fleet.place(owner, workload, support::at(step + 1000), among);
    REQUIRE((allocation ? allocation->node : "nowhere") == (best.empty() ? "nowhere" : best.front()));
    if (allocation) REQUIRE(allocation->grants == explanation.verdict(*explanation.find(best.front())).grants);
    placed += allocation ? 1 : 0;
  }
  check_books(fleet, listed);
  CHECK(fleet.used("limited", "NVIDIA").memory <= 300'000);
  CHECK(placed > steps / 4);
  CHECK(placed < steps * 7 / 10);  // It filled up.
}

}  // namespace

TEST_CASE("place chooses the first of explain's best") {
  Fleet fleet;
  churn(fleet, 200, 2500);  // Enough nodes for blocks of the index to split and join.
}

TEST_CASE("so it does under every strategy") {
  for (const std::string_view name : strategy_names) {
    CAPTURE(name);
    Fleet fleet;
    set_strategy(fleet, name);
    churn(fleet, 24, 800);
  }
  Fleet fleet;
  fleet.set_strategy(MostSlots{});
  churn(fleet, 24, 800);
}

TEST_CASE("place judges few of many nodes") {
  struct Counting : Sharing {
    int* judged;
    bool choose(Search<Counting>& search) const {
      ++*judged;
      return choose::first(search);
    }
  };
  int judged = 0;
  const AnyPolicy policy = Counting{{"NVIDIA"}, &judged};
  std::mt19937_64 random(1);
  Fleet fleet;
  for (int at = 0; at < 1000; ++at) fleet.set_node(random_node(concat('n', at), random));
  fleet.set_quota("limited", "NVIDIA", {.memory = 10});
  for (int at = 0; at < 2000; ++at) {
    Request request{.memory = static_cast<std::int64_t>(1000 + (random() % 30'000)),
                    .cores = static_cast<std::int64_t>(random() % 100)};
    if (at % 10 == 1) request.ids.allow = {"n999-0"};
    std::ignore = fleet.place(Owner(at % 10 == 0 ? "limited" : "free", concat('p', at)), Workload(policy, request));
  }
  CHECK(fleet.holdings().size() > 1500);
  CHECK(judged < 2000 * 5);
}

TEST_CASE("where CPU runs out first, place still chooses explain's best") {
  for (const bool spread : {false, true}) {
    std::mt19937_64 random(2);
    Fleet fleet;
    for (int at = 0; at < 100; ++at) fleet.set_node(random_node(concat('n', at), random));
    int refused = 0;
    for (std::uint64_t at = 0; at < 700; ++at) {
      CAPTURE(at);
      Workload workload = at % 4 == 0 ? Workload() : Workload(vendors::Nvidia{}, {.memory = 1000});
      workload.preferences.spread_nodes = spread;
      workload.host.cpu = std::int64_t{4} << (random() % 3);
      workload.check_host = true;
      if (at % 5 == 0) fleet.release(Owner("ml", concat('p', random() % (at + 1))));
      if (at % 99 == 0) fleet.set_node(random_node(concat('n', random() % 110), random));
      const Owner owner("ml", concat('p', at));
      const std::vector<std::string> best = fleet.explain(owner, workload).best();
      const Result<Allocation> placed = fleet.place(owner, workload);
      REQUIRE((placed ? placed->node : "nowhere") == (best.empty() ? "nowhere" : best.front()));
      refused += placed ? 0 : 1;
    }
    CHECK(refused > 50);
  }
}

TEST_CASE("the index forgets the kinds of device that a node had, and learns its new ids") {
  Fleet fleet;
  const auto set_card = [&](const char* node, std::int64_t memory) {
    fleet.set_node(
        {node, {{.id = concat('G', memory), .vendor = "NVIDIA", .model = concat('M', memory, 'X'), .memory = memory}}});
  };
  const Owner owner("ml", "a");
  set_card("n0", 1);
  for (std::int64_t memory = 2; memory < 100; ++memory) {
    set_card("n1", memory);
    Request request{.ids = {.allow = {{"Z", concat('G', memory), "A"}}}};
    REQUIRE(fleet.place(owner, Workload(vendors::Nvidia{}, request))->node == "n1");
    request = {.models = {.allow = {{concat('M', memory, 'X')}}}};
    REQUIRE(fleet.place(owner, Workload(vendors::Nvidia{}, request))->node == "n1");
    REQUIRE(fleet.release(owner));
  }
  // A kind that lingered would be named as what the quota refuses.
  fleet.set_quota("ml", "NVIDIA", {.memory = 0});
  const Workload gone(vendors::Nvidia{}, {.models = {.allow = {{"M50X"}}}});
  CHECK(fleet.place(owner, gone).refusal().message.find("quota") == std::string::npos);
}

TEST_CASE("the best-linked set is the first of those with the highest sum") {
  std::mt19937_64 random(3);
  detail::LinkedSets sets;
  for (int round = 0; round < 1000; ++round) {
    const std::size_t size = 3 + (random() % 6);
    const std::size_t count = 2 + (random() % (size - 1));
    detail::Links links(size);
    for (std::size_t at = 0; at < size * size; ++at)
      links.at(at / size, at % size) = static_cast<std::int64_t>(random() % 3) - (round % 4);
    std::pair<std::int64_t, std::vector<std::size_t>> least{INT64_MAX, {}};
    for (unsigned mask = 0; mask < 1U << size; ++mask) {
      decltype(least) set;
      for (std::size_t one = 0; one < size; ++one) {
        if (((mask >> one) & 1U) == 0) continue;
        for (const std::size_t earlier : set.second) set.first -= links.at(earlier, one);
        set.second.push_back(one);
      }
      if (set.second.size() == count) least = std::min(least, set);
    }
    REQUIRE(sets.best(links, count) == least.second);
    REQUIRE(sets.best(links, count - 1).size() == count - 1);
    REQUIRE(sets.best(links, count) == least.second);
  }
}

TEST_CASE("a release takes its marks off the device") {
  Fleet fleet;
  fleet.set_node({"n1", {{.id = "G0", .vendor = "NVIDIA", .slots = 10}}});
  fleet.restore(Owner("ml", "a"), {"n1", {{"NVIDIA", "G0", {.marks = 0b101}}}});
  fleet.restore(Owner("ml", "b"), {"n1", {{"NVIDIA", "G0", {.marks = 0b110}}}});
  fleet.release(Owner("ml", "a"));
  CHECK(fleet.node("n1")->devices()[0].marks == std::array<std::uint16_t, 8>{0, 1, 1});
}

TEST_CASE("the life of an allocation") {
  Fleet fleet;
  fleet.set_node({"n1", {{.id = "G0", .vendor = "NVIDIA", .slots = 10, .memory = 100}}});
  const Workload most(vendors::Nvidia{}, {.memory = 60});
  const Owner first("ml", "a", "1");
  const Owner second("ml", "b", "2");
  REQUIRE(fleet.place(first, most, support::at(10)));
  const Explanation before = fleet.explain(second, most);
  const Refusal refusal = fleet.place(second, most).refusal();
  CHECK(std::tuple(refusal.reason, refusal.wanted, refusal.free) == std::tuple(Reason::no_fit, 60, 40));
  CHECK(fleet.expire(support::at(10)) == std::vector{first});
  CHECK(fleet.confirm(first).refusal().reason == Reason::not_held);

  REQUIRE(fleet.place(second, most, support::at(10)));
  REQUIRE(fleet.confirm(second));
  CHECK(fleet.expire(support::at(99)).empty());
  CHECK_FALSE(fleet.cancel(second));
  CHECK_FALSE(fleet.release(Owner("ml", "b", "another")));
  CHECK(fleet.place(second, most).refusal().reason == Reason::already_bound);

  fleet.remove_node("n1");
  CHECK(fleet.findings().at(0).code == "stale");
  CHECK(before.verdict(0).devices.at(0).message == "memory: 60 wanted, 40 free");  // It outlives the node.
}

TEST_CASE("a strategy sees each pod arrive once and depart once") {
  std::pair seen(0, 0);
  Fleet fleet;
  fleet.set_strategy(Census{{}, &seen});
  fleet.set_node({"n1", {{.id = "G0", .vendor = "NVIDIA", .slots = 10, .memory = 100}}});
  const Workload most(vendors::Nvidia{}, {.memory = 60});
  const Owner first("ml", "a", "1");
  const Owner second("ml", "b", "2");

  REQUIRE(fleet.place(first, most));
  const Allocation held = fleet.place(first, most).value();
  for (int retry = 0; retry < 3; ++retry) REQUIRE_FALSE(fleet.place(second, most));
  fleet.restore(first, held);
  CHECK(seen == std::pair(2, 0));
  REQUIRE(fleet.release_confirmed(first));
  CHECK(seen == std::pair(2, 1));

  for (int retry = 0; retry < 3; ++retry) {
    REQUIRE(fleet.place(second, most));
    REQUIRE(fleet.cancel(second));
  }
  CHECK(seen == std::pair(2, 2));

  REQUIRE(fleet.place(Owner("ml", "a", "3"), most, support::at(10)));
  REQUIRE(fleet.expire(support::at(10)).size() == 1);
  CHECK(seen == std::pair(3, 3));

  const std::vector<GroupMember> group{{Owner("ml", "c"), most}, {Owner("ml", "d"), most}};
  for (int retry = 0; retry < 3; ++retry) REQUIRE_FALSE(fleet.place_group(group));
  CHECK(seen == std::pair(5, 3));

  for (int namesake = 0; namesake < 2; ++namesake) {
    REQUIRE(fleet.place(Owner("ml", "e"), most));
    REQUIRE(fleet.release(Owner("ml", "e")));
  }
  CHECK(seen == std::pair(7, 5));
}

TEST_CASE("bad input changes nothing") {
  Fleet fleet;
  const Device device{.id = "G0", .vendor = "NVIDIA"};
  fleet.set_node({"n1", {device}});
  CHECK_ERROR(fleet.set_node({"n1", {device, device}}), "node n1: device id: \"G0\" is listed twice");
  CHECK_ERROR(fleet.restore(Owner("ml", "a"), {"n1", {{"NVIDIA", "G0", {.memory = -1}}}}),
              "pod ml/a: grant memory: -1");
  CHECK_ERROR(Workload(vendors::Nvidia{}, {.count = 0}), "request: count: 0");
  CHECK(fleet.node("n1")->devices().size() == 1);
  CHECK(fleet.holdings().empty());
}

TEST_CASE("FGD scores a worked example") {
  const auto share = [](std::int64_t thousandths) { return Workload(Sharing{"gpu"}, {.memory = thousandths}); };
  const Device gpu{.id = "0", .vendor = "gpu", .slots = 10, .memory = 1000};
  Device other = gpu;
  other.id = "1";
  NodeState node({"n", {gpu, other}});
  node.add({"n", {{"gpu", "0", {.memory = 600}}}});
  const strategy::Fgd fgd(std::vector{share(300), share(1000)});
  CHECK(fgd.score(node, share(300), std::vector{Pick{{.memory = 300}, 0}}) == 52);
  CHECK(fgd.score(node, share(300), std::vector{Pick{{.memory = 300}, 1}}) == 41);
}
