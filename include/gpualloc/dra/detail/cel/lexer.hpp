#pragma once

#include <boost/regex/pending/unicode_iterator.hpp>
#include <charconv>
#include <cstdint>
#include <gpualloc/dra/detail/cel/value.hpp>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::dra::detail::cel {

struct Token {
  enum class Kind : std::uint8_t { end, word, symbol, literal, integer };
  Kind kind{};
  std::size_t offset = 0;
  std::string_view text{};
  Value value{};  // Of a literal. Of an integer, its magnitude as a uint, since its sign is another token.
};

inline Fault syntax_fault(std::size_t offset, std::string_view problem) {
  return Fault(concat("at byte ", offset + 1, ": ", problem));
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  /// The last token is the end. @throws Fault
  std::vector<Token> tokens() && {
    std::vector<Token> all;
    for (skip_blanks(); at_ < text_.size(); skip_blanks()) {
      start_ = at_;
      all.push_back(token());
      all.back().offset = start_;
      all.back().text = taken();
    }
    all.push_back({.offset = at_});
    return all;
  }

 private:
  static bool is_letter(char letter) noexcept {
    return letter == '_' || (lower(letter) >= 'a' && lower(letter) <= 'z');
  }
  static bool is_hex(char letter) noexcept {
    return is_digit(letter) || (lower(letter) >= 'a' && lower(letter) <= 'f');
  }
  static bool is_quote(char letter) noexcept { return letter == '"' || letter == '\''; }

  [[nodiscard]] char peek(std::size_t ahead = 0) const noexcept {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  [[nodiscard]] std::string_view taken() const { return text_.substr(start_, at_ - start_); }

  bool accept(std::string_view text) {
    const bool found = text_.substr(at_).starts_with(text);
    if (found) at_ += text.size();
    return found;
  }

  void skip(bool (*wanted)(char)) {
    while (wanted(peek())) ++at_;
  }

  void skip_blanks() {
    while (true) {
      at_ = std::min(text_.find_first_not_of(" \t\r\n\f", at_), text_.size());
      if (!accept("//")) return;
      at_ = std::min(text_.find('\n', at_), text_.size());
    }
  }

  Token token() {
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
    if (is_quote(peek())) return string(false);
    if (is_letter(peek())) return word();
    for (const std::string_view pair : {"==", "!=", "<=", ">=", "&&", "||"}) {
      if (accept(pair)) return {Token::Kind::symbol};
    }
    if (peek() == '`') throw not_supported("a name in backquotes");
    const std::string_view letter = text_.substr(at_++, 1);
    if (!contains("()[]{}.,?:+-*/%!<>", letter)) throw syntax_fault(start_, "unexpected " + quote(letter));
    return {Token::Kind::symbol};
  }

  Token word() {
    skip([](char letter) { return is_letter(letter) || is_digit(letter); });
    const std::string_view name = taken();
    if (is_quote(peek())) {
      if (lower(name) == "r") return string(true);
      if (lower(name) == "b" || lower(name) == "br") throw not_supported("a bytes literal");
    }
    if (name == "true" || name == "false") return {.kind = Token::Kind::literal, .value = {name == "true"}};
    if (name == "null") return {Token::Kind::literal};
    return {name == "in" ? Token::Kind::symbol : Token::Kind::word};
  }

  Token number() {
    const bool hexadecimal = is_hex(peek(2)) && accept("0x");
    skip(hexadecimal ? is_hex : is_digit);
    if (!hexadecimal && skip_fraction_and_exponent()) {
      double real = 0;
      if (std::from_chars(text_.data() + start_, text_.data() + at_, real).ec != std::errc{}) throw out_of_range();
      return {.kind = Token::Kind::literal, .value = {real}};
    }
    const auto magnitude = to_integer<std::uint64_t>(taken().substr(hexadecimal ? 2 : 0), hexadecimal ? 16 : 10);
    if (!magnitude) throw out_of_range();
    return {.kind = accept("u") || accept("U") ? Token::Kind::literal : Token::Kind::integer, .value = {*magnitude}};
  }

  bool skip_fraction_and_exponent() {
    const std::size_t before = at_;
    if (is_digit(peek(1)) && accept(".")) skip(is_digit);
    const std::size_t mark = peek(1) == '+' || peek(1) == '-' ? 2 : 1;
    if (lower(peek()) == 'e' && is_digit(peek(mark))) {
      at_ += mark;
      skip(is_digit);
    }
    return at_ != before;
  }

  [[nodiscard]] Fault out_of_range() const { return syntax_fault(start_, quote(taken()) + " is out of range"); }

  Token string(bool raw) {
    const std::string closing(peek(1) == peek() && peek(2) == peek() ? 3 : 1, peek());
    at_ += closing.size();
    std::string text;
    while (!accept(closing)) {
      if (at_ == text_.size() || (closing.size() == 1 && (peek() == '\n' || peek() == '\r'))) {
        throw syntax_fault(start_, "the string is not closed");
      }
      if (!raw && accept("\\")) {
        boost::utf8_output_iterator encoder(std::back_inserter(text));
        *encoder = escaped();
        continue;
      }
      const std::size_t length = utf8_length(text_.substr(at_));
      if (length == 0) throw syntax_fault(at_, "the text is not UTF-8");
      text += text_.substr(at_, length);
      at_ += length;
    }
    return {.kind = Token::Kind::literal, .value = {std::move(text)}};
  }

  /// The code point that follows a backslash.
  std::uint32_t escaped() {
    constexpr std::string_view names = "abfnrtv\\'\"?`";
    constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"?`";
    const char mark = peek();
    if (const std::size_t position = names.find(mark); position != std::string_view::npos) {
      ++at_;
      return static_cast<std::uint32_t>(meanings[position]);
    }
    if (mark >= '0' && mark <= '3') return code_point(3, 8);
    if (accept("x") || accept("X")) return code_point(2, 16);
    if (accept("u")) return code_point(4, 16);
    if (accept("U")) return code_point(8, 16);
    throw syntax_fault(at_ - 1, "unknown escape");
  }

  std::uint32_t code_point(std::size_t length, int base) {
    const std::string_view digits = text_.substr(at_, length);
    const auto code = to_integer<std::uint32_t>(digits, base);
    if (digits.size() < length || !code || *code > 0x10FFFF || (*code >= 0xD800 && *code <= 0xDFFF)) {
      throw syntax_fault(at_, quote(digits) + " is not a code point");
    }
    at_ += length;
    return *code;
  }

  std::string_view text_;
  std::size_t start_ = 0;  // Of the token being read.
  std::size_t at_ = 0;
};

}  // namespace gpualloc::dra::detail::cel
