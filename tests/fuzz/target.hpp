#pragma once

// What the fuzz targets share. They all go into one program, which runs the one that it is told to.

#include <chrono>
#include <cstdlib>
#include <gpualloc/core/error.hpp>
#include <gpualloc/core/time.hpp>
#include <iostream>
#include <map>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>

namespace fuzz {

using namespace gpualloc;

/// Checks one input, and returns whether the parsers accepted it. They must accept every seed.
using Target = bool (*)(std::string_view input);

inline std::map<std::string, Target, std::less<>>& targets() {
  static std::map<std::string, Target, std::less<>> all;
  return all;
}

struct Registration {
  Registration(const char* name, Target target) { targets().emplace(name, target); }
};

inline constexpr Time now(std::chrono::seconds(1'767'225'600));

inline void require(bool holds, std::string_view claim, std::source_location at = std::source_location::current()) {
  if (holds) return;
  std::cerr << at.file_name() << ':' << at.line() << ": not true: " << claim << '\n';
  std::abort();
}

/// A message is valid UTF-8 that no terminal acts on.
inline void require_plain(std::string_view message, std::source_location at = std::source_location::current()) {
  require(detail::printable(message, SIZE_MAX) == message, "is plain text: " + detail::printable(message), at);
}

template <class Findings>
void require_plain_findings(const Findings& findings, std::source_location at = std::source_location::current()) {
  for (const auto& finding : findings) require_plain(finding.message, at);
}

/// What `read` returns, or nothing if it throws `Error`. Any other exception ends the program.
template <class Read>
auto attempt(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    require_plain(error.what());
    return std::nullopt;
  }
}

}  // namespace fuzz
