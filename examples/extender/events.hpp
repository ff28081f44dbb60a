#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <gpualloc/core/owner.hpp>
#include <mutex>
#include <set>
#include <string>

#include "api.hpp"

namespace extender {

/// Records Events on pods, off the scheduler's path. One that repeats within five minutes is dropped, and so is any
/// that would be more than a thousand behind. Threads may share it.
class Events {
 public:
  enum class Level : std::uint8_t { all, warnings, none };

  Events(Api& api, std::string component, Level level) : api_(&api), component_(std::move(component)), level_(level) {}

  /// `event` has a `type`, a `reason` and a `message`.
  void record(const gpualloc::Owner& pod, gpualloc::Json event);

  /// Waits for Events, and sends them until one fails. @throws std::runtime_error then.
  [[noreturn]] void send();

 private:
  Api* api_;
  std::string component_;
  Level level_;

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<gpualloc::Action> queue_;
  std::set<std::size_t> recent_;  // Hashes.
  std::chrono::steady_clock::time_point recent_since_;
};

}  // namespace extender
