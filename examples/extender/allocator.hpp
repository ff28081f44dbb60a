#pragma once

#include <gpualloc/cluster/placement.hpp>
#include <gpualloc/core/result.hpp>
#include <gpualloc/core/time.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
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
  struct Filtered {
    std::string answer;
    std::vector<Action> events;
    bool lacks_room;
  };
  struct Decision {
    std::optional<gpualloc::Binding> writes;
    Json response;
    bool node_locked;
    bool in_group;
  };

  /// With `lenient`, a key of `config` that is not known is logged and not refused.
  Allocator(const Json& config, bool lenient, bool winner_only);
  ~Allocator();

  [[nodiscard]] std::string scheduler_name() const;
  [[nodiscard]] std::vector<std::string> managed_resources() const;

  void sync(const std::string& kind, const Json& pages, Time listed_at);
  void apply(const Json& event);
  /// Ends overdue reservations, and returns the handshakes and evictions that are due.
  std::vector<Action> expire();

  [[nodiscard]] Json review(const Json& request) const;
  Filtered filter(std::string_view request);
  [[nodiscard]] std::string prioritize(std::string_view request) const;
  [[nodiscard]] std::string preempt(std::string_view request) const;
  Decision bind(std::string_view request);
  std::optional<Action> abandon(const Json& arguments, const Json& node);

  /// Holds the room that evictions would make for the pod, and returns the plan in words. `expire` has the evictions.
  /// Empty if no plan within the disruption budgets would do, or one is held already.
  std::optional<std::string> make_room(const Json& pod);

  /// `Cluster::usage`.
  [[nodiscard]] Json usage() const;
  /// For each resource that those namespaces use or are limited in: `namespace`, `resource`, `used` and `limit`.
  [[nodiscard]] Json quotas(std::vector<std::string> namespaces) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace extender
