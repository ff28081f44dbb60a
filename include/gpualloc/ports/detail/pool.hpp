#pragma once

#include <algorithm>
#include <cstddef>
#include <gpualloc/core/ledger.hpp>
#include <gpualloc/core/owner.hpp>
#include <gpualloc/ports/bitmap.hpp>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpualloc::detail {

class PortPool;

struct HeldPort {
  PortPool* pool;
  Port port;
  bool leaving = false;
};
using PortLedger = Ledger<HeldPort>;

/// The ports of one node, or of the cluster level, and everyone who holds each.
class PortPool {
 public:
  using Holding = PortLedger::Holding;

  /// `blank` has only the excluded ports taken.
  explicit PortPool(PortBitmap<> blank) : bitmap_(std::move(blank)) {}

  /// `node` is the pool's key in its table, and so outlives it.
  void name(const std::string& node) noexcept { node_ = &node; }
  [[nodiscard]] const std::string& node() const noexcept { return *node_; }
  [[nodiscard]] const PortBitmap<>& bitmap() const noexcept { return bitmap_; }
  [[nodiscard]] bool unused() const noexcept { return holdings_ == 0; }

  /// Takes the lowest free port, for an `add` that follows.
  [[nodiscard]] std::optional<Port> allocate() noexcept { return bitmap_.allocate(); }

  void add(Holding* holding) {
    const Port port = holding->second.value.port;
    const std::size_t at = offset(port);
    if (at >= first_holder_.size()) first_holder_.resize(at + 1);
    if (first_holder_[at] == nullptr) {
      first_holder_[at] = holding;
    } else {
      later_holders_[port].push_back(holding);
    }
    std::ignore = bitmap_.take(port);  // Already taken if it was just allocated, is excluded or has another holder.
    ++holdings_;
  }

  /// The port becomes free when its last holder goes, unless it is taken in `blank`.
  void remove(const Holding* holding, const PortBitmap<>& blank) {
    const Port port = holding->second.value.port;
    --holdings_;
    Holding*& first = first_holder_[offset(port)];
    const auto later = later_holders_.empty() ? later_holders_.end() : later_holders_.find(port);
    if (later == later_holders_.end()) {
      first = nullptr;
      if (blank.is_free(port)) std::ignore = bitmap_.release(port);
      return;
    }
    std::vector<Holding*>& others = later->second;
    Holding*& vacated = first == holding ? first : *std::find(others.begin(), others.end(), holding);
    vacated = others.back();
    others.pop_back();
    if (others.empty()) later_holders_.erase(later);
  }

  /// Null if nobody holds the port.
  [[nodiscard]] const Owner* first_holder(Port port) const noexcept {
    const Holding* first = first_holding(port);
    return first == nullptr ? nullptr : &first->first;
  }

  /// The owner's holding of the port, or null. One pod may have thousands of ports, and one port thousands of pods, so
  /// it looks among the port's holders if they are few, and else among the owner's ports.
  [[nodiscard]] Holding* holding_of(const Owner& owner, Port port, PortLedger& ledger) const {
    Holding* const first = first_holding(port);
    if (first == nullptr || first->first.is(owner)) return first;
    const auto later = later_holders_.find(port);
    if (later == later_holders_.end()) return nullptr;
    if (later->second.size() > few_holders) {
      return ledger.find(owner,
                         [&](const auto& terms) { return terms.value.pool == this && terms.value.port == port; });
    }
    const auto own = std::ranges::find_if(later->second, [&](const Holding* one) { return one->first.is(owner); });
    return own == later->second.end() ? nullptr : *own;
  }

  /// Everyone who holds a port here, sorted.
  [[nodiscard]] std::vector<Owner> holders() const {
    std::vector<Owner> owners;
    for (const Holding* first : first_holder_) {
      if (first != nullptr) owners.push_back(first->first);
    }
    for (const auto& [port, later] : later_holders_) {
      for (const Holding* one : later) owners.push_back(one->first);
    }
    std::sort(owners.begin(), owners.end());
    owners.erase(std::unique(owners.begin(), owners.end()), owners.end());
    return owners;
  }

  /// Sorted.
  [[nodiscard]] std::vector<Owner> holders(Port port) const {
    std::vector<Owner> owners;
    if (first_holder(port) == nullptr) return owners;
    owners.push_back(*first_holder(port));
    if (const auto later = later_holders_.find(port); later != later_holders_.end()) {
      for (const Holding* one : later->second) owners.push_back(one->first);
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
  static constexpr std::size_t few_holders = 64;

  [[nodiscard]] Holding* first_holding(Port port) const noexcept {
    return offset(port) < first_holder_.size() ? first_holder_[offset(port)] : nullptr;
  }
  [[nodiscard]] std::size_t offset(Port port) const noexcept { return std::size_t{port} - bitmap_.range().first(); }

  const std::string* node_ = nullptr;
  PortBitmap<> bitmap_;
  std::size_t holdings_ = 0;
  std::vector<Holding*> first_holder_;  // By offset, only as far as the highest port ever held.
  std::unordered_map<Port, std::vector<Holding*>> later_holders_;
};

}  // namespace gpualloc::detail
