#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <functional>
#include <gpualloc/core/result.hpp>
#include <gpualloc/placement/detail/prefetch.hpp>
#include <gpualloc/placement/detail/score_cache.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// Whether the node of a rank may be chosen at all.
using NodeTest = std::function<bool(std::uint32_t)>;

/// The search for one workload's node. It finds the node that judging every node would, and judges few.
class Selection {
 public:
  /// `among` is the ranks of the candidates, ascending; null means every node. `test`, unless null, is asked only
  /// about the candidates that the index offers.
  Selection(Books& books, const Judge& judge, const AnyStrategy* strategy, const std::vector<std::uint32_t>* among,
            const NodeTest* test)
      : books_(&books), index_(&books.ranked()), judge_(&judge), strategy_(strategy), among_(among), test_(test) {}

  /// The best node, whose picks are then in the judge's scratch. Null if none fits.
  FleetNode* run(ScoreCache& cache) {
    const Workload& workload = judge_->workload();
    const auto selects_ids = [](const Ask& ask) {
      return ask.request.ids.allow && matcher_of(ask.policy).checks_ids();
    };
    const auto by_id = std::find_if(workload.asks().begin(), workload.asks().end(), selects_ids);
    if (among_ != nullptr && among_->size() <= few_candidates) {
      for (const std::uint32_t rank : *among_) consider(rank);
    } else if (by_id != workload.asks().end()) {
      for (const std::uint32_t rank : index_->nodes_with(books_->listed(), *by_id->request.ids.allow)) consider(rank);
    } else if (strategy_ != nullptr && strategy_->local() && !judge_->under_quota()) {
      reuse_scores(cache);
    } else if (strategy_ != nullptr && workload.asks().empty()) {
      for (std::uint32_t rank = 0; rank < books_->listed().size(); ++rank) consider(rank);
    } else if (strategy_ != nullptr || judge_->adds_to_score()) {
      judge_survivors();
    } else {
      const std::size_t tries = patience_for(workload);
      const bool finished = workload.asks().empty() ? take_first_by_name(tries) : take_first_fit(tries);
      if (!finished) reuse_scores(cache);
    }
    if (!best_) return nullptr;
    if (*best_ != last_judged_) std::ignore = assess(strategy_, *judge_, node(*best_));
    return &node(*best_);
  }

  /// Why nothing was found, from what the index knows. `explain` has the reasons node by node.
  [[nodiscard]] Refusal refusal(const Owner& owner) {
    const std::string who = pod_label(owner);
    const std::vector<Ask>& asks = judge_->workload().asks();
    if (asks.empty()) return {Reason::no_fit, who + ": no node has room for it", judge_->workload().host.cpu};
    std::ignore = walks();
    if (over_quota_) {
      const Shortfall& over = *over_quota_;
      return {Reason::no_fit,
              concat(who, ": over the quota of its namespace: ", over.wanted, " wanted, ", over.free, " free"),
              over.wanted, over.free};
    }
    const Request& request = asks.front().request;
    const std::string_view word = asks.front().policy.word();
    const std::int64_t free = most_free_memory(word);
    const std::int64_t percent = request.percent > 0 ? request.percent : 100;
    const std::string memory =
        request.memory > 0 ? concat("memory ", request.memory) : concat(percent, "% of the memory");
    const std::string devices = counted(request.count, printable(word) + " device");
    const std::string_view rest = asks.size() > 1 ? ", and the rest" : "";
    return {Reason::no_fit,
            concat(who, ": no node can give it ", devices, " with ", memory, " and ", counted(request.cores, "core"),
                   rest, "; the most memory free on any one is ", free),
            request.memory, free};
  }

 private:
  static constexpr std::size_t few_candidates = 16;
  static constexpr std::size_t most_twins = 256;

  /// A walk through the nodes of one class that may fit.
  struct Walk {
    const SortedBlocks* nodes;
    Lanes need;
    SortedBlocks::Cursor cursor{};

