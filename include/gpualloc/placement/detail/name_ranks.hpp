#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <gpualloc/placement/detail/books.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// Finds the ranks of thousands of node names at a time, as a scheduler gives them, without visiting a node.
class NameRanks {
 public:
  static constexpr std::uint32_t none = UINT32_MAX;

  /// Call it before `find`, and again after a node has come or gone.
  void follow(Books& books) {
    books.ranked();
    if (std::exchange(ranked_at_, books.ranked_at()) == books.ranked_at()) return;
    seen_ = {};
    listed_ = {};
    slots_.assign(std::bit_ceil((4 * books.listed().size()) + 1), none);
    for (std::uint32_t rank = 0; rank < books.listed().size(); ++rank) {
      listed_.add(books.listed()[rank]->name());
      slots_[slot_of(listed_[rank])] = rank;
    }
  }

  /// `none` if no such node is listed.
  [[nodiscard]] std::uint32_t find(std::string_view name) const noexcept { return slots_[slot_of(name)]; }

  /// The ranks of the listed nodes among `names`, ascending and each once. Valid until the next call.
  /// The last few long lists are remembered, and cost one comparison of each name.
  const std::vector<std::uint32_t>& of(std::span<const std::string> names, Books& books) {
    if (names.size() <= short_list) return of_few(names, books);
    follow(books);
    for (const Seen& one : seen_) {
      if (one.names.equals(names)) return one.ranks;
    }
    Seen& made = seen_[next_++ % seen_.size()];
    made = {};
    std::vector<char> named(books.listed().size());
    for (const std::string& name : names) {
      made.names.add(name);
      if (const std::uint32_t rank = find(name); rank != none) named[rank] = 1;
    }
    for (std::uint32_t rank = 0; rank < named.size(); ++rank) {
      if (named[rank] != 0) made.ranks.push_back(rank);
    }
    return made.ranks;
  }

 private:
  static constexpr std::size_t short_list = 64;

  /// Names, end to end.
  struct Packed {
    std::string text;
    std::vector<std::size_t> ends;

    void add(std::string_view name) { ends.push_back(text.append(name).size()); }
    std::string_view operator[](std::size_t at) const noexcept {
      const std::size_t begin = at == 0 ? 0 : ends[at - 1];
      return {text.data() + begin, ends[at] - begin};
    }
    [[nodiscard]] bool equals(std::span<const std::string> names) const noexcept {
      if (names.size() != ends.size()) return false;
      for (std::size_t at = 0; at < names.size(); ++at) {
        if (names[at] != (*this)[at]) return false;
      }
      return true;
    }
  };
  struct Seen {
    Packed names;
    std::vector<std::uint32_t> ranks;
  };

  /// The slot that has the name, or the empty one where it would go.
  [[nodiscard]] std::size_t slot_of(std::string_view name) const noexcept {
    const std::size_t mask = slots_.size() - 1;
    std::size_t slot = std::hash<std::string_view>()(name) & mask;
    while (slots_[slot] != none && listed_[slots_[slot]] != name) slot = (slot + 1) & mask;
    return slot;
  }

  const std::vector<std::uint32_t>& of_few(std::span<const std::string> names, Books& books) {
    books.ranked();
    few_.clear();
    for (const std::string& name : names) {
      if (const FleetNode* node = books.find(name)) few_.push_back(node->rank);
    }
    std::sort(few_.begin(), few_.end());
    few_.erase(std::unique(few_.begin(), few_.end()), few_.end());
    return few_;
  }

  std::uint64_t ranked_at_ = 0;
  Packed listed_;                     // By rank.
  std::vector<std::uint32_t> slots_;  // Ranks, open-addressed by name. At most a quarter are taken.
  std::array<Seen, 8> seen_;
  std::size_t next_ = 0;
  std::vector<std::uint32_t> few_;
};

}  // namespace gpualloc::detail
