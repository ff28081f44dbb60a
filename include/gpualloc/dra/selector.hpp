#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/kube/json.hpp>
#include <memory>
#include <string>
#include <string_view>

namespace gpualloc::dra {
namespace detail {
class Program;
}  // namespace detail

/// A CEL expression over `device`, as in the `selectors` of a DeviceClass or a request. Threads may share it.
class Selector {
 public:
  /// @throws Error if `expression` is malformed, longer than 10 KiB, or uses a part of CEL that is not supported.
  GPUALLOC_DECL explicit Selector(std::string_view expression);

  /// Whether it selects `device`, an entry of the `devices` of a ResourceSlice of `driver`.
  /// @throws Error if the device is malformed, or the expression fails on it or gives no bool.
  [[nodiscard]] GPUALLOC_DECL bool matches(std::string_view driver, const Json& device) const;

  [[nodiscard]] GPUALLOC_DECL const std::string& expression() const noexcept;

 private:
  std::shared_ptr<const detail::Program> program_;
};

}  // namespace gpualloc::dra

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/selector.ipp>
#endif