    /// The node that it has come to, if its key is below `bound`; else `SortedBlocks::none`.
    SortedBlocks::Key peek(SortedBlocks::Key bound = SortedBlocks::none) noexcept {
      return nodes->find(cursor, need, bound);
    }
    void advance() noexcept { ++cursor.entry; }
  };
  using Walks = boost::container::small_vector<Walk, 8>;

  [[nodiscard]] FleetNode& node(std::size_t rank) const noexcept {
    return static_cast<FleetNode&>(*books_->listed()[rank]);
  }
  [[nodiscard]] bool spread() const noexcept {
    return strategy_ == nullptr && judge_->workload().preferences.spread_nodes;
  }
  [[nodiscard]] bool is_candidate(std::uint32_t rank) const {
    if (among_ != nullptr && !std::binary_search(among_->begin(), among_->end(), rank)) return false;
    return test_ == nullptr || (*test_)(rank);
  }

  /// How many nodes to try before turning to the remembered scores. The index knows nothing of CPU and memory, so where
  /// those run out first, it offers the same nodes in vain each time.
  [[nodiscard]] std::size_t patience_for(const Workload& workload) const {
    if (!workload.check_host || judge_->under_quota()) return SIZE_MAX;
    const auto comparable = [](const Ask& ask) { return matcher_of(ask.policy).comparable(); };
    return std::ranges::all_of(workload.asks(), comparable) ? few_candidates : SIZE_MAX;
  }

  void offer(std::uint32_t rank, double score) noexcept {
    if (best_ && (score < best_score_ || (score == best_score_ && rank > *best_))) return;
    best_ = rank;
    best_score_ = score;
  }

  /// Judges the node. Higher is better, whatever the policy.
  double merit(std::size_t rank) {
    last_judged_ = static_cast<std::uint32_t>(rank);
    const std::optional<double> score = assess(strategy_, *judge_, node(rank));
    if (!score) return Scoreboard::unfit;
    return spread() ? -*score : *score;
  }

  void consider(std::uint32_t rank) {
    if (!is_candidate(rank)) return;
    if (const double score = merit(rank); score != Scoreboard::unfit) offer(rank, score);
  }

  void reuse_scores(ScoreCache& cache) {
    // Nodes that hold nothing and differ only in name score alike, so one is judged for all.
    const auto blind_to_ids = [](const Ask& ask) { return ask.request.ids.empty() && matcher_of(ask.policy).prunes(); };
    const bool share = std::ranges::all_of(judge_->workload().asks(), blind_to_ids);
    const std::span<const std::uint32_t> twins = books_->twins();
    boost::container::small_vector<std::pair<std::uint32_t, double>, 32> idle;
    const Scoreboard& board = cache.scores(*judge_, *books_, [&](std::size_t rank) {
      if (!share || !node(rank).holdings.empty()) return merit(rank);
      for (const auto& [twin, score] : idle) {
        if (twin == twins[rank]) return score;
      }
      const double judged = merit(rank);
      if (idle.size() < most_twins) idle.emplace_back(twins[rank], judged);
      return judged;
    });
    const std::span<const double> scores = board.scores();
    const auto leader = static_cast<std::uint32_t>(board.leader());
    if (scores[leader] == Scoreboard::unfit) return;
    if (is_candidate(leader)) {
      best_ = leader;
      return;
    }
    double best = Scoreboard::unfit;
    for (std::uint32_t rank = 0; rank < scores.size(); ++rank) {
      if (scores[rank] > best && is_candidate(rank)) {
        best = scores[rank];
        offer(rank, best);
      }
    }
  }

