#pragma once

#include <cstddef>
#include <gpualloc/core/config.hpp>
#include <gpualloc/dra/detail/cel/fault.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::dra::detail::cel {

/// A regular expression in RE2's syntax, over code points. Both members throw `Fault`.
class Pattern {
 public:
  GPUALLOC_DECL explicit Pattern(std::string_view text);

  /// The first `most` matches that do not overlap.
  [[nodiscard]] GPUALLOC_DECL std::vector<std::string> find(std::string_view text, std::size_t most,
                                                            Steps& steps) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace gpualloc::dra::detail::cel

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/pattern.ipp>
#endif
