#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/placement/detail/books.hpp>
#include <gpualloc/placement/detail/prefetch.hpp>
#include <gpualloc/placement/detail/scoreboard.hpp>
#include <gpualloc/placement/strategy.hpp>
#include <span>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// A local strategy's or HAMi's score of every node, for each of the workloads last seen. Real workloads repeat, and a
/// placement changes one node, so a decision judges only the nodes that have changed since an equal workload last came.
class ScoreCache {
 public:
  /// The scores have changed, though the nodes have not.
  void outdate() noexcept {
    for (Entry& entry : entries_) entry.outdated = true;
  }

  /// `score_of(rank)` judges one node.
  template <class ScoreOf>
  const Scoreboard& scores(const Judge& judge, const Books& books, ScoreOf score_of) {
    Entry& entry = entry_for(judge.workload());
    list_stale(entry, judge, books);
    entry.as_of = 0;  // It stays so if a strategy throws.
    for (std::size_t at = 0; at < stale_.size(); ++at) {
      prefetch_ahead(stale_, at);
      const std::uint32_t rank = static_cast<const FleetNode*>(stale_[at])->rank;
      entry.scores.set(rank, score_of(rank));
    }
    entry.as_of = books.changes();
    entry.outdated = false;
    return entry.scores;
  }

 private:
  static constexpr std::size_t most_entries = 512;

  struct Entry {
    Workload workload;
    Scoreboard scores{};
    std::uint64_t as_of = 0;
    std::uint64_t used_at = 0;
    bool outdated = false;
  };

  /// New scores leave a node that did not fit unfit, unless the order of its devices can decide that.
  void list_stale(Entry& entry, const Judge& judge, const Books& books) {
    const std::span<const std::uint64_t> changed_at = books.changed_at();
    stale_.clear();
    if (!entry.outdated && books.remembers_since(entry.as_of)) {
      for (std::uint64_t change = entry.as_of + 1; change <= books.changes(); ++change) {
        const std::uint32_t rank = books.rank_changed(change);
        if (changed_at[rank] == change) stale_.push_back(books.listed()[rank]);
      }
      return;
    }
    if (entry.as_of < books.ranked_at()) entry.scores.reset(changed_at.size());
    const bool might_fit = order_matters(judge);
    for (std::size_t rank = 0; rank < changed_at.size(); ++rank) {
      if (changed_at[rank] > entry.as_of ||
          (entry.outdated && (might_fit || entry.scores.scores()[rank] != Scoreboard::unfit)))
        stale_.push_back(books.listed()[rank]);
    }
  }

  static std::uint64_t hash_of(const Workload& workload) noexcept {
    std::uint64_t hash = 0;
    const auto mix = [&](std::int64_t value) {
      hash = (hash * 0x9E37'79B9'7F4A'7C15) + static_cast<std::uint64_t>(value);
    };
    mix(workload.host.cpu);
    mix(workload.host.memory);
    for (const Ask& ask : workload.asks()) {
      const Request& request = ask.request;
      for (const std::int64_t value : {request.count, request.memory, request.percent, request.cores}) mix(value);
    }
    return hash;
  }

  Entry& entry_for(const Workload& workload) {
    const std::uint64_t hash = hash_of(workload);
    std::size_t at = 0;
    while (at < hashes_.size() && (hashes_[at] != hash || entries_[at].workload != workload)) ++at;
    if (at == most_entries) {
      const auto oldest = std::ranges::min_element(entries_, {}, &Entry::used_at);
      at = static_cast<std::size_t>(oldest - entries_.begin());
      *oldest = {workload, std::move(oldest->scores)};
      hashes_[at] = hash;
    } else if (at == hashes_.size()) {
      entries_.push_back({workload});
      hashes_.push_back(hash);
    }
    entries_[at].used_at = ++uses_;
    return entries_[at];
  }

  std::vector<std::uint64_t> hashes_;
  std::vector<Entry> entries_;
  std::vector<const NodeState*> stale_;
  std::uint64_t uses_ = 0;
};

}  // namespace gpualloc::detail
