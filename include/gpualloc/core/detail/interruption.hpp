#pragma once

namespace gpualloc::detail {

/// Set once, before any other call, by a language binding. It throws if the user has asked to stop, as with Ctrl-C.
inline void (*interruption_check)() = nullptr;

/// For each round of a loop that can run for seconds. It may throw anything, so it belongs only where nothing that
/// outlives the call is half changed.
inline void interruption_point() {
  if (interruption_check != nullptr) interruption_check();
}

}  // namespace gpualloc::detail
