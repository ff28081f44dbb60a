#include <algorithm>
#include <gpualloc/ports.hpp>
#include <map>
#include <random>
#include <set>
#include <tuple>

#include "support/check.hpp"

namespace {

using namespace gpualloc;

template <class Bitmap>
void compare_with_a_set(Port first, Port last, int steps) {
  Bitmap bitmap(first, last);
  std::set<Port> model;
  for (int port = first; port <= last; ++port) model.insert(static_cast<Port>(port));
  std::mt19937 random(first);
  for (int step = 0; step < steps; ++step) {
    CAPTURE(step);
    const auto port = static_cast<Port>(first - 1 + (random() % (last - first + 3U)));
    const bool filling = step < steps * 2 / 3;
    if (const auto dice = random() % 10; dice < (filling ? 2U : 8U)) {
      REQUIRE(bitmap.release(port) == (port >= first && port <= last && model.insert(port).second));
    } else if (dice % 2 == 0) {
      REQUIRE(bitmap.take(port) == (model.erase(port) == 1));
    } else {
      REQUIRE(bitmap.allocate().value_or(0) == (model.empty() ? 0 : model.extract(model.begin()).value()));
    }
    REQUIRE(bitmap.free_count() == model.size());
  }
  std::vector<std::uint64_t> taken((last - first + 64U) / 64);
  for (unsigned at = 0; at + first <= last; ++at) {
    if (!model.contains(static_cast<Port>(first + at))) taken[at / 64] |= std::uint64_t{1} << (at % 64);
  }
  CHECK(bitmap.words() == taken);
}

/// Every holding in a list, searched from end to end.
struct PortModel {
  struct Row {
    PortHolding held;
    Time deadline;
  };
  std::vector<Row> rows;

  [[nodiscard]] std::vector<Port> ports(const Owner* owner, const std::string& node) const {
    std::vector<Port> found;
    for (const Row& row : rows) {
      if (row.held.node == node && (owner == nullptr || row.held.owner == *owner)) found.push_back(row.held.port);
    }
    std::ranges::sort(found);
    return found;
  }
  [[nodiscard]] bool has(const Owner* owner, const std::string& node, int port) const {
    return std::ranges::count(ports(owner, node), port) > 0;
  }
  /// Ports 10 to 17 on a node and 20 to 27 on the cluster, of which 12 and 22 are excluded.
  [[nodiscard]] bool is_free(const std::string& node, int port) const {
    return port / 10 == (node.empty() ? 2 : 1) && port % 10 < 8 && port % 10 != 2 && !has(nullptr, node, port);
  }
  /// What the owner would hold in the end; empty if that cannot be.
  [[nodiscard]] std::vector<Port> wish(const Owner& owner, const std::string& node, std::size_t count, bool run) const {
    const std::vector<Port> own = ports(&owner, node);
    std::vector<Port> all = own;
    for (Port start = 10; start < 28; ++start) {
      if (!run && all.size() < count && is_free(node, start)) all.push_back(start);
      std::vector<Port> next;
      for (Port port = start; next.size() < std::max(count, own.size()); ++port) {
        if (!is_free(node, port) && !has(&owner, node, port)) break;
        next.push_back(port);
      }
      if (run && next.size() >= count && std::ranges::includes(next, own)) return next;
    }
    std::ranges::sort(all);
    return run || all.size() < count ? std::vector<Port>{} : all;
  }
  void hold(const Owner& owner, const std::string& node, Port port, Time deadline, Stage stage = Stage::reserved) {
    if (!has(&owner, node, port)) rows.push_back({{owner, node, port, stage}, deadline});
    for (Row& row : rows) {
      if (row.held.owner != owner || row.held.node != node || row.held.port != port) continue;
      row = {{owner, node, port, std::max(stage, row.held.stage)}, deadline};
    }
  }
  template <class Chosen>
  bool end(Chosen chosen) {
    return std::erase_if(rows, [&](const Row& row) { return chosen(row.held, row.deadline); }) > 0;
  }
  [[nodiscard]] std::vector<PortHolding> holdings() const {
    std::vector<PortHolding> all;
    all.reserve(rows.size());
    for (const Row& row : rows) all.push_back(row.held);
    std::ranges::sort(all);
    return all;
  }
};

}  // namespace

