#pragma once

#include <cstdint>
#include <gpualloc/core/config.hpp>
#include <gpualloc/core/note.hpp>
#include <gpualloc/core/owner.hpp>
#include <gpualloc/kube/json.hpp>
#include <string>
#include <vector>

namespace gpualloc {

/// Which pods a plan may move, beside those that are always safe to.
struct Movable {
  bool local_data = false;   ///< Those with an `emptyDir` on disk or a `hostPath`.
  bool system_pods = false;  ///< Those of `kube-system` that no PodDisruptionBudget covers.
};

/// What a consolidation frees.
enum class Goal : std::uint8_t { nodes, devices };

struct RoomStep {
  enum class Verb : std::uint8_t { evict, move, place, uncordon, untaint };

  Verb verb;
  Owner pod;
  std::string node{};                  ///< Where the pod goes. For `evict`, where it is.
  std::vector<std::string> devices{};  ///< The ids of the shared devices that it gets there, sorted.
  std::string source{};                ///< For `move`, the node that it leaves.
  std::string taint{};                 ///< For `untaint`: `key:effect`.

  friend bool operator==(const RoomStep&, const RoomStep&) = default;
};

/// Some pods that a plan leaves as they are, for one reason.
struct Staying {
  Note cause{};
  std::vector<Owner> pods{};  ///< Sorted.
};

/// Steps that make room, in an order in which each can be taken.
struct RoomPlan {
  bool complete = false;  ///< It does all that was asked.
  bool gave_up = false;   ///< The search ran out of steps, so a better plan may exist.
  std::string message{};
  std::vector<RoomStep> steps{};
  std::vector<Staying> staying{};        ///< The pods in the way that cannot go.
  std::vector<Owner> awaited{};          ///< Terminating pods that must be gone first.
  std::vector<std::string> freed{};      ///< The nodes that it empties, or the ids of the devices that it makes idle.
  std::vector<std::string> to_cordon{};  ///< The nodes that moves only leave, and that are not cordoned yet.
  std::int64_t violations = 0;           ///< The evictions that a PodDisruptionBudget does not allow.
  std::vector<Note> unchecked{};         ///< What was not judged, and might complete a plan that is not.
  std::vector<Note> notes{};
  Json pod{};  ///< The pod that it places, for `Cluster::hold`.
};

/// How many more nodes of one kind the waiting pods need.
struct Sizing {
  std::int64_t nodes = 0;
  std::string binds{};  ///< What the new nodes run out of first; empty if none fills up.
  std::string message{};
  std::int64_t fit_now = 0;         ///< The waiting pods that fit the nodes that there are.
  std::int64_t fit_new = 0;         ///< Those that go to the new nodes.
  std::vector<Staying> unhelped{};  ///< Those that no such node would take.
  std::vector<Note> unchecked{};
};

/// What `-o json` prints.
GPUALLOC_DECL void to_json(Json& out, const RoomPlan& plan);
GPUALLOC_DECL void to_json(Json& out, const Sizing& sizing);

}  // namespace gpualloc
