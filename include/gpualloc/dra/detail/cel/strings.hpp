#pragma once

#include <algorithm>
#include <cstdint>
#include <gpualloc/dra/detail/cel/call.hpp>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

// CEL's functions on strings. Positions count code points.
namespace gpualloc::dra::detail::cel {

/// The offset in bytes of each code point, and of the end.
inline std::vector<std::size_t> offsets_in(std::string_view text) {
  std::vector<std::size_t> offsets;
  for (std::size_t at = 0; at < text.size(); at += std::max<std::size_t>(utf8_length(text.substr(at)), 1)) {
    offsets.push_back(at);
  }
  offsets.push_back(text.size());
  return offsets;
}

inline Fault index_out_of_range(std::int64_t index) { return Fault(concat("index out of range: ", index)); }

inline std::size_t offset_at(const std::vector<std::size_t>& offsets, std::int64_t index) {
  if (index < 0 || index >= std::ssize(offsets)) throw index_out_of_range(index);
  return offsets[static_cast<std::size_t>(index)];
}

/// An optional last argument that limits a count. A negative one is no limit.
inline std::size_t limit_in(const Call& call, std::size_t at) {
  const std::int64_t limit = call.has(at) ? call.integer(at) : -1;
  return limit < 0 ? std::numeric_limits<std::size_t>::max() : static_cast<std::size_t>(limit);
}

/// Pays for looking for the second argument in the first.
inline void spend_on_search(const Call& call) { call.steps.spend(call.text(0).size() * call.text(1).size() / 64); }

inline Value substring(const Call& call) {
  const std::vector<std::size_t> offsets = offsets_in(call.text(0));
  const std::size_t first = offset_at(offsets, call.integer(1));
  const std::size_t end = call.has(2) ? offset_at(offsets, call.integer(2)) : offsets.back();
  if (end < first) throw Fault("substring ends before it starts");
  return {call.text(0).substr(first, end - first)};
}

inline Value char_at(const Call& call) {
  const std::string_view rest =
      std::string_view(call.text(0)).substr(offset_at(offsets_in(call.text(0)), call.integer(1)));
  return {std::string(rest.substr(0, utf8_length(rest)))};
}

inline Value index_of(const Call& call, bool last) {
  if (call[0].get<List>() != nullptr) throw not_supported("looking for a position in a list");
  spend_on_search(call);
  const std::string& text = call.text(0);
  const std::vector<std::size_t> offsets = offsets_in(text);
  std::size_t from = last ? text.size() : 0;
  if (call.has(2)) {
    if (call.text(1).empty()) return int_value(call.integer(2));
    if (call.integer(2) >= std::ssize(offsets) - 1) return int_value(-1);
    from = offset_at(offsets, call.integer(2));
  }
  const std::size_t found = last ? text.rfind(call.text(1), from) : text.find(call.text(1), from);
  return found == std::string::npos ? int_value(-1)
                                    : int_value(std::ranges::lower_bound(offsets, found) - offsets.begin());
}

/// Where the second argument occurs in the first, without overlaps. An empty one occurs around every code point.
inline std::vector<std::size_t> occurrences(const Call& call) {
  spend_on_search(call);
  const std::string& text = call.text(0);
  const std::string& part = call.text(1);
  if (part.empty()) return offsets_in(text);
  std::vector<std::size_t> found;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + part.size())) {
    found.push_back(at);
  }
  return found;
}

inline Value replace(const Call& call) {
  std::vector<std::size_t> found = occurrences(call);
  found.resize(std::min(found.size(), limit_in(call, 3)));
  call.steps.spend_on_text(found.size() * call.text(2).size());
  std::string out;
  std::size_t done = 0;
  for (const std::size_t at : found) {
    out += call.text(0).substr(done, at - done) + call.text(2);
    done = at + call.text(1).size();
  }
  return {out + call.text(0).substr(done)};
}

inline Value split_text(const Call& call) {
  const std::string& text = call.text(0);
  const bool into_letters = call.text(1).empty();
  const std::size_t most = limit_in(call, 2);
  Values pieces;
  if (most == 0 || (into_letters && text.empty())) return list_value(pieces);
  std::size_t done = 0;
  for (const std::size_t at : occurrences(call)) {
    if (pieces.size() + 1 == most) break;
    if (into_letters && (at == 0 || at == text.size())) continue;
    call.steps.spend(1);
    pieces.push_back({text.substr(done, at - done)});
    done = at + call.text(1).size();
  }
  pieces.push_back({text.substr(done)});
  return list_value(std::move(pieces));
}

inline Value join_texts(const Call& call) {
  const std::string_view separator = call.has(1) ? std::string_view(call.text(1)) : "";
  std::vector<std::string_view> pieces;
  for (const Value& item : *call[0].as<List>().items) {
    pieces.emplace_back(item.as<std::string>());
    call.steps.spend_on_text(8 + pieces.back().size() + separator.size());
  }
  return {join(pieces, separator)};
}

inline Value upper_ascii(const Call& call) {
  std::string text = call.text(0);
  for (char& letter : text) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return {std::move(text)};
}

inline Value trim_text(const Call& call) {
  const auto is_space = [](std::string_view letter) {
    constexpr std::string_view spaces = " \t\n\v\f\r\xC2\x85\u00A0\u1680\u2028\u2029\u202F\u205F\u3000";
    return contains(spaces, letter) || (letter >= "\u2000" && letter <= "\u200A");
  };
  const std::string_view text = call.text(0);
  const std::vector<std::size_t> offsets = offsets_in(text);
  const auto letter = [&](std::size_t at) { return text.substr(offsets[at], offsets[at + 1] - offsets[at]); };
  std::size_t first = 0;
  std::size_t end = offsets.size() - 1;
  while (first < end && is_space(letter(first))) ++first;
  while (first < end && is_space(letter(end - 1))) --end;
  return {std::string(text.substr(offsets[first], offsets[end] - offsets[first]))};
}

inline std::vector<std::string> find_matches(const Call& call, std::size_t most) {
  if (call.pattern != nullptr) return call.pattern->find(call.text(0), most, call.steps);
  call.steps.spend(100 + (10 * call.text(1).size()));
  return Pattern(call.text(1)).find(call.text(0), most, call.steps);
}

inline Value find_first(const Call& call) { return {join(find_matches(call, 1), "")}; }

inline Value find_all(const Call& call) {
  Values found;
  for (std::string& match : find_matches(call, limit_in(call, 2))) found.push_back({std::move(match)});
  return list_value(std::move(found));
}

}  // namespace gpualloc::dra::detail::cel
