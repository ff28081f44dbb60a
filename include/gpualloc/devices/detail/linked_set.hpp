#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Link quality between each ordered pair of candidates.
class Links {
 public:
  explicit Links(std::size_t size) : size_(size), values_(size * size) {}
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  std::int64_t& at(std::size_t from, std::size_t to) noexcept { return values_[(from * size_) + to]; }
  [[nodiscard]] std::int64_t at(std::size_t from, std::size_t to) const noexcept {
    return values_[(from * size_) + to];
  }

  /// What a pair adds to a set: the link from the earlier to the later.
  [[nodiscard]] std::int64_t pair(std::size_t a, std::size_t b) const noexcept {
    return at(std::min(a, b), std::max(a, b));
  }

  [[nodiscard]] std::int64_t strongest() const noexcept { return *std::max_element(values_.begin(), values_.end()); }

  friend bool operator==(const Links&, const Links&) = default;

 private:
  std::size_t size_;
  std::vector<std::int64_t> values_;
};

/// The best set that has been offered; the first among equals.
struct BestSet {
  std::vector<std::size_t> members{};
  std::int64_t sum = std::numeric_limits<std::int64_t>::min();

  void offer(const std::vector<std::size_t>& set, std::int64_t set_sum) {
    if (set_sum <= sum) return;
    members = set;
    sum = set_sum;
  }
};

/// Whether trying every set is quick. The second bound matters when nearly all of very many devices are wanted.
inline bool few_enough_sets(std::size_t size, std::size_t count) noexcept {
  std::size_t sets = 1;
  for (std::size_t step = 1; step <= std::min(count, size - count); ++step) {
    sets = sets * (size - step + 1) / step;
    if (sets > 200'000) return false;
  }
  return sets * count * (size + 1) / (size - count + 1) <= 20'000'000;
}

/// Tries every way to complete `set`, in lexicographic order, unless it could not beat the best even if all the links
/// to come were the `strongest`.
inline void try_every_set(const Links& links, std::int64_t strongest, std::size_t count, std::vector<std::size_t>& set,
                          std::int64_t sum, BestSet& best) {
  const auto links_to_come = static_cast<std::int64_t>((count - set.size()) * (count + set.size() - 1) / 2);
  if (sum + (links_to_come * strongest) <= best.sum) return;
  if (set.size() == count) {
    best.offer(set, sum);
    return;
  }
  const std::size_t missing = count - set.size();
  for (std::size_t next = set.empty() ? 0 : set.back() + 1; next + missing <= links.size(); ++next) {
    std::int64_t gain = 0;
    for (const std::size_t member : set) gain += links.at(member, next);
    set.push_back(next);
    try_every_set(links, strongest, count, set, sum + gain, best);
    set.pop_back();
  }
}

/// Grows a set from `seed`, always adding the device that is best linked to it.
inline void try_greedy_set(const Links& links, std::size_t count, std::size_t seed, BestSet& best) {
  constexpr std::int64_t taken = std::numeric_limits<std::int64_t>::min();
  std::vector<std::int64_t> gains(links.size());
  std::vector<std::size_t> set;
  std::int64_t sum = 0;
  for (std::size_t next = seed; set.size() < count;) {
    set.push_back(next);
    sum += gains[next];
    gains[next] = taken;
    for (std::size_t other = 0; other < gains.size(); ++other) {
      if (gains[other] != taken) gains[other] += links.pair(next, other);
    }
    next = static_cast<std::size_t>(std::max_element(gains.begin(), gains.end()) - gains.begin());
  }
  std::sort(set.begin(), set.end());
  best.offer(set, sum);
}

/// Up to `most` devices with the highest sums of links; among equals, the first.
inline std::vector<std::size_t> best_connected(const Links& links, std::size_t most) {
  std::vector<std::int64_t> sums(links.size());
  for (std::size_t one = 0; one < links.size(); ++one) {
    for (std::size_t other = 0; other < links.size(); ++other) sums[one] += links.pair(one, other);
  }
  std::vector<std::size_t> best;
  while (best.size() < std::min(most, sums.size())) {
    best.push_back(static_cast<std::size_t>(std::max_element(sums.begin(), sums.end()) - sums.begin()));
    sums[best.back()] = std::numeric_limits<std::int64_t>::min();
  }
  return best;
}

/// The positions that `choose::keep_best_linked` keeps, ascending. Requires 1 <= count <= links.size().
inline std::vector<std::size_t> best_linked(const Links& links, std::size_t count) {
  constexpr std::size_t seeds = 32;
  BestSet best;
  if (count == 1) {
    for (std::size_t one = 0; one < links.size(); ++one) {
      std::int64_t sum = 0;
      for (std::size_t other = 0; other < links.size(); ++other) sum += links.at(one, other);
      best.offer({one}, -sum);
    }
  } else if (few_enough_sets(links.size(), count)) {
    std::vector<std::size_t> set;
    try_greedy_set(links, count, best_connected(links, 1).front(), best);
    --best.sum;  // That set is only a bar to clear: the first of its equals must win.
    try_every_set(links, links.strongest(), count, set, 0, best);
  } else {
    for (const std::size_t seed : best_connected(links, seeds)) try_greedy_set(links, count, seed, best);
  }
  return best.members;
}

/// `best_linked`, remembered. The nodes of a cluster are wired in few ways, so the same question keeps coming.
class LinkedSets {
 public:
  /// Valid until the next call.
  const std::vector<std::size_t>& best(Links links, std::size_t count) {
    for (const Known& one : known_) {
      if (one.members.size() == count && one.links == links) return one.members;
    }
    links_kept_ += links.size() * links.size();
    if (known_.size() == most_sets || links_kept_ > most_links) {
      known_.clear();
      links_kept_ = links.size() * links.size();
    }
    std::vector<std::size_t> members = best_linked(links, count);
    return known_.emplace_back(Known{std::move(links), std::move(members)}).members;
  }

 private:
  static constexpr std::size_t most_sets = 128;
  static constexpr std::size_t most_links = std::size_t{1} << 20U;

  struct Known {
    Links links;
    std::vector<std::size_t> members;
  };
  std::vector<Known> known_;
  std::size_t links_kept_ = 0;
};

}  // namespace gpualloc::detail
