#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <unordered_map>

namespace gpualloc::dra::detail {

/// Keeps one copy of equal values. A value that nobody else uses is dropped when the table has doubled.
template <class Value>
class Interner {
 public:
  /// Points `value` at the copy that is kept. Equal values must come with equal hashes.
  void intern(std::shared_ptr<const Value>& value, std::size_t hash) {
    for (auto [at, end] = values_.equal_range(hash); at != end; ++at) {
      if (*at->second != *value) continue;
      value = at->second;
      return;
    }
    if (values_.size() >= sweep_at_) {
      std::erase_if(values_, [](const auto& entry) { return entry.second.use_count() == 1; });
      sweep_at_ = std::max(sweep_at_, 2 * values_.size());
    }
    values_.emplace(hash, value);
  }

 private:
  std::unordered_multimap<std::size_t, std::shared_ptr<const Value>> values_;
  std::size_t sweep_at_ = 64;
};

}  // namespace gpualloc::dra::detail
