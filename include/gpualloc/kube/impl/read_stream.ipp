#pragma once

#include <gpualloc/kube/detail/listing_reader.hpp>
#include <gpualloc/kube/detail/read_stream.hpp>
#include <istream>

namespace gpualloc::detail {

/// Skips blanks, and returns whether anything follows.
inline bool has_more(std::streambuf& input) {
  while (contains(" \t\r\n", std::string(1, static_cast<char>(input.sgetc())))) input.sbumpc();
  return input.sgetc() != std::char_traits<char>::eof();
}

/// @throws Error, naming the likely cause, unless the next value is an object or a list, in UTF-8.
inline void require_json_start(std::streambuf& input) {
  const auto first = static_cast<char>(input.sgetc());
  if (first == '{' || first == '[' || first == '\xEF') return;  // The last begins a byte-order mark.
  if (first == '\xFF' || first == '\xFE' || first == '\0') throw Error({"listing"}, "is UTF-16; save it as UTF-8");
  std::string head(40, ' ');
  head.resize(static_cast<std::size_t>(input.sgetn(head.data(), std::ssize(head))));
  throw Error({"listing"}, quote(head.substr(0, head.find_first_of("\r\n"))) +
                               " is not an object or a list of objects in JSON; use `kubectl get ... -o json`");
}

GPUALLOC_DECL void read_stream(std::istream& input, const Shapes& shapes, ListingCheck& check,
                               const ItemVisitor& visit) {
  if (!input || !has_more(*input.rdbuf())) throw Error({"listing"}, "is empty or cannot be read");
  MarkedInput marked(*input.rdbuf());
  std::istream text(&marked);
  ListingSax reader(marked, shapes, check, visit);
  while (has_more(marked)) {
    require_json_start(marked);
    Json::sax_parse(text, &reader, Json::input_format_t::json, false);
  }
}

}  // namespace gpualloc::detail
