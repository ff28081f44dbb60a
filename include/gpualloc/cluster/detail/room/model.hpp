#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <gpualloc/cluster/detail/judgement.hpp>
#include <gpualloc/cluster/detail/room/disruption.hpp>
#include <optional>
#include <utility>
#include <vector>

// Nodes and pods as bare amounts. As a fleet's index, they only prune: the judgement decides.
namespace gpualloc::detail::room {

/// A bit for each position. On a node with more devices than that, the judgement alone chooses.
using Cards = std::uint64_t;
constexpr Cards card_bit(std::size_t position) noexcept { return Cards{1} << position; }

struct Card {
  Amounts free{};
  std::int64_t slots = 0;  // In all.
  std::size_t kind = 0;
  const Device* device = nullptr;  // Null if it is out of service.
};

struct Pod;

struct Site {
  Rank rank = 0;
  bool closed = false;
  bool plain = true;  // Its amounts tell all that changes on it.
  bool loaded = false;
  Cards closed_cards = 0;
  std::uint64_t visited = 0;
  double cpu = 1;                                          // In all.
  boost::container::small_vector<std::int64_t, 6> free{};  // By resource id.
  boost::container::small_vector<Card, 8> cards{};
  std::vector<Pod*> pods{};  // Once it is loaded.
};

/// Where a pod is. Without a site, it is lifted.
struct Spot {
  Site* site = nullptr;
  Cards cards = 0;
  const Booking* booking = nullptr;  // What it holds; null if that is its share of each of the cards.
};

/// What a pod needs of one kind of card, and takes of it.
struct CardNeed {
  bool possible = false;
  bool idle = false;
  std::int64_t memory = 0;
  std::int64_t cores = 0;
  Share share{};
  double per_memory = 0;  // These turn amounts into parts of the card.
  double per_core = 0;

  [[nodiscard]] bool is_met(const Card& card) const noexcept {
    return card.free.memory >= memory && card.free.cores >= cores && card.free.slots >= (idle ? card.slots : 1);
  }
};

/// A pod that is to be placed, prepared once for all that are like it.
struct Replica {
  Replica(const ClusterState& state, Subject pod) : subject(std::move(pod)), scenario(state) {}

  Subject subject;
  Scenario scenario;
  std::optional<Judgement> judgement{};
  const Ask* ask = nullptr;  // Its largest request.
  std::int64_t count = 0;    // The cards that that needs at least.
  bool picks_cards = true;   // Any that meet its need will do.
  bool plain = true;         // Amounts tell whether it fits a node that admits it.
  bool afresh = false;       // A backend or a quota must be read again after every change.
  bool quota = false;
  bool seeks_company = false;  // By pod affinity or topology spread, so that another pod's move can open a node to it.
  std::vector<CardNeed> needs{};              // By kind.
  std::vector<std::int8_t> admitted{};        // By rank: 1 or -1, or 0 until it is asked.
  std::optional<std::vector<Site*>> roomy{};  // Where it may fit with nobody gone, the tightest first.

  [[nodiscard]] bool asks_no_cores() const noexcept { return ask != nullptr && ask->request.cores == 0; }
};

struct Pod {
  const Owner* owner;
  const PodInfo* info;
  Standing standing{};
  Spot home{};  // No site, for a pod that waits.
  Spot at = home;
  double size = 0;  // In cards, or in their worth of the node's CPU.
  Replica* replica = nullptr;
  bool displaced = false;
  bool barred = false;  // From the search's current branch.

  /// Whether its home has been closed.
  [[nodiscard]] bool must_leave() const noexcept {
    return home.site == nullptr || home.site->closed || (home.cards & home.site->closed_cards) != 0;
  }
};

using Pods = std::vector<Pod*>;

/// The same numbers on every platform, so that answers repeat.
class Dice {
 public:
  std::size_t below(std::size_t bound) noexcept { return static_cast<std::size_t>(((next() >> 32) * bound) >> 32); }
  double fraction() noexcept { return static_cast<double>(next() >> 11) * 0x1p-53; }
  bool chance(double probability) noexcept { return fraction() < probability; }

 private:
  std::uint64_t next() noexcept {
    state_ = (state_ * 6364136223846793005U) + 1442695040888963407U;
    return state_ ^ (state_ >> 29);
  }
  std::uint64_t state_ = 1;
};

/// Puts items in the order of their keys, and equals in the order that they had. One sort serves every type.
template <class Item, class KeyOf>
void sort_by(std::vector<Item>& items, KeyOf key_of) {
  std::vector<std::pair<double, std::size_t>> keys;
  keys.reserve(items.size());
  for (const Item& item : items) keys.emplace_back(key_of(item), keys.size());
  std::sort(keys.begin(), keys.end());
  std::vector<Item> sorted;
  sorted.reserve(items.size());
  for (const auto& key : keys) sorted.push_back(std::move(items[key.second]));
  items = std::move(sorted);
}

}  // namespace gpualloc::detail::room
