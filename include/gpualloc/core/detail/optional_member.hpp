#pragma once

// An optional member of a policy, a dialect or a strategy is found by trying to call it. These checks keep one with
// the wrong signature from passing for an absent one.

#include <type_traits>

namespace gpualloc::detail {

template <class Address>
concept FunctionAddress =
    std::is_member_function_pointer_v<Address> || std::is_function_v<std::remove_pointer_t<Address>>;

}  // namespace gpualloc::detail

/// Fails to compile if `Type` has a public function `name` and yet `object.name(...)` is not a valid call.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define GPUALLOC_CHECK_OPTIONAL_CALL(Type, object, name, ...)                                     \
  static_assert(                                                                                  \
      requires { object.name(__VA_ARGS__); } ||                                                   \
          !(                                                                                      \
              requires(Type& changeable) { changeable.name(__VA_ARGS__); } ||                     \
              requires { requires ::gpualloc::detail::FunctionAddress<decltype(&Type::name)>; }), \
      "the optional member `" #name "` cannot be called as " #name "(" #__VA_ARGS__               \
      "): check its parameters and `const`")

/// Fails to compile if `Type` has a public member `name` that belongs to each object.
#define GPUALLOC_CHECK_OPTIONAL_FLAG(Type, name)                               \
  static_assert(                                                               \
      !requires { requires std::is_member_pointer_v<decltype(&Type::name)>; }, \
      "the optional member `" #name "` must be a static constexpr bool")
// NOLINTEND(bugprone-macro-parentheses)
