#include <gpualloc/vendors/stray_lock.hpp>

#include "support/check.hpp"

TEST_CASE("a node lock is taken back unless its holder is bound to that node") {
  using namespace gpualloc;
  kube::Node node{.meta = {.name = "n1", .resource_version = "7"}};
  kube::Pod pod{.meta = {.name = "web", .resource_version = "9"}};
  pod.meta.ns = "ml";
  CHECK(hami::revoke_lock(node, nullptr).empty());

  node.meta.annotations[std::string(hami::lock_key)] = "2026-01-05T10:20:43Z,ml,web";
  CHECK(hami::lock_holder(node) == Owner("ml", "web"));
  const std::vector<Action> writes = hami::revoke_lock(node, &pod);
  REQUIRE(writes.size() == 2);
  CHECK(writes[0].body.dump() ==
        R"({"metadata":{"annotations":{"gpualloc.io/bind-revoked":"9"},"resourceVersion":"9"}})");
  CHECK(writes[1].body.dump() == R"({"metadata":{"annotations":{"hami.io/mutex.lock":null},"resourceVersion":"7"}})");

  CHECK(hami::revoke_lock(node, nullptr) == std::vector{writes[1]});
  pod.node_name = "n2";
  CHECK(hami::revoke_lock(node, &pod) == std::vector{writes[1]});
  pod.node_name = "n1";
  CHECK(hami::revoke_lock(node, &pod).empty());
  pod.meta.name = "other";
  CHECK_ERROR(hami::revoke_lock(node, &pod), "names pod ml/web, not pod ml/other");
}
