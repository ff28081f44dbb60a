#pragma once

#include <cstdio>
#include <gpualloc/kube/json.hpp>
#include <string>

namespace extender {

/// Compact JSON, with any stray byte replaced.
inline std::string dump(const gpualloc::Json& value) {
  return value.dump(-1, ' ', false, gpualloc::Json::error_handler_t::replace);
}

/// Prints one line on standard error.
inline void log(const std::string& message) { std::fprintf(stderr, "%s\n", dump(message).c_str()); }

}  // namespace extender
