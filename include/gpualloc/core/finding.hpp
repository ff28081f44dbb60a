#pragma once

#include <compare>
#include <gpualloc/core/error.hpp>
#include <gpualloc/core/owner.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc {

/// Something wrong in the objects given, reported beside a result instead of stopping it.
struct Finding {
  std::string code{};                 ///< For programs: `unreadable`, `duplicate`, `leaked`, ...
  std::string object{};               ///< `pod ml/train-0`
  std::string field{};                ///< Empty if the whole object is meant.
  std::string message{};              ///< One sentence that names all of the above.
  std::vector<std::string> others{};  ///< The other objects involved.

  friend auto operator<=>(const Finding&, const Finding&) = default;
};

namespace detail {

inline Finding finding(std::string_view code, const Error& error, std::vector<std::string> others = {}) {
  return {std::string(code), std::string(error.object()), std::string(error.field()), error.what(), std::move(others)};
}

inline Finding finding(std::string_view code, const Field& field, std::string_view problem,
                       std::vector<std::string> others = {}) {
  return finding(code, Error(field, problem), std::move(others));
}

/// The finding for one value with the sorted `holders`, unless they are all namesakes.
inline std::optional<Finding> duplicate(const std::vector<Owner>& holders, std::string_view field,
                                        std::string_view value) {
  std::vector<std::string> others;
  for (std::size_t at = 1; at < holders.size(); ++at) {
    if (!holders[at].is_namesake(holders[at - 1])) others.push_back(pod_label(holders[at]));
  }
  if (others.empty()) return std::nullopt;
  const std::string problem = concat(value, " is also held by ", printable(join(others, ", ")));
  return finding("duplicate", {pod_label(holders.front()), field}, problem, std::move(others));
}

}  // namespace detail
}  // namespace gpualloc
