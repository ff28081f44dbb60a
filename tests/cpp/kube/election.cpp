#include <array>
#include <gpualloc/kube/election.hpp>
#include <optional>
#include <random>
#include <string>

#include "support/check.hpp"

namespace {

using gpualloc::Action;
using gpualloc::Election;
using gpualloc::Json;
using support::at;

/// One Lease, with the API server's conditional writes.
struct LeaseStore {
  Json lease;
  int version = 0;

  bool write(const Action& action) {
    const bool accepted = action.verb == gpualloc::Verb::create
                              ? lease.is_null()
                              : action.body.at("metadata").at("resourceVersion") == std::to_string(version);
    if (!accepted) return false;
    lease.merge_patch(action.body);
    lease["metadata"]["resourceVersion"] = std::to_string(++version);
    return true;
  }

  bool round(Election& replica, gpualloc::Time now) {
    if (const auto action = replica.step(lease, now); action && write(*action)) replica.confirm(lease, now);
    return replica.leading(now);
  }
};

}  // namespace

TEST_CASE("a leader stops before its Lease ends, and another takes it only then") {
  LeaseStore store;
  Election first("ml", "lead", "first");
  Election second("ml", "lead", "second");
  CHECK(store.round(first, at(0) + std::chrono::microseconds(42)));
  CHECK(store.lease["spec"]["renewTime"] == "2026-01-01T00:00:00.000042Z");
  CHECK(store.round(first, at(5)));
  CHECK(first.term() == 1);
  CHECK(first.leading(at(14)));
  CHECK_FALSE(first.leading(at(15)));

  CHECK_FALSE(store.round(second, at(1000)));  // Its clock is far ahead, which must not matter.
  CHECK_FALSE(store.round(second, at(1014)));
  CHECK(store.round(second, at(1015)));
  CHECK(store.lease["spec"]["leaseTransitions"] == 1);

  CHECK_FALSE(store.round(first, at(21)));
  CHECK_FALSE(first.resign());
  CHECK(store.write(second.resign().value()));
  CHECK_FALSE(second.leading(at(1015)));
  CHECK(store.round(first, at(22)));
  CHECK(first.term() == 2);

  CHECK_FALSE(store.round(second, at(1020)));
  store.lease = nullptr;
  CHECK_FALSE(store.round(second, at(1034)));
  CHECK(store.round(second, at(1035)));
}

TEST_CASE("no two replicas lead at once, however late their writes and answers are") {
  struct Replica {
    Election election;
    std::optional<Action> sent{};
    Json answer{};
  };
  std::array replicas{Replica{{"ml", "lead", "a"}}, Replica{{"ml", "lead", "b"}}, Replica{{"ml", "lead", "c"}}};
  LeaseStore store;
  std::mt19937 random(1);
  for (long second = 0; second < 20'000; ++second) {
    Replica& one = replicas.at(random() % replicas.size());
    if (one.sent) {
      if (store.write(*one.sent)) one.answer = store.lease;
      one.sent.reset();
    } else if (!one.answer.is_null()) {
      one.election.confirm(std::exchange(one.answer, nullptr), at(second));
    } else {
      one.sent = one.election.step(store.lease, at(second));
    }
    CAPTURE(second);
    REQUIRE(std::ranges::count_if(replicas, [&](const Replica& any) { return any.election.leading(at(second)); }) <= 1);
  }
  CHECK(store.lease["spec"]["leaseTransitions"].get<int>() > 10);
}

TEST_CASE("an election refuses bad settings, and never reads a failure as a free Lease") {
  CHECK_ERROR(Election("ml", "lead", ""), "election: identity: is empty");
  CHECK_ERROR(Election("ml", "lead", "a", std::chrono::milliseconds(1500)), "not a whole number of seconds");
  Election replica("ml", "lead", "a");
  CHECK_ERROR(replica.step(Json::object_t{{"kind", "Status"}}, at(0)), "lease ml/lead: kind: \"Status\" is not Lease");
  CHECK_ERROR(replica.step(Json::object(), at(0)), "is missing");
}
