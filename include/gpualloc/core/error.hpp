#pragma once

#include <gpualloc/core/detail/text.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gpualloc {

/// Where a value came from: `{"pod ml/train-0", "hostPort"}`. Either part may be empty. It does not own its text.
struct Field {
  std::string_view object{};
  std::string_view path{};
};

/// Invalid input. The call that throws it has changed nothing.
/// `what()` reads `pod ml/train-0: hostPort: "80a" is not a port from 1 to 65535`.
class Error : public std::invalid_argument {
 public:
  Error(const Field& field, std::string_view problem)
      : std::invalid_argument(detail::concat(part(field.object), part(field.path), problem)),
        object_size_(part(field.object).size()),
        path_size_(part(field.path).size()) {}

  [[nodiscard]] std::string_view object() const noexcept { return slice(0, object_size_); }
  [[nodiscard]] std::string_view field() const noexcept { return slice(object_size_, path_size_); }
  [[nodiscard]] std::string_view problem() const noexcept { return what() + object_size_ + path_size_; }

 private:
  static std::string part(std::string_view text) { return text.empty() ? "" : detail::printable(text) + ": "; }
  [[nodiscard]] std::string_view slice(std::size_t start, std::size_t size) const noexcept {
    return {what() + start, size == 0 ? 0 : size - 2};
  }

  std::size_t object_size_;  // Sizes within what(), each with its ": ".
  std::size_t path_size_;
};

}  // namespace gpualloc
