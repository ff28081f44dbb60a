#pragma once

#include <compare>
#include <cstdint>
#include <gpualloc/ip/address.hpp>
#include <string>
#include <string_view>

namespace gpualloc {
namespace detail {

/// The lowest `count` bits set, for any count up to the width of the word.
template <class Word>
constexpr Word low_bits(int count) noexcept {
  return count == 0 ? Word{0} : static_cast<Word>(~Word{0}) >> (static_cast<int>(sizeof(Word)) * 8 - count);
}

}  // namespace detail

/// The addresses from `first` to `last`, both included.
template <IpFamily Family = AnyIp>
struct IpRange {
  IpAddress<Family> first{};
  IpAddress<Family> last{};

  /// `10.0.0.1-10.0.0.30`, one address, or a CIDR. @throws Error for anything else.
  static IpRange parse(std::string_view text, const Field& field = {});

  /// @throws Error unless the two are of one family and in order.
  static IpRange between(IpAddress<Family> from, IpAddress<Family> to, const Field& field = {}) {
    if (from.is_ipv4() == to.is_ipv4() && from <= to) return {from, to};
    const char* problem = from.is_ipv4() == to.is_ipv4() ? " ends before it starts" : " mixes IPv4 and IPv6";
    throw Error(field, detail::concat(to_string(from), '-', to_string(to), problem));
  }

  [[nodiscard]] constexpr bool contains(IpAddress<Family> address) const noexcept {
    return first.value <= address.value && address.value <= last.value;
  }
  [[nodiscard]] constexpr bool contains(const IpRange& other) const noexcept {
    return first.value <= other.first.value && other.last.value <= last.value;
  }
  [[nodiscard]] constexpr bool intersects(const IpRange& other) const noexcept {
    return first.value <= other.last.value && other.first.value <= last.value;
  }

  friend constexpr auto operator<=>(const IpRange&, const IpRange&) = default;
};

/// A CIDR. `address` is kept as written, with any host bits.
template <IpFamily Family = AnyIp>
struct IpPrefix {
  IpAddress<Family> address{};
  int length = 0;  ///< From 0 to `address.bits()`.

  /// @throws Error unless `text` is a CIDR of the family.
  static IpPrefix parse(std::string_view text, const Field& field = {}) {
    const std::size_t slash = text.find('/');
    const auto malformed = [&](std::string_view why) {
      return Error(field, detail::concat(detail::quote(text), " is not a CIDR: ", why));
    };
    if (slash == std::string_view::npos) throw malformed("it has no prefix length");
    IpAddress<Family> base;
    try {
      base = IpAddress<Family>::parse(text.substr(0, slash));
    } catch (const Error& cause) {
      throw malformed(cause.problem());
    }
    const std::string_view digits = text.substr(slash + 1);
    const auto number = detail::to_integer<std::uint8_t>(digits);
    if (!number || *number > base.bits() || (digits.size() > 1 && digits[0] == '0')) {
      throw malformed(detail::concat("its length must be from 0 to ", base.bits()));
    }
    return {base, *number};
  }

  [[nodiscard]] constexpr IpRange<Family> range() const noexcept {
    const auto host = detail::low_bits<typename Family::Word>(address.bits() - length);
    return {{address.value & ~host}, {address.value | host}};
  }
  [[nodiscard]] constexpr bool has_host_bits() const noexcept { return address != range().first; }

  friend constexpr auto operator<=>(const IpPrefix&, const IpPrefix&) = default;
};

template <IpFamily Family>
IpRange<Family> IpRange<Family>::parse(std::string_view text, const Field& field) {
  if (detail::contains(text, "/")) return IpPrefix<Family>::parse(text, field).range();
  const std::size_t dash = text.find('-');
  const auto from = IpAddress<Family>::parse(text.substr(0, dash), field);
  return between(from, dash == std::string_view::npos ? from : IpAddress<Family>::parse(text.substr(dash + 1), field),
                 field);
}

/// `10.0.0.1-10.0.0.30`, or one address.
template <class Family>
std::string to_string(const IpRange<Family>& range) {
  return range.first == range.last ? to_string(range.first) : to_string(range.first) + '-' + to_string(range.last);
}

template <class Family>
std::string to_string(const IpPrefix<Family>& prefix) {
  return detail::concat(to_string(prefix.address), '/', prefix.length);
}

}  // namespace gpualloc
