#pragma once

#include <cstddef>
#include <gpualloc/core/detail/text.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gpualloc::dra::detail::cel {

using namespace gpualloc::detail;

/// CEL's error value.
class Fault : public std::runtime_error {
 public:
  explicit Fault(const std::string& message, bool unsupported = false)
      : std::runtime_error(message), unsupported_(unsupported) {}

  /// Whether the fault is in this evaluator, and Kubernetes may have a value.
  [[nodiscard]] bool unsupported() const noexcept { return unsupported_; }

 private:
  bool unsupported_;
};

inline Fault not_supported(std::string_view what) { return Fault(concat(what, " is not supported"), true); }

/// Counts the work of one evaluation: a step for each operation, element and eight bytes of text.
class Steps {
 public:
  static constexpr std::size_t most = 1'000'000;

  void spend(std::size_t steps) {
    spent_ += steps;
    if (exhausted()) throw Fault(concat("it takes more than the limit of ", most, " steps"), true);
  }
  void spend_on_text(std::size_t bytes) { spend(bytes / 8); }
  [[nodiscard]] bool exhausted() const noexcept { return spent_ > most; }

 private:
  std::size_t spent_ = 0;
};

}  // namespace gpualloc::dra::detail::cel
