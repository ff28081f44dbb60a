#pragma once

#include <cstdint>
#include <functional>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/core/time.hpp>
#include <gpualloc/kube/detail/shape.hpp>
#include <gpualloc/kube/json.hpp>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// The rows of a follower's table of kinds.
namespace gpualloc {

class Follower;

namespace detail {

/// What a follower needs of a kind before it hands anything out.
enum class Requirement : std::uint8_t {
  nothing,
  listing,        ///< One listing, at any time.
  fresh_listing,  ///< One since it began to lead, for a kind that holds things. Nothing expires while its watch is
                  ///< down.
};

struct Kind {
  std::string group{};  ///< Empty for the core group.
  std::string name{};
  bool namespaced = false;
  Requirement requirement = Requirement::nothing;
  Shape shape{};  ///< What its reader looks at besides `meta_shape()`. By default, everything.
};

/// A stored object is now as a handler is told.
struct Arrival {
  Follower& follower;
  const Owner& id;
  Time now;
  bool first;                      ///< It was not known before.
  std::vector<Finding>& findings;  ///< They last until the object is next seen.
};

/// An object is gone.
struct Departure {
  Follower& follower;
  const Owner& id;
  bool missed;  ///< Only a listing showed it.
};

/// A kind, how to read one of its objects, and whom to tell. Make one with `followed`.
struct FollowedKind {
  using Value = std::shared_ptr<void>;

  Kind kind;
  std::function<Value(const Json&)> read;
  std::function<void(void*, const Arrival&)> seen;
  std::function<std::string(const Departure&)> gone;
};

/// One row.
///
/// - `read(json)` returns any value, or throws `Error`: the object then becomes a finding, and keeps what it held. It
///   may run while another thread uses the follower, so it touches nothing that changes. The JSON may lack `kind`.
/// - `seen(value, arrival)` may move from the value. It must not throw.
/// - `gone(departure)` returns what the object still held, in words, or nothing at all. It is also called for an
///   object that was never seen.
///
/// A follower can be moved, so handlers capture only what lives behind a pointer.
template <class Read, class Seen, class Gone>
FollowedKind followed(Kind kind, Read read, Seen seen, Gone gone) {
  using Value = std::invoke_result_t<Read, const Json&>;
  return {std::move(kind),
          [read = std::move(read)](const Json& object) -> FollowedKind::Value {
            return std::make_shared<Value>(read(object));
          },
          [seen = std::move(seen)](void* value, const Arrival& arrival) { seen(*static_cast<Value*>(value), arrival); },
          [gone = std::move(gone)](const Departure& departure) -> std::string {
            if constexpr (std::is_void_v<std::invoke_result_t<Gone, const Departure&>>) {
              gone(departure);
              return {};
            } else {
              return gone(departure);
            }
          }};
}

/// The kinds that `Pod::read`, `Node::read` and `ResourceQuota::read` read.
inline Kind pod_kind() { return {"", "Pod", true, Requirement::fresh_listing, pod_shape()}; }
inline Kind node_kind() { return {"", "Node", false, Requirement::nothing, node_shape()}; }
inline Kind quota_kind() { return {"", "ResourceQuota", true, Requirement::nothing, quota_shape()}; }

}  // namespace detail
}  // namespace gpualloc
