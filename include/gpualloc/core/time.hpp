#pragma once

#include <chrono>

namespace gpualloc {

/// The library never reads a clock: every time is passed in.
using Duration = std::chrono::nanoseconds;
using Time = std::chrono::time_point<std::chrono::system_clock, Duration>;

/// The deadline of a holding that lasts until it is released.
inline constexpr Time never = Time::max();

/// How long a reservation lasts by default. It outlasts the API server's 60 s request timeout and a slow watch.
inline constexpr Duration default_reservation = std::chrono::minutes(2);

namespace detail {

/// `time + span` for a span that is not negative; `never` if that is past the end of time.
constexpr Time after(Time time, Duration span) noexcept { return time > never - span ? never : time + span; }

}  // namespace detail
}  // namespace gpualloc
