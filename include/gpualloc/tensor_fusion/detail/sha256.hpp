#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <gpualloc/core/detail/wide.hpp>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// The first 32 bits of the fraction of the square or cube root of each of the first 64 primes.
inline std::array<std::uint32_t, 64> sha256_constants(unsigned degree) {
  std::array<std::uint32_t, 64> all{};
  std::int64_t prime = 1;
  for (std::uint32_t& constant : all) {
    for (bool composite = true; composite;) {
      ++prime;
      composite = false;
      for (std::int64_t factor = 2; factor * factor <= prime; ++factor) composite |= prime % factor == 0;
    }
    Int128 root = 0;
    for (Int128 bit = Int128{1} << 36; bit > 0; bit >>= 1) {
      const Int128 trial = root + bit;
      if (trial * trial * (degree == 3 ? trial : 1) <= Int128{prime} << (32 * degree)) root = trial;
    }
    constant = static_cast<std::uint32_t>(root);
  }
  return all;
}

/// The first 32 bits of a SHA-256 digest (FIPS 180-4), by which TensorFusion shortens a name. It guards no secret.
/// Boost has the algorithm only from 1.88.
inline std::uint32_t sha256_prefix(std::string_view text) {
  static const auto initial = sha256_constants(2);
  static const auto rounds = sha256_constants(3);
  std::string padded = std::string(text) + '\x80';
  while (padded.size() % 64 != 56) padded += '\0';
  for (int shift = 56; shift >= 0; shift -= 8) padded += static_cast<char>((std::uint64_t{text.size()} * 8) >> shift);

  std::array<std::uint32_t, 8> state{};
  std::copy_n(initial.begin(), state.size(), state.begin());
  for (std::size_t block = 0; block < padded.size(); block += 64) {
    std::array<std::uint32_t, 64> words{};
    for (std::size_t at = 0; at < 64; ++at) {
      words[at / 4] = (words[at / 4] << 8U) | static_cast<unsigned char>(padded[block + at]);
    }
    for (std::size_t at = 16; at < 64; ++at) {
      const std::uint32_t far = words[at - 15];
      const std::uint32_t near = words[at - 2];
      words[at] = words[at - 16] + (std::rotr(far, 7) ^ std::rotr(far, 18) ^ (far >> 3U)) + words[at - 7] +
                  (std::rotr(near, 17) ^ std::rotr(near, 19) ^ (near >> 10U));
    }
    std::array<std::uint32_t, 8> work = state;
    for (std::size_t at = 0; at < 64; ++at) {
      const auto [a, b, c, d, e, f, g, h] = work;
      const std::uint32_t first =
          h + (std::rotr(e, 6) ^ std::rotr(e, 11) ^ std::rotr(e, 25)) + ((e & f) ^ (~e & g)) + rounds[at] + words[at];
      const std::uint32_t second =
          (std::rotr(a, 2) ^ std::rotr(a, 13) ^ std::rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      work = {first + second, a, b, c, d + first, e, f, g};
    }
    for (std::size_t at = 0; at < state.size(); ++at) state[at] += work[at];
  }
  return state[0];
}

}  // namespace gpualloc::detail