TEST_CASE("PortBitmap agrees with a set of free ports") {
  compare_with_a_set<PortBitmap<>>(1, 1, 100);
  compare_with_a_set<PortBitmap<128>>(40'000, 40'127, 5'000);
  compare_with_a_set<PortBitmap<130>>(65'406, 65'535, 5'000);
  compare_with_a_set<PortBitmap<>>(1'000, 9'500, 40'000);  // Three words of the middle level.
}

TEST_CASE("PortBitmap serves the widest range to its end, and refuses a bad one") {
  PortBitmap<> bitmap(1, 65'535);
  for (int port = 1; port <= 65'535; ++port) REQUIRE(bitmap.allocate().value_or(0) == port);
  CHECK(!bitmap.allocate());
  CHECK_ERROR(PortBitmap<>(0, 10), "\"0-10\"");
  CHECK_ERROR(PortBitmap<>(1, 65'536), "\"1-65536\"");
  CHECK_ERROR(PortBitmap<64>(1, 65), "more than 64 ports");
}

TEST_CASE("PortAllocator agrees with a list of holdings") {
  PortAllocator ports({10, 17}, {20, 27}, {12, 22, 80});
  PortModel model;
  std::mt19937 random(2);
  for (long step = 0; step < 10'000; ++step) {
    CAPTURE(step);
    const Owner owner(random() % 2 == 0 ? "a" : "b", std::to_string(random() % 2), std::to_string(random() % 2));
    const std::string node = random() % 3 == 0 ? "" : std::to_string(random() % 2);
    const auto level = node.empty() ? PortAllocator::Node() : PortAllocator::Node(node);
    const auto port = static_cast<Port>((node.empty() ? 20 : 10) + (random() % 9));
    const Time deadline = random() % 4 == 0 ? never : support::at(step + static_cast<long>(random() % 40));
    const std::size_t count = 1 + (random() % 3);
    const auto is_own = [&](const PortHolding& held, Time) { return held.owner == owner; };
    switch (const auto dice = random() % 11) {
      case 0: {
        const auto wish = model.wish(owner, node, 1, false);
        const auto got = ports.assign(owner, level, deadline);
        REQUIRE((got ? *got : 0) == (wish.empty() ? 0 : wish.front()));
        for (const Port one : wish) model.hold(owner, node, one, deadline);
        break;
      }
      case 1:
      case 2: {
        const auto wish = model.wish(owner, node, count, dice == 2);
        const auto got = ports.assign_many(owner, static_cast<std::int64_t>(count), level, dice == 2, deadline);
        REQUIRE((got ? *got : std::vector<Port>{}) == wish);
        for (const Port one : wish) model.hold(owner, node, one, deadline);
        break;
      }
      case 3: {
        const bool can = model.is_free(node, port) || model.has(&owner, node, port);
        REQUIRE(static_cast<bool>(ports.take(owner, port, level, deadline)) == can);
        if (can) model.hold(owner, node, port, deadline);
        break;
      }
      case 4:
        REQUIRE(static_cast<bool>(ports.restore(owner, port, level)) == (port % 10 < 8));
        if (port % 10 < 8) model.hold(owner, node, port, never, Stage::confirmed);
        break;
      case 5: {
        bool any = false;
        for (auto& row : model.rows) {
          any = any || row.held.owner == owner;
          if (row.held.owner == owner) row.held.stage = Stage::confirmed;
        }
        REQUIRE(static_cast<bool>(ports.confirm(owner)) == any);
        break;
      }
      case 6: REQUIRE(ports.release(owner) == model.end(is_own)); break;
      case 7: {
        const bool own = model.end([&](const PortHolding& held, Time) {
          return held.owner == owner && held.node == node && held.port == port;
        });
        const auto got = ports.release(owner, port, level);
        REQUIRE(static_cast<bool>(got) == (own || (port % 10 < 8 && !model.has(nullptr, node, port))));
        REQUIRE((got && *got) == own);
        break;
      }
      case 8:
        REQUIRE(ports.cancel(owner) == model.end([&](const PortHolding& held, Time) {
          return held.owner == owner && held.stage == Stage::reserved;
        }));
        break;
      case 9:
        REQUIRE(ports.expire(support::at(step)).empty() != model.end([&](const PortHolding& held, Time until) {
          return held.stage == Stage::reserved && until <= support::at(step);
        }));
        break;
      default:
        if (count != 1 || node.empty()) break;
        REQUIRE(ports.drop_node(node).empty() !=
                model.end([&](const PortHolding& held, Time) { return held.node == node; }));
    }
    REQUIRE(ports.holdings() == model.holdings());
    REQUIRE(ports.bitmap(level).is_free(port) == model.is_free(node, port));
    REQUIRE(std::ssize(ports.holders(port, level)) == std::ranges::count(model.ports(nullptr, node), port));
  }
}

TEST_CASE("a refusal of ports gives the amounts and changes nothing") {
  PortAllocator ports({10, 13}, {20, 21}, {11});
  const Owner owner("ml", "a");
  const Refusal refusal = ports.assign_many(owner, 3, "n1", true).refusal();
  CHECK(refusal.message == "pod ml/a: no available port on node n1: 3 consecutive ports wanted, 3 free in 10-13");
  CHECK(std::tie(refusal.reason, refusal.wanted, refusal.free) == std::tuple(Reason::exhausted, 3, 3));
  CHECK(ports.take(owner, 11, "n1").refusal().message == "pod ml/a: port 11 on node n1 is excluded");
  CHECK_ERROR(ports.assign(owner, ""), "is not a node name");
  CHECK_ERROR(ports.assign_many(owner, 0), "count: 0");
  CHECK(ports.holdings().empty());
}

TEST_CASE("the life cycle agrees with a map of deadlines") {
  using Ledger = detail::Ledger<int>;
  Ledger ledger;
  std::map<Owner, std::optional<Time>> model;  // No deadline once confirmed.
  std::mt19937 random(3);
  for (long step = 0; step < 10'000; ++step) {
    CAPTURE(step);
    const Owner owner("ml", std::to_string(random() % 4), std::to_string(random() % 2));
    const Time deadline = random() % 5 == 0 ? never : support::at(step + static_cast<long>(random() % 30));
    std::set<Owner> ended;
    std::set<Owner> due;
    const auto on_end = [&](const Ledger::Holding& holding) { CHECK(ended.insert(holding.first).second); };
    Ledger::Holding* const held = ledger.find(owner, detail::any_holding);
    REQUIRE((held != nullptr) == model.contains(owner));
    if (const auto dice = random() % 8; dice < 3 && held == nullptr) {
      ledger.reserve(owner, 0, deadline);
      model[owner] = deadline;
    } else if (dice < 3) {
      ledger.renew(*held, owner, deadline);
      if (model[owner]) model[owner] = deadline;
    } else if (dice == 3) {
      if (!ledger.confirm(owner)) ledger.restore(owner, 0);
      model[owner] = std::nullopt;
    } else if (dice == 4) {
      ledger.release(owner, detail::any_holding, on_end);
      if (model.contains(owner)) due.insert(owner);
    } else {
      ledger.expire(support::at(step), on_end);
      for (const auto& [holder, until] : model) {
        if (until && *until <= support::at(step)) due.insert(holder);
      }
    }
    REQUIRE(ended == due);
    for (const Owner& holder : due) model.erase(holder);
    REQUIRE(ledger.size() == model.size());
    for (const auto& [holder, terms] : ledger) {
      REQUIRE((terms.stage() == Stage::reserved) == model.at(holder).has_value());
    }
  }
}

TEST_CASE("a holding learns its owner's UID, and no later namesake passes for it") {
  PortAllocator ports({10, 17}, {20, 27});
  CHECK(*ports.assign({"ml", "a"}) == 20);
  CHECK(*ports.assign({"ml", "a", "first"}) == 20);
  CHECK(!ports.release({"ml", "a", "second"}));
  CHECK(ports.holders(20) == std::vector<Owner>{{"ml", "a", "first"}});
}
