#pragma once

#include <concepts>
#include <mutex>
#include <utility>

namespace gpualloc {

/// Adds a lock to any allocator, so that threads may share it.
///
///     Locked<PortAllocator> ports(PortRange{40000, 41999}, PortRange{42000, 61999});
///     auto port = ports->assign(owner);              // locked for this one call
///     ports.with([&](PortAllocator& all) { ... });   // locked for several
///
/// `->` holds the lock to the end of the statement, so use it once in a statement.
template <class T, class Mutex = std::mutex>
class Locked {
  template <class U>
  class Access {
   public:
    Access(Mutex& mutex, U& value) : lock_(mutex), value_(&value) {}
    U* operator->() const noexcept { return value_; }

   private:
    std::scoped_lock<Mutex> lock_;
    U* value_;
  };

 public:
  template <class... Arguments>
    requires std::constructible_from<T, Arguments...>
  explicit Locked(Arguments&&... arguments) : value_(std::forward<Arguments>(arguments)...) {}

  Access<T> operator->() { return {mutex_, value_}; }
  Access<const T> operator->() const { return {mutex_, value_}; }

  /// Calls `work` with the object, under the lock, and returns a copy of its result.
  template <class Work>
  auto with(Work&& work) {
    const std::scoped_lock lock(mutex_);
    return std::forward<Work>(work)(value_);
  }
  template <class Work>
  auto with(Work&& work) const {  // NOLINT(modernize-use-nodiscard): the work may return nothing.
    const std::scoped_lock lock(mutex_);
    return std::forward<Work>(work)(value_);
  }

 private:
  mutable Mutex mutex_;
  T value_;
};

}  // namespace gpualloc
