#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <gpualloc/core/error.hpp>
#include <gpualloc/ip/detail/address_text.hpp>
#include <string>
#include <string_view>

namespace gpualloc {

/// The address families. `Ipv4` works in 32 bits, and is the fastest.
struct Ipv4 {
  using Word = std::uint32_t;
};
struct Ipv6 {
  using Word = detail::Uint128;
};
/// Either family, told apart at run time. An IPv4 address is held as its IPv4-mapped IPv6 address.
struct AnyIp {
  using Word = detail::Uint128;
};

template <class Family>
concept IpFamily = std::same_as<Family, Ipv4> || std::same_as<Family, Ipv6> || std::same_as<Family, AnyIp>;

namespace detail {

/// The first of `::ffff:0:0/96`. Go reads an address there as IPv4, so no IPv6 text may name one.
inline constexpr Uint128 ipv4_mapped = Uint128{0xFFFF} << 32U;
constexpr bool is_ipv4_mapped(Uint128 value) noexcept { return value >> 32U == 0xFFFF; }

}  // namespace detail

template <IpFamily Family = AnyIp>
struct IpAddress {
  using Word = typename Family::Word;
  Word value = 0;

  /// @throws Error unless `text` is an address of the family. IPv4 may have no leading zeros, and IPv6 may not be
  /// IPv4-mapped.
  static IpAddress parse(std::string_view text, const Field& field = {}) {
    if constexpr (!std::same_as<Family, Ipv6>) {
      if (const auto number = detail::parse_ipv4(text)) return {static_cast<Word>(detail::ipv4_mapped | *number)};
    }
    if constexpr (!std::same_as<Family, Ipv4>) {
      if (const auto number = detail::parse_ipv6(text)) {
        if (!detail::is_ipv4_mapped(*number)) return {*number};
        throw Error(field, detail::quote(text) + " is an IPv4-mapped address; write it as IPv4");
      }
    }
    const char* family = std::same_as<Family, Ipv4> ? "IPv4" : std::same_as<Family, Ipv6> ? "IPv6" : "IP";
    throw Error(field, detail::concat(detail::quote(text), " is not an ", family, " address"));
  }

  [[nodiscard]] constexpr bool is_ipv4() const noexcept {
    return std::same_as<Family, Ipv4> || (std::same_as<Family, AnyIp> && detail::is_ipv4_mapped(value));
  }
  /// 32 or 128.
  [[nodiscard]] constexpr int bits() const noexcept { return is_ipv4() ? 32 : 128; }

  friend constexpr auto operator<=>(IpAddress, IpAddress) = default;
};

/// IPv6 is spelt as in RFC 5952.
template <class Family>
std::string to_string(IpAddress<Family> address) {
  return address.is_ipv4() ? detail::format_ipv4(static_cast<std::uint32_t>(address.value))
                           : detail::format_ipv6(address.value);
}

}  // namespace gpualloc
