#pragma once

#include <doctest/doctest.h>

#include <chrono>
#include <gpualloc/core/error.hpp>
#include <gpualloc/core/time.hpp>
#include <string>

/// Checks that an expression throws `gpualloc::Error` with `part` in its message.
#define CHECK_ERROR(expression, part) \
  CHECK_THROWS_WITH_AS(static_cast<void>(expression), doctest::Contains(part), gpualloc::Error)

/// Checks that a string has `part` in it.
#define CHECK_MENTIONS(text, part) CHECK_MESSAGE(gpualloc::detail::contains(text, part), std::string(text))

namespace support {

/// That many seconds into 2026.
constexpr gpualloc::Time at(long seconds) { return gpualloc::Time(std::chrono::seconds(1'767'225'600 + seconds)); }

}  // namespace support
