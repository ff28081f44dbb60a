#pragma once

#include <cstddef>
#include <gpualloc/core/error.hpp>
#include <string>
#include <string_view>

#if !__has_include(<nlohmann/json.hpp>)
#error \
    "This gpualloc header needs nlohmann/json 3.11 or later: install nlohmann-json3-dev (Debian, Ubuntu), json-devel (Fedora) or nlohmann-json (Homebrew, vcpkg)."
#endif
#include <nlohmann/json.hpp>

namespace gpualloc {

using Json = nlohmann::json;

namespace detail {

/// No Kubernetes object comes near this, and copying or printing a value recurses once a level.
inline constexpr int deepest_json = 200;

inline Error too_deep(const Field& field) { return {field, concat("nested more than ", deepest_json, " levels deep")}; }

/// A parser's complaint without its error number, and safe to print.
inline Error malformed_json(const Field& field, const std::exception& cause) {
  const std::string_view text = cause.what();
  return {field, "not valid JSON: " + printable(text.substr(text.find(' ') + 1))};
}

/// Compact JSON. Stray bytes in strings are replaced, never thrown at.
template <class AnyJson>
std::string dump(const AnyJson& value) {
  return value.dump(-1, ' ', false, AnyJson::error_handler_t::replace);
}

}  // namespace detail

/// Parses text from outside. @throws Error, naming `field`, if it is malformed or nested more than 200 levels deep.
inline Json parse_json(std::string_view text, const Field& field = {}) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (in_string && letter == '\\') ++at;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > detail::deepest_json) throw detail::too_deep(field);
  }
  try {
    return Json::parse(text.begin(), text.end());
  } catch (const Json::exception& cause) {
    throw detail::malformed_json(field, cause);
  }
}

}  // namespace gpualloc
