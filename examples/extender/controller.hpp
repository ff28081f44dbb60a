#pragma once

#include <array>
#include <condition_variable>
#include <gpualloc/kube/election.hpp>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "allocator.hpp"
#include "api.hpp"
#include "events.hpp"
#include "metrics.hpp"

namespace extender {

/// One replica. Every replica watches; only the leader answers the scheduler. Threads may share it.
///
/// No bind of an earlier leader can land unseen. A binder names the pod on the node, in its lock or else in a fence,
/// checks that it still leads, and only then sends the Binding. So a new leader finds a name for every Binding that may
/// still be on its way, calls those off, and lists the pods after that.
class Controller {
 public:
  struct Settings {
    std::string ns;
    std::string lease;
    std::string scheduler_lease;  ///< If set, it leads only while the kube-scheduler of its own `host` holds this.
    std::string host;
    gpualloc::Duration lock_wait;
    bool preempts;
  };

  /// The first three must outlive it.
  Controller(Api& api, Allocator& allocator, Events& events, gpualloc::Election election, Settings settings);

  /// Those to `follow`.
  [[nodiscard]] std::vector<std::string> kinds() const;

  // The steps of the background loops. Each throws if a request fails, and is then simply called again.

  /// Takes or renews the Lease.
  void elect();
  /// Lists the kind if `version` is empty, and watches it from there until the watch ends.
  void follow(const std::string& kind, std::string& version);
  /// Starts serving once elected, and from then on looks after handshakes, evictions and stray locks.
  void maintain();
  /// Gives up the Lease.
  void resign();

  // The scheduler's verbs, from text to text. They throw for whatever should become the answer's `Error`.
  std::string filter(const std::string& request);
  std::string prioritize(const std::string& request);
  std::string preempt(const std::string& request);
  std::string bind(const std::string& request);

  /// Answers an AdmissionReview, on any replica. @throws gpualloc::Error if it is none.
  std::string review(const std::string& request);

  /// Whether it serves the scheduler; and whether it has listed every kind, which is enough for the webhook.
  bool ready();
  bool listed();
  std::string metrics();

 private:
  using Lock = std::unique_lock<std::mutex>;
  class Claim;

  [[nodiscard]] bool serving(const Lock& lock) const;
  std::condition_variable& changes_of(const std::string& node);
  Json load(const std::string& kind);
  void note_lock(const Json& node, bool exists, const Lock& lock);
  Json learn(Json object);
  bool scheduler_leads();
  void take_over();
  bool call_off(const std::set<gpualloc::Owner>& fenced, const Json& pods);
  void carry_out(const std::vector<Action>& due);
  void make_room(const std::string& request, const Lock& lock);
  void revoke(const std::string& node);
  void bind_in_turn(const std::string& request, const Json& arguments);
  bool commit(const Json& arguments, const gpualloc::Binding& writes);

  Api* api_;
  Events* events_;
  Settings settings_;
  Counters counters_;
  std::map<std::string, Time> evicted_at_;  // The last tries, by UID. Only `maintain` uses it.

  std::mutex mutex_;  // Guards all that follows, and is never held during a request.
  Allocator* allocator_;
  Sightings sightings_;
  std::set<std::string> listed_;  // Kinds.
  gpualloc::Election election_;
  std::int64_t served_term_ = 0;              // The term that `take_over` last prepared; 0 to have it run again.
  std::set<std::string> busy_nodes_;          // A thread is writing their lock or binding to them.
  std::set<std::string> busy_pods_;           // By UID.
  std::map<std::string, Time> locked_nodes_;  // When each was last seen or checked.
  std::array<std::condition_variable, 64> changes_;
};

}  // namespace extender
