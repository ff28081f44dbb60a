#pragma once

#include <cstddef>
#include <cstdint>
#include <gpualloc/core/owner.hpp>
#include <string_view>
#include <unordered_set>
#include <utility>

namespace gpualloc::detail {

/// Counts a pod's arrival and its departure once each, however often it is offered, placed and cancelled. Its size is
/// bounded: a pod is forgotten once tens of thousands of others have come since it was last offered.
class Arrivals {
 public:
  /// Both are true the first time.
  bool arrive(const Owner& pod) { return is_new(key_of(pod)); }
  bool depart(const Owner& pod) { return is_new(~key_of(pod)); }

  /// The pod is gone for good. Without a UID the next one of its name cannot be told from it, and must count as new.
  void forget(const Owner& pod) {
    if (!pod.uid().empty()) return;
    for (const std::uint64_t key : {key_of(pod), ~key_of(pod)}) {
      recent_.erase(key);
      older_.erase(key);
    }
  }

 private:
  static constexpr std::size_t generation = 32'768;

  static std::uint64_t key_of(const Owner& pod) noexcept {
    std::uint64_t key = 0;
    for (const std::string_view part : {pod.ns(), pod.name(), pod.uid()})
      key = (key * 0x9E37'79B9'7F4A'7C15) + TextHash{}(part);
    return key;
  }

  bool is_new(std::uint64_t key) {
    if (recent_.size() == generation) older_ = std::exchange(recent_, {});
    return recent_.insert(key).second && !older_.contains(key);
  }

  std::unordered_set<std::uint64_t> recent_;
  std::unordered_set<std::uint64_t> older_;
};

}  // namespace gpualloc::detail
