#pragma once

#include <algorithm>
#include <boost/iterator/iterator_adaptor.hpp>
#include <boost/regex.hpp>
#include <boost/regex/pending/unicode_iterator.hpp>
#include <gpualloc/dra/detail/cel/pattern.hpp>
#include <gpualloc/dra/detail/cel/re2_syntax.hpp>
#include <locale>

namespace gpualloc::dra::detail::cel {

/// Spends a step on each character that the matcher looks at. Its own limit on backtracking is far higher.
class MeteredText : public boost::iterator_adaptor<MeteredText, const wchar_t*> {
 public:
  MeteredText() = default;
  MeteredText(const wchar_t* at, Steps& steps) : iterator_adaptor_(at), steps_(&steps) {}

 private:
  friend boost::iterator_core_access;
  [[nodiscard]] const wchar_t& dereference() const {
    steps_->spend(1);
    return *base();
  }
  Steps* steps_ = nullptr;
};

inline std::wstring code_points(std::string_view text) {
  using Decoder = boost::u8_to_u32_iterator<const char*, wchar_t>;
  const char* const first = text.data();
  const char* const end = first + text.size();
  try {
    return {Decoder(first, first, end), Decoder(end, first, end)};
  } catch (const std::out_of_range&) {
    throw Fault(quote(text) + " is not UTF-8");
  }
}

struct Pattern::Compiled {
  boost::wregex regex;
};

GPUALLOC_DECL Pattern::Pattern(std::string_view text) {
  const std::wstring translated = code_points(Re2Syntax(text).to_perl());
  auto compiled = std::make_shared<Compiled>();
  compiled->regex.imbue(std::locale::classic());
  try {
    compiled->regex.assign(translated, boost::wregex::perl | boost::wregex::no_mod_m | boost::wregex::no_mod_s);
  } catch (const std::runtime_error&) {
    throw Fault(quote(text) + " is not a regular expression");
  }
  compiled_ = std::move(compiled);
}

GPUALLOC_DECL std::vector<std::string> Pattern::find(std::string_view text, std::size_t most, Steps& steps) const {
  using Matches = boost::regex_iterator<MeteredText, wchar_t>;
  using Encoder = boost::u32_to_u8_iterator<const wchar_t*, char>;
  const std::wstring subject = code_points(text);
  std::vector<std::string> found;
  const wchar_t* last_end = nullptr;
  try {
    Matches match({subject.data(), steps}, {subject.data() + subject.size(), steps}, compiled_->regex);
    for (; found.size() < most && match != Matches(); ++match) {
      const wchar_t* const first = (*match)[0].first.base();
      const wchar_t* const end = (*match)[0].second.base();
      if (end != last_end) found.emplace_back(Encoder(first), Encoder(end));  // RE2 skips an empty match after another.
      if (found.size() == most) break;
      last_end = end;
    }
  } catch (const Fault&) {
    throw;
  } catch (const std::runtime_error&) {
    throw not_supported("a regular expression that backtracks this much");
  }
  return found;
}

}  // namespace gpualloc::dra::detail::cel
