#pragma once

// For the targets whose input is JSON.

#include <gpualloc/kube/detail/cursor.hpp>

#include "target.hpp"

namespace gpualloc {
struct Config;
}  // namespace gpualloc

namespace fuzz {

/// `hami::config`, compiled once.
Config hami_config(const Json& changes);

/// A member that may be missing, of a value that may be anything.
inline const Json& part(const Json& document, const char* key) {
  static const Json null;
  return document.contains(key) ? document.at(key) : null;
}

/// A target from a check of a JSON document.
template <bool (*Check)(const Json&)>
bool on_document(std::string_view input) {
  return attempt([&] { return Check(parse_json(input)); }).value_or(false);
}

}  // namespace fuzz
