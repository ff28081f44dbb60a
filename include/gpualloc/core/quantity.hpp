#pragma once

#include <compare>
#include <cstdint>
#include <gpualloc/core/detail/wide.hpp>
#include <gpualloc/core/error.hpp>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc {

class Quantity;

namespace detail {
constexpr Int128 nanos_of(const Quantity& quantity) noexcept;
constexpr Quantity from_nanos(Int128 nanos, Quantity like) noexcept;
}  // namespace detail

/// A Kubernetes quantity such as `1.5Gi`, `3k` or `250m`: exact to 10^-9, within the range of a 64-bit integer.
/// Quantities compare by value, whatever their spelling.
class Quantity {
 public:
  constexpr Quantity() noexcept = default;
  constexpr explicit Quantity(std::int64_t whole) noexcept : nanos_(Wide{whole} * giga) {}

  /// Digits beyond 10^-9 round away from zero.
  /// @throws Error, naming `field`, if `text` is malformed or out of range.
  explicit Quantity(std::string_view text, const Field& field = {}) {
    const auto parts = text.size() <= longest_text ? take_apart(detail::trim(text, " ")) : std::nullopt;
    if (!parts) throw Error(field, detail::quote(text) + " is not a quantity such as 2, 500m, 3k or 1.5Gi");
    const auto magnitude = to_nanos(*parts);
    const Wide most = limit + (parts->negative && parts->family != Family::binary ? giga : 0);
    if (!magnitude || *magnitude > most) throw Error(field, detail::quote(text) + " is out of the 64-bit range");
    nanos_ = parts->negative ? -*magnitude : *magnitude;
    family_ = parts->family;
  }

  [[nodiscard]] constexpr bool is_whole() const noexcept { return nanos_ % giga == 0; }

  /// Rounded away from zero.
  [[nodiscard]] constexpr std::int64_t value() const noexcept { return static_cast<std::int64_t>(in_units_of(giga)); }

  /// In thousandths, rounded away from zero. @throws Error if that does not fit 64 bits.
  [[nodiscard]] std::int64_t milli_value(const Field& field = {}) const {
    const Wide milli = in_units_of(giga / 1000);
    if (milli != static_cast<std::int64_t>(milli)) {
      throw Error(field, detail::quote(to_string(*this)) + " is out of the 64-bit range in thousandths");
    }
    return static_cast<std::int64_t>(milli);
  }

  friend constexpr bool operator==(const Quantity& a, const Quantity& b) noexcept { return a.nanos_ == b.nanos_; }
  friend constexpr std::strong_ordering operator<=>(const Quantity& a, const Quantity& b) noexcept {
    return a.nanos_ <=> b.nanos_;
  }

  /// The sum keeps the suffix family of the first operand that is not zero. @throws Error if it is out of range.
  friend Quantity operator+(const Quantity& a, const Quantity& b) { return a.plus(b.nanos_, b); }
  friend Quantity operator-(const Quantity& a, const Quantity& b) { return a.plus(-b.nanos_, b); }

  /// As the API server stores it: the largest suffix of its family that loses nothing.
  friend std::string to_string(const Quantity& quantity) { return quantity.format(); }

 private:
  friend constexpr detail::Int128 detail::nanos_of(const Quantity& quantity) noexcept;
  friend constexpr Quantity detail::from_nanos(detail::Int128 nanos, Quantity like) noexcept;
  using Wide = detail::Int128;
  enum class Family : std::uint8_t { decimal, binary, exponent };
  struct Parts {
    bool negative = false;
    std::string digits{};       // Without the point.
    std::int64_t exponent = 0;  // Of ten.
    int kibis = 0;              // Factors of 1024.
    Family family = Family::decimal;
  };

  static constexpr Wide giga = 1'000'000'000;
  static constexpr Wide limit = Wide{std::numeric_limits<std::int64_t>::max()} * giga;
  static constexpr std::size_t longest_text = 256;
  static constexpr std::string_view decimal_suffixes = "num kMGTPE";  // 10^-9 to 10^18
  static constexpr std::string_view binary_suffixes = " KMGTPE";

  static std::optional<Parts> take_apart(std::string_view text) {
    Parts parts;
    parts.negative = take_sign(text);
    bool fraction = false;
    for (; !text.empty() && (detail::is_digit(text[0]) || (text[0] == '.' && !fraction)); text.remove_prefix(1)) {
      if (text[0] == '.') {
        fraction = true;
      } else {
        parts.digits += text[0];
        parts.exponent -= fraction ? 1 : 0;
      }
    }
    if (parts.digits.empty() || (!text.empty() && !take_suffix(text, parts))) return std::nullopt;
    return parts;
  }