  /// One walk for each class of the first request's vendor that the model selectors and the quota leave.
  Walks walks() {
    index_->build(books_->listed(), spread());
    const std::vector<Ask>& asks = judge_->workload().asks();
    const std::string_view word = asks.front().policy.word();
    const Headroom room = judge_->scratch().asks.front().headroom;
    Walks all;
    over_quota_ = {};
    for (const auto& own : index_->classes()) {
      if (own->vendor != word) continue;
      Lanes need;
      PodUse charged;
      bool possible = true;
      for (std::size_t ask = 0; ask < asks.size() && possible; ++ask) {
        if (ask > 0 && asks[ask].policy.word() != word) continue;
        const Need one = judge_->need(ask, own->kinds);
        possible = one.possible;
        need.raise_to(own->scale.needed(one));
        charged.add(asks[ask].role, one.charged);
      }
      if (!possible) continue;
      const Amounts least = charged.effective();
      if (least == Amounts{} || room.allows(least)) {
        all.push_back({&own->orders[spread() ? 1 : 0], need});
      } else if (least.memory > room.memory) {
        over_quota_ = Shortfall{Misfit::quota, least.memory, room.memory};
      } else {
        over_quota_ = Shortfall{Misfit::quota, least.cores, room.cores};
      }
    }
    if (!all.empty()) over_quota_ = {};
    return all;
  }

  void judge_survivors() {
    for (Walk& walk : walks()) {
      for (auto key = walk.peek(); key != SortedBlocks::none; key = walk.peek()) {
        consider(NodeIndex::rank_of(key));
        walk.advance();
      }
    }
  }

  /// Without devices every node scores alike. False if it gave up, having tried `patience` nodes.
  bool take_first_by_name(std::size_t patience) {
    for (std::uint32_t rank = 0; rank < books_->listed().size() && !best_; ++rank) {
      if (rank == patience) return false;
      consider(rank);
    }
    return true;
  }

  /// The index is in the order of the scores, so the first node that fits is the best. It gives up likewise.
  bool take_first_fit(std::size_t patience) {
    for (Walks all = walks(); !best_; --patience) {
      if (patience == 0) return false;
      auto first = SortedBlocks::none;
      Walk* leader = nullptr;
      for (Walk& walk : all) {
        if (const auto key = walk.peek(first); key != SortedBlocks::none) {
          first = key;
          leader = &walk;
        }
      }
      if (leader == nullptr) break;
      leader->advance();
      last_judged_ = NodeIndex::rank_of(first);
      if (!is_candidate(last_judged_)) continue;
      const FleetNode& next = node(last_judged_);
      prefetch(&next, sizeof next);
      prefetch(next.devices().data(), next.devices().size_bytes());
      if (judge_->fits(next)) best_ = last_judged_;
    }
    return true;
  }

  /// To within the index's rounding, one part in 16,000.
  [[nodiscard]] std::int64_t most_free_memory(std::string_view word) const {
    std::int64_t most = 0;
    for (const auto& own : index_->classes()) {
      if (own->vendor != word) continue;
      const SortedBlocks& nodes = own->orders[spread() ? 1 : 0];
      Lanes need;
      need.at[Lanes::memory] = nodes.maxima().at[Lanes::memory];
      SortedBlocks::Cursor cursor;
      const auto key = nodes.find(cursor, need);
      if (key == SortedBlocks::none) continue;
      for (const DeviceState& state : node(NodeIndex::rank_of(key)).devices()) {
        const bool usable = state.healthy && !state.cordoned && state.free().slots > 0;
        if (usable && state.free().memory > most && state.device->vendor == word) most = state.free().memory;
      }
    }
    return most;
  }

  Books* books_;
  NodeIndex* index_;
  const Judge* judge_;
  const AnyStrategy* strategy_;
  const std::vector<std::uint32_t>* among_;
  const NodeTest* test_;
  std::optional<std::uint32_t> best_;
  double best_score_ = 0;
  std::uint32_t last_judged_ = UINT32_MAX;
  std::optional<Shortfall> over_quota_;
};

}  // namespace gpualloc::detail
