#pragma once

#include <gpualloc/cluster/placement.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/core/time.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace extender {

using gpualloc::Action;
using gpualloc::Json;
using gpualloc::Time;

inline Time now() { return std::chrono::system_clock::now(); }

/// A `gpualloc::Cluster` and its `Extender`, kept to one source file because they are slow to compile.
/// Not thread-safe.
class Allocator {
 public:
  struct Decision {
    std::optional<gpualloc::Binding> writes;
    Json response;
    bool node_locked;
    bool in_group;
  };

  explicit Allocator(const Json& config);
  ~Allocator();

  void sync(const std::string& kind, const Json& pages, Time listed_at);
  void apply(const Json& event);
  /// Ends overdue reservations, and returns the handshakes that are due.
  std::vector<Action> expire();

  Json filter(const Json& arguments);
  [[nodiscard]] Json prioritize(const Json& arguments) const;
  Decision bind(const Json& arguments);
  std::optional<Action> abandon(const Json& arguments, const Json& node);

  [[nodiscard]] Json usage() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace extender
