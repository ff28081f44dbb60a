#pragma once

#include <array>
#include <condition_variable>
#include <gpualloc/kube/election.hpp>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "allocator.hpp"
#include "api.hpp"
#include "metrics.hpp"

namespace extender {

/// Prints one line on standard error.
void log(const std::string& message);

/// One replica. Every replica watches; only the leader answers the scheduler. Threads may share it.
///
/// No bind of an earlier leader can land unseen. A binder takes the node lock, checks that it still leads, and only
/// then sends the Binding. So a new leader finds a lock for every Binding that may still be on its way, calls those
/// off, and lists the pods after that.
class Controller {
 public:
  Controller(Api& api, const Json& config, gpualloc::Election election, gpualloc::Duration lock_wait);

  // The steps of the background loops. Each throws if a request fails, and is then simply called again.

  /// Takes or renews the Lease.
  void elect(const std::string& ns, const std::string& lease);
  /// Lists the kind if `version` is empty, and watches it from there until the watch ends.
  void follow(const std::string& kind, std::string& version);
  /// Starts serving once elected, and from then on looks after handshakes and stray locks.
  void maintain();
  /// Gives up the Lease.
  void resign();

  // The scheduler's verbs. `filter` and `bind` throw for whatever should become the answer's `Error`.
  Json filter(const Json& arguments);
  Json prioritize(const Json& arguments);
  Json bind(const Json& arguments);

  bool ready();
  std::string metrics();

 private:
  using Lock = std::unique_lock<std::mutex>;
  class Claim;

  [[nodiscard]] bool serving(const Lock& lock) const;
  std::condition_variable& changes_of(const std::string& node);
  Json load(const std::string& kind);
  void note_lock(const Json& node, bool exists, const Lock& lock);
  Json learn(Json object);
  void take_over();
  void revoke(const std::string& node);
  void bind_in_turn(const Json& arguments);
  bool commit(const Json& arguments, const gpualloc::Binding& writes);

  Api* api_;
  gpualloc::Duration lock_wait_;
  Counters counters_;

  std::mutex mutex_;  // Guards all that follows, and is never held during a request.
  Allocator allocator_;
  gpualloc::Election election_;
  std::int64_t served_term_ = 0;              // The term that `take_over` last prepared; 0 to have it run again.
  std::set<std::string> busy_nodes_;          // A thread is writing their lock or binding to them.
  std::set<std::string> busy_pods_;           // By UID.
  std::map<std::string, Time> locked_nodes_;  // When each was last seen or checked.
  std::array<std::condition_variable, 64> changes_;
};

}  // namespace extender
