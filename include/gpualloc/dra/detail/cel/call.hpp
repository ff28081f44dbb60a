#pragma once

#include <cstdint>
#include <gpualloc/dra/detail/cel/pattern.hpp>
#include <gpualloc/dra/detail/cel/value.hpp>
#include <span>
#include <string>
#include <string_view>

namespace gpualloc::dra::detail::cel {

/// The arguments of a function or an operator. A method's receiver is the first.
struct Call {
  std::span<const Value> arguments;
  Steps& steps;
  const Pattern* pattern = nullptr;  // The second argument compiled, if it is a literal regular expression.

  const Value& operator[](std::size_t at) const { return arguments[at]; }
  [[nodiscard]] bool has(std::size_t at) const noexcept { return at < arguments.size(); }
  [[nodiscard]] const std::string& text(std::size_t at) const { return arguments[at].as<std::string>(); }
  [[nodiscard]] std::int64_t integer(std::size_t at) const { return arguments[at].as<std::int64_t>(); }
};

struct Function {
  enum class Form : std::uint8_t { global, method, either };
  std::string_view name;
  Form form;
  std::size_t fewest;  // Arguments, with the receiver.
  std::size_t most;
  Value (*run)(const Call&);
};

}  // namespace gpualloc::dra::detail::cel
