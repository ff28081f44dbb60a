#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <gpualloc/core/detail/wide.hpp>
#include <numeric>
#include <vector>

namespace gpualloc::detail {

constexpr int bit_width(Uint128 value) noexcept {
  const auto high = static_cast<std::uint64_t>(value >> 64U);
  return high != 0 ? 128 - std::countl_zero(high) : 64 - std::countl_zero(static_cast<std::uint64_t>(value));
}

/// The positions 0 to `count - 1`, by rising `key(position)`, an unsigned word.
///
/// A comparison sort of addresses spends its time on mispredicted branches. This takes two radix passes over the top
/// bits in which the keys differ, and compares only keys that agree in those, so it is O(n log n) at worst.
template <class Key>
std::vector<std::uint32_t> sorted_positions(std::size_t count, Key key) {
  constexpr unsigned digit_bits = 10;
  constexpr std::uint32_t digit_mask = (1U << digit_bits) - 1;
  std::vector<std::uint32_t> order(count);
  const auto by_key = [&](std::uint32_t one, std::uint32_t other) { return key(one) < key(other); };
  if (count < 64) {
    for (std::uint32_t at = 0; at < count; ++at) order[at] = at;
    std::sort(order.begin(), order.end(), by_key);
    return order;
  }
  const auto sample = key(0);
  decltype(key(0)) differing = 0;
  for (std::uint32_t at = 0; at < count; ++at) differing |= key(at) ^ sample;
  const int shift = std::max(0, bit_width(differing) - static_cast<int>(2 * digit_bits));

  std::vector<std::uint32_t> digits(count);
  std::array<std::uint32_t, digit_mask + 1> low{};
  std::array<std::uint32_t, digit_mask + 1> high{};
  for (std::uint32_t at = 0; at < count; ++at) {
    const auto both = digits[at] = static_cast<std::uint32_t>(key(at) >> shift) & ((1U << (2 * digit_bits)) - 1);
    ++low[both & digit_mask];
    ++high[both >> digit_bits];
  }
  std::exclusive_scan(low.begin(), low.end(), low.begin(), 0U);
  std::exclusive_scan(high.begin(), high.end(), high.begin(), 0U);
  std::vector<std::uint32_t> halfway(count);
  for (std::uint32_t at = 0; at < count; ++at) halfway[low[digits[at] & digit_mask]++] = at;
  for (const std::uint32_t at : halfway) order[high[digits[at] >> digit_bits]++] = at;

  for (auto run = order.begin(); shift > 0 && run != order.end();) {
    auto end = run + 1;
    while (end != order.end() && digits[*end] == digits[*run]) ++end;
    if (end - run > 1) std::sort(run, end, by_key);
    run = end;
  }
  return order;
}

}  // namespace gpualloc::detail