  static bool take_sign(std::string_view& text) noexcept {
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    return negative;
  }

  static bool take_suffix(std::string_view text, Parts& parts) noexcept {
    if (text[0] == ' ') return false;
    if (const auto at = decimal_suffixes.find(text[0]); text.size() == 1 && at != std::string_view::npos) {
      parts.exponent += (static_cast<std::int64_t>(at) * 3) - 9;
      return true;
    }
    if (const auto at = binary_suffixes.find(text[0]); text.substr(1) == "i" && at != std::string_view::npos) {
      parts.kibis = static_cast<int>(at);
      parts.family = Family::binary;
      return true;
    }
    if (detail::lower(text[0]) != 'e') return false;
    text.remove_prefix(1);
    const bool negative = take_sign(text);
    const auto written = detail::to_integer<std::uint64_t>(text);
    if (!written) return false;
    const auto power = static_cast<std::int64_t>(std::min<std::uint64_t>(*written, 10'000));
    parts.exponent += negative ? -power : power;
    parts.family = Family::exponent;
    return true;
  }

  /// Empty if the magnitude is far out of range. The digits are scaled as text, so that none is lost before rounding.
  static std::optional<Wide> to_nanos(const Parts& parts) {
    std::string digits = parts.digits;
    for (int step = 0; step < parts.kibis; ++step) {
      int carry = 0;
      for (std::size_t at = digits.size(); at-- > 0; carry /= 10) {
        carry += (digits[at] - '0') * 1024;
        digits[at] = static_cast<char>('0' + (carry % 10));
      }
      digits.insert(0, std::to_string(carry));
    }
    const auto size = static_cast<std::int64_t>(digits.size());
    const std::int64_t kept = size + parts.exponent + 9;
    Wide nanos = 0;
    for (std::int64_t at = 0; at < kept; ++at) {
      nanos = (nanos * 10) + (at < size ? digits[static_cast<std::size_t>(at)] - '0' : 0);
      if (nanos > limit * 2) return std::nullopt;
    }
    const auto dropped = static_cast<std::size_t>(std::clamp<std::int64_t>(kept, 0, size));
    return nanos + (digits.find_first_not_of('0', dropped) == std::string::npos ? 0 : 1);
  }

  [[nodiscard]] constexpr Wide in_units_of(Wide unit) const noexcept {
    return (nanos_ + (nanos_ < 0 ? 1 - unit : unit - 1)) / unit;
  }

  [[nodiscard]] Quantity plus(Wide nanos, const Quantity& other) const {
    Quantity sum = nanos_ == 0 ? other : *this;
    sum.nanos_ = nanos_ + nanos;
    if (sum.nanos_ > limit || sum.nanos_ < -limit) {
      throw Error({}, detail::concat("combining ", format(), " and ", other.format(), " leaves the 64-bit range"));
    }
    return sum;
  }

  [[nodiscard]] std::string format() const {
    if (nanos_ == 0) return "0";
    Wide number = nanos_ < 0 ? -nanos_ : nanos_;
    std::string suffix;
    std::size_t steps = 0;
    if (family_ == Family::binary && is_whole() && number >= 1024 * giga) {
      for (number /= giga; number % 1024 == 0; number /= 1024) ++steps;
      if (steps > 0) suffix = {binary_suffixes[steps], 'i'};
    } else {
      for (; number % 1000 == 0; number /= 1000) ++steps;
      if (steps != 3) {
        suffix = family_ == Family::exponent ? detail::concat('e', (static_cast<int>(steps) * 3) - 9)
                                             : std::string(1, decimal_suffixes[steps]);
      }
    }
    std::string reversed;
    for (; number > 0; number /= 10) reversed += static_cast<char>('0' + (number % 10));
    if (nanos_ < 0) reversed += '-';
    return std::string(reversed.rbegin(), reversed.rend()) + suffix;
  }

  Wide nanos_ = 0;
  Family family_ = Family::decimal;
};

/// The exact value in units of 10^-9, for arithmetic on many amounts.
constexpr detail::Int128 detail::nanos_of(const Quantity& quantity) noexcept { return quantity.nanos_; }

/// An amount that prints with the same family of suffixes as `like`.
constexpr Quantity detail::from_nanos(Int128 nanos, Quantity like) noexcept {
  like.nanos_ = nanos;
  return like;
}

}  // namespace gpualloc
