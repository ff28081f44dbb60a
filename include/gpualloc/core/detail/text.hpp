#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace gpualloc::detail {

inline constexpr std::string_view hex_digits = "0123456789abcdef";

inline void append(std::string& out, std::string_view text) { out += text; }
inline void append(std::string& out, char letter) { out += letter; }
template <std::integral Number>
void append(std::string& out, Number number) {
  out += std::to_string(number);
}

/// Joins text and integers into one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

/// The length of the well-formed UTF-8 sequence that `text` starts with, or 0.
constexpr std::size_t utf8_length(std::string_view text) noexcept {
  const auto byte = [&](std::size_t at) { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0U; };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  const unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < low || byte(1) > high) return 0;
  for (std::size_t at = 2; at < length; ++at) {
    if ((byte(at) & 0xC0U) != 0x80) return 0;
  }
  return length;
}

/// Whether one UTF-8 character acts on a terminal, breaks the line, or changes the direction of the text around it.
constexpr bool is_control(std::string_view letter) noexcept {
  const auto within = [&](std::string_view first, std::string_view last) { return first <= letter && letter <= last; };
  return letter < " " || within("\x7F", "\xC2\x9F") || letter == "\xD8\x9C" ||  // C0, C1; U+061C
         within("\xE2\x80\x8E", "\xE2\x80\x8F") ||                              // U+200E, U+200F
         within("\xE2\x80\xA8", "\xE2\x80\xAE") ||                              // U+2028 to U+202E
         within("\xE2\x81\xA6", "\xE2\x81\xA9");                                // U+2066 to U+2069
}

/// `text` made safe for a message: control characters and stray bytes become `\xNN`, and a long text is cut.
inline std::string printable(std::string_view text, std::size_t longest = 320) {
  std::string out;
  while (!text.empty() && out.size() < longest) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const std::size_t length = utf8_length(text);
    if (length == 0 || ((lead < 0x20 || lead > 0x7E) && is_control(text.substr(0, length)))) {
      out += {'\\', 'x', hex_digits[lead >> 4U], hex_digits[lead & 15U]};
      text.remove_prefix(1);
    } else {
      out += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return text.empty() ? out : out + "...";
}

/// A user's value as it appears in a message.
inline std::string quote(std::string_view text) { return concat('"', printable(text, 120), '"'); }

constexpr std::string_view trim(std::string_view text, std::string_view blanks = " \t\r\n") noexcept {
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

/// Every piece between separators, the empty ones too.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

template <class Items>
std::string join(const Items& items, std::string_view separator) {
  std::string out;
  std::string_view before;
  for (const auto& item : items) {
    out += before;
    append(out, item);
    before = separator;
  }
  return out;
}

constexpr bool contains(std::string_view text, std::string_view part) noexcept {
  return text.find(part) != std::string_view::npos;
}

constexpr bool is_digit(char letter) noexcept { return letter >= '0' && letter <= '9'; }

constexpr char lower(char letter) noexcept {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline std::string lower(std::string_view text) {
  std::string out(text);
  for (char& letter : out) letter = lower(letter);
  return out;
}

/// The whole of `text` as an integer; empty if it is anything else or does not fit.
template <std::integral Number>
std::optional<Number> to_integer(std::string_view text, int base = 10) noexcept {
  Number number{};
  const auto [stop, status] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (status != std::errc{} || stop != text.data() + text.size()) return std::nullopt;
  return number;
}

/// A boolean as Go spells it.
constexpr std::optional<bool> to_boolean(std::string_view text) noexcept {
  for (const std::string_view yes : {"1", "t", "T", "true", "True", "TRUE"}) {
    if (text == yes) return true;
  }
  for (const std::string_view no : {"0", "f", "F", "false", "False", "FALSE"}) {
    if (text == no) return false;
  }
  return std::nullopt;
}

/// "1 device", "2 devices".
template <std::integral Number>
std::string counted(Number count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

/// Lets a string-keyed hash table be searched with a `string_view`.
struct TextHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const noexcept { return std::hash<std::string_view>{}(text); }
};

}  // namespace gpualloc::detail
