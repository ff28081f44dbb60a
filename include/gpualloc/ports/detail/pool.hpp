#pragma once

#include <algorithm>
#include <cstddef>
#include <gpualloc/core/owner.hpp>
#include <gpualloc/ports/bitmap.hpp>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The ports of one node, or of the cluster level, and everyone who holds each.
class PortPool {
 public:
  /// `blank` has only the excluded ports taken.
  explicit PortPool(PortBitmap<> blank) : bitmap_(std::move(blank)) {}

  /// `node` is the pool's key in its table, and so outlives it.
  void name(const std::string& node) noexcept { node_ = &node; }
  [[nodiscard]] const std::string& node() const noexcept { return *node_; }
  [[nodiscard]] const PortBitmap<>& bitmap() const noexcept { return bitmap_; }
  [[nodiscard]] bool unused() const noexcept { return holdings_ == 0; }

  /// Takes the lowest free port, for an `add` that follows.
  [[nodiscard]] std::optional<Port> allocate() noexcept { return bitmap_.allocate(); }

  void add(Port port, const Owner* owner) {
    const std::size_t at = offset(port);
    if (at >= first_holder_.size()) first_holder_.resize(at + 1);
    if (first_holder_[at] == nullptr) {
      first_holder_[at] = owner;
    } else {
      later_holders_[port].push_back(owner);
    }
    std::ignore = bitmap_.take(port);  // Already taken if it was just allocated, is excluded or has another holder.
    ++holdings_;
  }

  /// The port becomes free when its last holder goes, unless it is taken in `blank`.
  void remove(Port port, const Owner* owner, const PortBitmap<>& blank) {
    --holdings_;
    const Owner*& first = first_holder_[offset(port)];
    const auto later = later_holders_.empty() ? later_holders_.end() : later_holders_.find(port);
    if (later == later_holders_.end()) {
      first = nullptr;
      if (blank.is_free(port)) std::ignore = bitmap_.release(port);
      return;
    }
    std::vector<const Owner*>& others = later->second;
    (first == owner ? first : *std::find(others.begin(), others.end(), owner)) = others.back();
    others.pop_back();
    if (others.empty()) later_holders_.erase(later);
  }

  /// Null if nobody holds the port.
  [[nodiscard]] const Owner* first_holder(Port port) const noexcept {
    return offset(port) < first_holder_.size() ? first_holder_[offset(port)] : nullptr;
  }

  /// Sorted.
  [[nodiscard]] std::vector<Owner> holders(Port port) const {
    std::vector<Owner> owners;
    if (first_holder(port) == nullptr) return owners;
    owners.push_back(*first_holder(port));
    if (const auto later = later_holders_.find(port); later != later_holders_.end()) {
      for (const Owner* owner : later->second) owners.push_back(*owner);
    }
    std::sort(owners.begin(), owners.end());
    return owners;
  }

  [[nodiscard]] std::vector<Port> duplicates() const {
    std::vector<Port> ports;
    ports.reserve(later_holders_.size());
    for (const auto& [port, owners] : later_holders_) ports.push_back(port);
    return ports;
  }

 private:
  [[nodiscard]] std::size_t offset(Port port) const noexcept { return std::size_t{port} - bitmap_.range().first(); }

  const std::string* node_ = nullptr;
  PortBitmap<> bitmap_;
  std::size_t holdings_ = 0;
  std::vector<const Owner*> first_holder_;  // By offset, only as far as the highest port ever held.
  std::unordered_map<Port, std::vector<const Owner*>> later_holders_;
};

}  // namespace gpualloc::detail
