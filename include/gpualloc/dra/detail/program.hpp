#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/dra/detail/devices.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::dra::detail {
namespace cel {
struct Expression;
}  // namespace cel

/// Why an expression has no value.
struct Failure {
  std::string message{};
  bool unsupported = false;  // Kubernetes may well have a value for it.
};

struct Answer {
  bool selected = false;
  std::optional<Failure> failure{};
};

/// Positions in `Devices::columns`, each once. With the layout, they are all that some answers depend on.
using ColumnsRead = std::vector<std::size_t>;

/// A compiled selector. One that does not compile fails on every device.
class Program {
 public:
  GPUALLOC_DECL explicit Program(std::string_view text);

  /// Adds to `read` the columns that it looks at.
  [[nodiscard]] GPUALLOC_DECL Answer run(const Devices& devices, std::size_t device, ColumnsRead& read) const;

  [[nodiscard]] const std::string& text() const noexcept { return text_; }
  /// For messages: manifests often spread a selector over several lines.
  [[nodiscard]] const std::string& on_one_line() const noexcept { return on_one_line_; }
  [[nodiscard]] const std::optional<Failure>& failure() const noexcept { return failure_; }

 private:
  std::string text_;
  std::string on_one_line_;
  std::shared_ptr<const cel::Expression> root_;
  std::optional<Failure> failure_;
};

}  // namespace gpualloc::dra::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/program.ipp>
#endif
