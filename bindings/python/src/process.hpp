#pragma once

// What keeps a call from taking the Python process down, or from holding it up.

#include <pybind11/pybind11.h>

#include <atomic>
#include <mutex>
#include <thread>

namespace gpualloc::python {

/// Gives up the GIL for a scope, if this thread has it. Use this pair and not pybind11's, whose `gil_scoped_acquire`
/// crashes a daemon thread once the interpreter has gone.
class WithoutGil {
 public:
  WithoutGil() noexcept;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  bool had_;
};

/// Takes the GIL back for a scope, if this thread has given it up.
class WithGil {
 public:
  WithGil() noexcept;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  bool had_;
};

/// A mutex that gives up the GIL while it waits, since its holder may need the GIL to finish.
class Mutex {
 public:
  /// Ctrl-C ends the wait. @throws std::runtime_error if the wait could never end.
  void lock();
  void unlock();

 private:
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

/// Runs Python's signal handlers, with or without the GIL. @throws what they raise, such as KeyboardInterrupt.
void check_signals();

/// Makes every class of `module`, nested ones included, raise where pybind11 would crash.
void guard_classes(pybind11::handle module);

}  // namespace gpualloc::python
