#pragma once

#include <algorithm>
#include <cstddef>
#include <gpualloc/dra/detail/cel/fault.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::dra::detail::cel {

/// Rewrites a pattern of RE2 for a matcher of Perl's syntax, and refuses what only Perl has.
class Re2Syntax {
 public:
  explicit Re2Syntax(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  /// @throws Fault
  std::string to_perl() && {
    while (!rest_.empty()) {
      if (repetition()) continue;
      const char letter = next();
      repeated_ = false;
      repeats_ = 1;
      switch (letter) {
        case '\\': escape(); break;
        case '[': character_class(); break;
        case '(': open_group(); break;
        case ')': close_group(); break;
        case '{':
        case '}': out_ += {'\\', letter}; break;
        default: out_ += letter;
      }
    }
    const auto beyond_ascii = [](char letter) { return static_cast<unsigned char>(letter) > 0x7F; };
    if (ignores_case_ && std::ranges::any_of(pattern_, beyond_ascii)) throw not_supported("(?i) beyond ASCII");
    return std::move(out_);
  }

 private:
  static constexpr std::size_t most_repeats = 1000;
  static constexpr std::size_t deepest = 100;

  [[nodiscard]] Fault malformed(std::string_view why) const {
    return Fault(concat(quote(pattern_), " is not a regular expression: ", why));
  }

  char next() {
    if (rest_.empty()) throw malformed("it ends too soon");
    const char letter = rest_[0];
    rest_.remove_prefix(1);
    return letter;
  }

  void copy(std::size_t count) {
    out_ += rest_.substr(0, count);
    rest_.remove_prefix(count);
  }

  /// Copies `*`, `+`, `?` or a count in braces, if one comes next.
  bool repetition() {
    std::size_t length = contains("*+?", rest_.substr(0, 1)) ? 1 : 0;
    if (const std::size_t end = rest_[0] == '{' ? rest_.find('}') : std::string_view::npos; end < rest_.size()) {
      const std::vector<std::string_view> counts = split(rest_.substr(1, end - 1), ',');
      const auto least = to_integer<std::size_t>(counts.front());
      const auto most = counts.back().empty() ? least : to_integer<std::size_t>(counts.back());
      if (counts.size() > 2 || !least || !most) return false;
      if (*least > *most) throw malformed("its counts are in the wrong order");
      repeats_ *= std::clamp<std::size_t>(*most, 1, most_repeats + 1);
      if (repeats_ > most_repeats) throw malformed(concat("it repeats more than ", most_repeats, " times"));
      groups_.back() = std::max(groups_.back(), repeats_);
      length = end + 1;
    }
    if (length == 0) return false;
    if (repeated_) throw malformed("it repeats a repetition");
    repeated_ = true;
    copy(rest_.substr(length).starts_with('?') ? length + 1 : length);
    return true;
  }

  void escape() {
    const char letter = next();
    if (letter == 'Q') {
      const std::size_t end = std::min(rest_.find("\\E"), rest_.size());
      out_ += concat("\\Q", rest_.substr(0, end), "\\E");
      rest_.remove_prefix(std::min(end + 2, rest_.size()));
    } else if (letter == 'x' && rest_.starts_with('{')) {
      out_ += "\\x";
      copy(std::min(rest_.find('}'), rest_.size() - 1) + 1);
    } else if (contains("<>`'", {&letter, 1})) {  // Perl's anchors.
      out_ += letter;
    } else if (letter == 'v') {
      out_ += "\\x0b";
    } else if (contains("pPC", {&letter, 1}) || (is_digit(letter) && !rest_.empty() && is_digit(rest_[0]))) {
      throw not_supported(concat("\\", letter, " in a regular expression"));
    } else if (is_word(letter) && !contains("aftnrxdDsSwWbBAz0_", {&letter, 1})) {
      throw malformed(concat("RE2 has no \\", letter));
    } else {
      out_ += {'\\', letter};
    }
  }

  void character_class() {
    out_ += '[';
    if (rest_.starts_with('^')) copy(1);
    if (rest_.starts_with(']')) copy(1);
    for (char letter = next(); letter != ']'; letter = next()) {
      if (letter == '\\') {
        escape();
      } else if (letter == '[' && rest_.starts_with(':') && contains(rest_, ":]")) {
        if (rest_.starts_with(":ascii:")) throw not_supported("[:ascii:]");
        out_ += letter;
        copy(rest_.find(":]") + 2);
      } else {
        out_ += letter == '[' ? std::string("\\[") : std::string(1, letter);
      }
    }
    out_ += ']';
  }

  void open_group() {
    if (groups_.size() > deepest) throw not_supported(concat("nesting groups more than ", deepest, " deep"));
    groups_.push_back(1);
    out_ += '(';
    if (rest_.starts_with('*')) throw malformed("* repeats nothing");
    if (!rest_.starts_with('?')) return;
    if (rest_.starts_with("?P<") || rest_.starts_with("?<")) {  // A name changes no match.
      rest_.remove_prefix(rest_.find('<') + 1);
      while (!rest_.empty() && is_word(rest_[0])) rest_.remove_prefix(1);
      if (next() != '>') throw malformed("RE2 has no look-behind");
      return;
    }
    const std::size_t end = rest_.find_first_not_of("imsU-", 1);
    if (end == std::string_view::npos || (rest_[end] != ':' && rest_[end] != ')')) {
      throw malformed("RE2 has no such group");
    }
    if (contains(rest_.substr(0, end), "U")) throw not_supported("(?U)");
    ignores_case_ = ignores_case_ || contains(rest_.substr(0, end), "i");
    copy(end);
  }

  void close_group() {
    if (groups_.size() == 1) throw malformed(") closes nothing");
    repeats_ = groups_.back();
    groups_.pop_back();
    groups_.back() = std::max(groups_.back(), repeats_);
    out_ += ')';
  }

  static bool is_word(char letter) noexcept {
    return is_digit(letter) || letter == '_' || (lower(letter) >= 'a' && lower(letter) <= 'z');
  }

  std::string_view pattern_;
  std::string_view rest_;
  std::string out_;
  std::vector<std::size_t> groups_{1};  // For the pattern and each open group, the most that anything in it repeats.
  std::size_t repeats_ = 1;             // The same for the last atom.
  bool repeated_ = false;
  bool ignores_case_ = false;
};

}  // namespace gpualloc::dra::detail::cel
