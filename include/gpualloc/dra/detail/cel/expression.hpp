#pragma once

#include <cstdint>
#include <gpualloc/dra/detail/cel/call.hpp>
#include <optional>
#include <vector>

namespace gpualloc::dra::detail::cel {

/// The operands are listed beside each. From `bind` on, the last ones see a new variable.
enum class Operation : std::uint8_t {
  constant,
  variable,
  call,             // the arguments
  list,             // the items
  map,              // key, value, key, value, ...
  index,            // container, key. `a.b` is `a["b"]`.
  optional_index,   // container, key
  has,              // container, key
  conjunction,      // any number
  disjunction,      // any number
  conditional,      // test, then, else
  or_optional,      // optional, fallback
  or_value,         // optional, fallback
  bind,             // value, body
  transform_value,  // optional, result
  all,              // range, test
  exists,           // range, test
  exists_one,       // range, test
  transform,        // range, test, result. `filter` and `map` are both this.
};

struct Expression {
  Operation operation{};
  std::vector<Expression> operands{};
  Value constant{};
  std::size_t scopes_out = 0;  // Of a variable: how many others were bound inside its scope.
  const Function* function = nullptr;
  std::optional<Pattern> pattern{};
  std::size_t height = 1;
};

}  // namespace gpualloc::dra::detail::cel
