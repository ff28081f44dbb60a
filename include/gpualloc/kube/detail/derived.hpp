#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace gpualloc::detail {

/// Values that are worked out from a snapshot's objects, and kept until those change. Threads may share `find`.
class DerivedValues {
 public:
  using Value = std::shared_ptr<void>;

  DerivedValues() = default;
  ~DerivedValues() = default;
  /// A copy works out its own.
  DerivedValues(const DerivedValues& /*other*/) noexcept {}
  DerivedValues& operator=(const DerivedValues&) = delete;

  /// Equal names promise equal functions. `make` must not ask for another value.
  Value find(const std::string& name, const std::function<Value()>& make) const {
    const std::scoped_lock lock(making_);
    const auto known = values_.find(name);
    return known != values_.end() ? known->second : values_.emplace(name, make()).first->second;
  }

  void clear() noexcept { values_.clear(); }

 private:
  mutable std::mutex making_;
  mutable std::map<std::string, Value> values_;
};

}  // namespace gpualloc::detail
