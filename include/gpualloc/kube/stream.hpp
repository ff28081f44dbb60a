#pragma once

#include <gpualloc/kube/detail/listing_reader.hpp>
#include <gpualloc/kube/follower.hpp>
#include <istream>
#include <string>
#include <utility>

namespace gpualloc {
namespace detail {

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

/// Flattened, because in a large translation unit the compiler gives up inlining the lexer's work on each byte.
template <class Reader>
[[gnu::flatten]] void read_value(std::istream& input, Reader& reader) {
  Json::sax_parse(input, &reader, Json::input_format_t::json, false);
}

/// `for_each_object` for a stream, with only the members that `shape` names.
template <class Visit>
void read_stream(std::istream& input, const Shape& shape, Visit visit) {
  if (!input || !has_more(*input.rdbuf())) throw Error({"listing"}, "is empty or cannot be read");
  ListingSax reader(shape, visit);
  while (has_more(*input.rdbuf())) {
    require_json_start(*input.rdbuf());
    read_value(input, reader);
  }
  if (reader.more_pages()) throw partial_listing();
}

/// Syncs a new `follower` from a stream. `also(object, kind, observed)` sees every object; `observed` is null for a
/// kind that is not followed.
template <class Also>
void load_stream(Follower& follower, std::istream& input, Time now, Also also, const Shape& shape = followed_shape()) {
  const auto scope = FollowerAccess::scope(follower, {}, now);
  FollowerAccess::begin(follower, scope);
  read_stream(input, shape, [&](const Json& object, const std::string& kind) {
    const auto seen = observe(object, kind.empty() ? scope.assumed_kind : kind);
    if (seen) FollowerAccess::add(follower, *seen, scope);
    also(object, kind, seen ? &*seen : nullptr);
  });
  FollowerAccess::end(follower, scope);
}

}  // namespace detail

/// Gives a new follower its first listing from a stream of UTF-8 JSON, without ever holding the listing whole:
/// `auto cluster = load(Cluster(hami::config()), file, now);`. The stream holds what `sync` takes, once or several
/// times in a row. The writes that are due come from the next `expire`.
/// @throws Error if it is malformed or incomplete.
template <std::derived_from<Follower> T>
T load(T follower, std::istream& input, Time now) {
  detail::load_stream(follower, input, now, [](const Json&, const std::string&, const detail::Observed*) {});
  return follower;
}

}  // namespace gpualloc
