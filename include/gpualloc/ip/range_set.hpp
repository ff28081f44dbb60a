#pragma once

#include <algorithm>
#include <cstddef>
#include <gpualloc/ip/detail/sort.hpp>
#include <gpualloc/ip/range.hpp>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

/// Whether `range`, which starts no earlier than `before`, overlaps or touches it.
template <class Family>
constexpr bool joins(const IpRange<Family>& before, const IpRange<Family>& range) noexcept {
  return range.first.value <= before.last.value || range.first.value - 1 == before.last.value;
}

/// Appends a range that starts no earlier than the last one, and joins the two if it can. The first `floor` ranges
/// are another list's.
template <class Family>
inline void append_joined(std::vector<IpRange<Family>>& out, const IpRange<Family>& range, std::size_t floor = 0) {
  if (out.size() > floor && joins(out.back(), range)) {
    out.back().last.value = std::max(out.back().last.value, range.last.value);
  } else {
    out.push_back(range);
  }
}

template <class Family>
[[noreturn]] void throw_backwards(const IpRange<Family>& range, const Field& field) {
  throw Error(field, to_string(range) + " ends before it starts");
}

}  // namespace detail

/// A set of addresses. Its costs depend on the number of ranges, never on their size. Not thread-safe.
template <IpFamily Family = AnyIp>
class IpRangeSet {
 public:
  using Range = IpRange<Family>;

  IpRangeSet() = default;
  IpRangeSet(std::initializer_list<Range> ranges) : IpRangeSet(std::span(ranges.begin(), ranges.size())) {}

  /// The ranges may overlap and come in any order. @throws Error if one ends before it starts.
  explicit IpRangeSet(std::span<const Range> ranges) {
    ranges_.reserve(ranges.size());
    const auto add = [&](const Range& range) {
      if (range.last.value < range.first.value) detail::throw_backwards(range, {});
      detail::append_joined(ranges_, range);
    };
    if (std::ranges::is_sorted(ranges, {}, &Range::first)) {
      for (const Range& range : ranges) add(range);
      return;
    }
    const auto start = [&](std::size_t at) { return ranges[at].first.value; };
    for (const std::size_t at : detail::sorted_positions(ranges.size(), start)) add(ranges[at]);
  }

  /// Ascending, with touching ranges joined.
  [[nodiscard]] const std::vector<Range>& ranges() const noexcept { return ranges_; }
  [[nodiscard]] auto begin() const noexcept { return ranges_.begin(); }
  [[nodiscard]] auto end() const noexcept { return ranges_.end(); }
  [[nodiscard]] bool empty() const noexcept { return ranges_.empty(); }

  /// The set's ranges that share an address with `range`, uncut. Logarithmic time, as is `contains`.
  [[nodiscard]] std::span<const Range> intersecting(const Range& range) const noexcept {
    const auto from = std::partition_point(begin(), end(), [&](const Range& one) { return one.last < range.first; });
    return {from, std::partition_point(from, end(), [&](const Range& one) { return one.first <= range.last; })};
  }

  [[nodiscard]] bool contains(const Range& range) const noexcept {
    const auto found = intersecting(range);
    return !found.empty() && found.front().contains(range);
  }
  [[nodiscard]] bool contains(IpAddress<Family> address) const noexcept { return contains(Range{address, address}); }

  /// Union, in linear time.
  friend IpRangeSet operator|(const IpRangeSet& left, const IpRangeSet& right) {
    IpRangeSet out;
    out.ranges_.reserve(left.ranges_.size() + right.ranges_.size());
    auto other = right.begin();
    for (const Range& range : left) {
      for (; other != right.end() && other->first < range.first; ++other) detail::append_joined(out.ranges_, *other);
      detail::append_joined(out.ranges_, range);
    }
    for (; other != right.end(); ++other) detail::append_joined(out.ranges_, *other);
    return out;
  }

  /// Intersection. It searches `right` for each range of `left`, so a small set cuts a large one quickly.
  friend IpRangeSet operator&(const IpRangeSet& left, const IpRangeSet& right) {
    IpRangeSet out;
    for (const Range& range : left) {
      for (const Range& other : right.intersecting(range)) {
        out.ranges_.push_back({std::max(range.first, other.first), std::min(range.last, other.last)});
      }
    }
    return out;
  }

  /// Difference, at the cost of an intersection.
  friend IpRangeSet operator-(const IpRangeSet& left, const IpRangeSet& right) {
    IpRangeSet out;
    for (Range rest : left) {
      const auto holes = right.intersecting(rest);
      for (const Range& hole : holes) {
        if (rest.first < hole.first) out.ranges_.push_back({rest.first, {hole.first.value - 1}});
        rest.first.value = hole.last.value + 1;
      }
      if (holes.empty() || holes.back().last < rest.last) out.ranges_.push_back(rest);
    }
    return out;
  }

  friend bool operator==(const IpRangeSet&, const IpRangeSet&) = default;

 private:
  std::vector<Range> ranges_;  // Ascending, with at least one address between any two.
};

/// `10.0.0.0, 10.0.0.5-10.0.0.24`
template <class Family>
std::string to_string(const IpRangeSet<Family>& set) {
  std::string out;
  for (const IpRange<Family>& range : set) out += (out.empty() ? "" : ", ") + to_string(range);
  return out;
}

}  // namespace gpualloc
