#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <gpualloc/placement/detail/lanes.hpp>
#include <memory>
#include <vector>

namespace gpualloc::detail {

/// Distinct keys in ascending order, each with its lanes, in blocks of at most 64 that carry the maxima of theirs.
/// A search for the first key whose lanes cover a need skips whole blocks.
class SortedBlocks {
 public:
  using Key = std::uint64_t;
  static constexpr Key none = ~Key{0};

  /// Where a search goes on from.
  struct Cursor {
    std::size_t block = 0;
    std::size_t entry = 0;
  };

  void insert(Key key, const Lanes& lanes) {
    if (blocks_.empty()) add_block(0);
    std::size_t at = block_of(key);
    if (blocks_[at]->size == capacity) {
      split(at);
      if (key >= firsts_[at + 1]) ++at;
    }
    Block& block = *blocks_[at];
    block.insert(key, lanes);
    firsts_[at] = block.keys[0];
    maxima_[at].raise_to(lanes);
  }

  /// Requires that `key` is there.
  void erase(Key key) {
    std::size_t at = block_of(key);
    Block& block = *blocks_[at];
    block.erase(key);
    if (block.size == 0) {
      remove_block(at);
      return;
    }
    if (at > 0 && blocks_[at - 1]->size + block.size <= capacity * 3 / 4) {
      --at;
      block.move_tail(0, *blocks_[at]);
      remove_block(at + 1);
    }
    refresh(at);
  }

  /// The next key below `bound` whose lanes cover `need`, or `none`. The cursor stays on it.
  [[nodiscard]] Key find(Cursor& cursor, const Lanes& need, Key bound = none) const noexcept {
    for (; cursor.block < blocks_.size() && firsts_[cursor.block] < bound; ++cursor.block, cursor.entry = 0) {
      if (!maxima_[cursor.block].covers(need)) continue;
      const Block& block = *blocks_[cursor.block];
      for (std::size_t entry = cursor.entry; entry < block.size; ++entry) {
        if (!block.lanes[entry].covers(need)) continue;
        cursor.entry = entry;
        return block.keys[entry] < bound ? block.keys[entry] : none;
      }
    }
    return none;
  }

  /// The maxima over all keys.
  [[nodiscard]] Lanes maxima() const noexcept {
    Lanes all;
    for (const Lanes& block : maxima_) all.raise_to(block);
    return all;
  }

 private:
  static constexpr std::size_t capacity = 64;

  /// How many of the sorted `keys` are below `key`, by a bisection with no branch to mispredict.
  static std::size_t count_below(const Key* keys, std::size_t size, Key key) noexcept {
    if (size == 0) return 0;
    std::size_t low = 0;
    for (; size > 1; size -= size / 2) low += keys[low + (size / 2)] < key ? size / 2 : 0;
    return low + (keys[low] < key ? 1 : 0);
  }

  struct Block {
    std::size_t size = 0;
    std::array<Key, capacity> keys{};
    std::array<Lanes, capacity> lanes{};

    [[nodiscard]] std::size_t place_of(Key key) const noexcept { return count_below(keys.data(), size, key); }
    void insert(Key key, const Lanes& own) noexcept {
      const std::size_t place = place_of(key);
      std::copy_backward(keys.data() + place, keys.data() + size, keys.data() + size + 1);
      std::copy_backward(lanes.data() + place, lanes.data() + size, lanes.data() + size + 1);
      keys[place] = key;
      lanes[place] = own;
      ++size;
    }
    void erase(Key key) noexcept {
      const std::size_t place = place_of(key);
      std::copy(keys.data() + place + 1, keys.data() + size, keys.data() + place);
      std::copy(lanes.data() + place + 1, lanes.data() + size, lanes.data() + place);
      --size;
    }
    void move_tail(std::size_t from, Block& to) noexcept {
      std::copy(keys.data() + from, keys.data() + size, to.keys.data() + to.size);
      std::copy(lanes.data() + from, lanes.data() + size, to.lanes.data() + to.size);
      to.size += size - from;
      size = from;
    }
  };

  [[nodiscard]] std::size_t block_of(Key key) const noexcept {
    const std::size_t begun = count_below(firsts_.data(), firsts_.size(), key + 1);
    return std::max<std::size_t>(begun, 1) - 1;
  }

  void add_block(std::size_t at) {
    const auto offset = static_cast<std::ptrdiff_t>(at);
    blocks_.insert(blocks_.begin() + offset, std::make_unique<Block>());
    firsts_.insert(firsts_.begin() + offset, 0);
    maxima_.insert(maxima_.begin() + offset, Lanes{});
  }
  void remove_block(std::size_t at) {
    const auto offset = static_cast<std::ptrdiff_t>(at);
    blocks_.erase(blocks_.begin() + offset);
    firsts_.erase(firsts_.begin() + offset);
    maxima_.erase(maxima_.begin() + offset);
  }
  void split(std::size_t at) {
    add_block(at + 1);
    blocks_[at]->move_tail(capacity / 2, *blocks_[at + 1]);
    refresh(at);
    refresh(at + 1);
  }
  void refresh(std::size_t at) noexcept {
    const Block& block = *blocks_[at];
    Lanes most;
    for (std::size_t entry = 0; entry < block.size; ++entry) most.raise_to(block.lanes[entry]);
    maxima_[at] = most;
    firsts_[at] = block.keys[0];
  }

  std::vector<std::unique_ptr<Block>> blocks_;  // None is empty between calls.
  std::vector<Key> firsts_;
  std::vector<Lanes> maxima_;
};

}  // namespace gpualloc::detail
