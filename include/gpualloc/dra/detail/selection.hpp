#pragma once

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <deque>
#include <gpualloc/core/detail/interruption.hpp>
#include <gpualloc/dra/detail/inventory.hpp>
#include <optional>
#include <unordered_map>
#include <vector>

namespace gpualloc::dra::detail {

/// What some criteria make of the devices of a slice, whatever is in use.
struct Offer {
  DeviceSet selected{};  // The selectors are true, and the device could give the capacity if it were idle.
  DeviceSet tainted{};   // Of the selected.
  DeviceSet failed{};    // A selector is an error.
  DeviceSet unknown{};   // A selector is not supported.
  std::vector<const Program*> refusing{};  // For each device, the first selector that is not true, or null.
};

/// Applies criteria to slices. The selectors run once for all slices that agree in what they read.
class Selection {
 public:
  /// The first selector that is not true for a device.
  struct Stop {
    const Program* selector;
    bool of_class;
    std::optional<Failure> failure;
  };

  Selection(const Criteria& criteria, const DeviceClass& device_class) : criteria_(criteria), class_(device_class) {
    for (const std::string& text : criteria.selectors) selectors_.emplace_back(text);
  }

  [[nodiscard]] const Criteria& criteria() const noexcept { return criteria_; }
  [[nodiscard]] const DeviceClass& device_class() const noexcept { return class_; }

  /// It keeps its address.
  const Offer& offer(const Reach& reach) {
    if (reach.layout != last_layout_) {
      last_layout_ = reach.layout;
      last_known_ = &known_[reach.layout];
    }
    Known& known = *last_known_;
    bool as_last = known.last != nullptr;
    for (std::size_t at = 0; as_last && at < known.read.size(); ++at) {
      as_last = reach.columns[known.read[at]].get() == known.last->first[at];
    }
    if (!as_last) known.last = &look_up(reach, known);
    return *known.last->second;
  }

  [[nodiscard]] std::optional<Stop> stop(const Reach& reach, std::size_t device) {
    const Offer& known = offer(reach);
    const Program* const selector = known.refusing[device];
    if (selector == nullptr) return std::nullopt;
    const auto is_it = [&](const Program& one) { return &one == selector; };
    Stop found{selector, std::ranges::none_of(selectors_, is_it), std::nullopt};
    if (ColumnsRead read; (known.failed | known.unknown).has(device)) {
      found.failure = selector->run(reach.current().slice->devices, device, read).failure;
    }
    return found;
  }

 private:
  using Columns = std::vector<const Column*>;
  using Offers = std::unordered_map<Columns, const Offer*, boost::hash<Columns>>;
  /// Of one layout.
  struct Known {
    ColumnsRead read{};
    Offers offers{};  // By the columns that `read` names.
    const Offers::value_type* last = nullptr;
  };

  static Columns columns_read(const Reach& reach, const ColumnsRead& read) {
    Columns columns;
    columns.reserve(read.size());
    for (const std::size_t column : read) columns.push_back(reach.columns[column].get());
    return columns;
  }

  const Offers::value_type& look_up(const Reach& reach, Known& known) {
    if (const auto at = known.offers.find(columns_read(reach, known.read)); at != known.offers.end()) return *at;
    interruption_point();
    const std::size_t read_before = known.read.size();
    const Offer& offer = offers_.emplace_back(evaluate(reach, known.read));
    if (known.read.size() > read_before) known.offers.clear();
    return *known.offers.emplace(columns_read(reach, known.read), &offer).first;
  }

  const Program* first_refusing(const Reach& reach, std::size_t device, ColumnsRead& read, Offer& offer) const {
    for (const std::vector<Program>* selectors : {&class_.selectors, &selectors_}) {
      for (const Program& selector : *selectors) {
        const Answer answer = selector.run(reach.current().slice->devices, device, read);
        if (answer.failure) (answer.failure->unsupported ? offer.unknown : offer.failed).add(device);
        if (!answer.selected) return &selector;
      }
    }
    return nullptr;
  }

  [[nodiscard]] Offer evaluate(const Reach& reach, ColumnsRead& read) const {
    Offer offer;
    for (std::size_t at = 0; at < reach.layout->devices.size(); ++at) {
      const Device& device = reach.layout->devices[at];
      offer.refusing.push_back(first_refusing(reach, at, read, offer));
      if (offer.refusing.back() == nullptr && criteria_.beyond(device) == nullptr) {
        offer.selected.add(at);
        if (criteria_.untolerated(device) != nullptr) offer.tainted.add(at);
      }
    }
    return offer;
  }

  const Criteria& criteria_;
  const DeviceClass& class_;
  std::vector<Program> selectors_;
  std::deque<Offer> offers_;
  std::unordered_map<const Layout*, Known> known_;
  const Layout* last_layout_ = nullptr;
  Known* last_known_ = nullptr;
};

}  // namespace gpualloc::dra::detail
