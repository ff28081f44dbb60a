// A configuration, a listing and a pod's requests, through admission and placement and back from the annotations.
// The input is {"config": ..., "objects": ..., "pod": ...}, as in tests/vectors/placement.

#include <gpualloc/cluster/cluster.hpp>
#include <gpualloc/reports/audit.hpp>
#include <sstream>

#include "../document.hpp"

namespace fuzz::cluster {
namespace {

using Held = std::vector<std::tuple<std::string, std::string, std::uint16_t, std::int64_t, std::int64_t>>;

Held held_by(const std::vector<Grant>& grants) {
  Held held;
  for (const Grant& one : grants) {
    held.emplace_back(one.vendor, one.device, one.container, one.share.memory, one.share.cores);
  }
  std::ranges::sort(held);
  return held;
}

/// The pod, once stored with its annotations, holds what it was given.
void read_back(Cluster& cluster, const Json& pod, const Placement& placed) {
  Json stored = pod;
  stored.erase("status");
  stored["kind"] = "Pod";
  stored["metadata"].erase("resourceVersion");
  stored["spec"]["nodeName"] = placed.node;
  stored.merge_patch(placed.merge_patch());
  const Owner owner = kube::Pod::read(stored).owner();
  cluster.cancel(owner);
  cluster.sync(stored, now, {.kinds = std::vector<std::string>{"Pod"}});
  const Allocation* held = cluster.fleet().allocation(owner, Stage::confirmed);
  require(held != nullptr && held->node == placed.node, "the stored pod is on its node");
  require(held_by(held->grants) == held_by(placed.grants), "its annotations give its grants");
}

void audit(const Json& objects, const Config& config) {
  const reports::Audit whole = reports::audit(objects, config, now);
  require_plain_findings(whole.problems);
  std::istringstream stream(detail::dump(objects));
  attempt([&] { return reports::audit(stream, config, now); });
}

/// What a person asks, with kube-scheduler's checks.
bool ask(const Cluster& cluster, const Json& pod) {
  const Question question{.admit = true, .scheduler_checks = true};
  const Report report = cluster.explain(pod, question);
  require_plain(report.message());
  require_plain_findings(report.state());
  for (std::size_t at = 0; at < report.size(); ++at) require_plain(report.node(at).message);
  require(report.best().empty() || report.prospect() == Prospect::fits, "a pod with a best node fits");
  require_plain(cluster.capacity(pod, question).message);
  return !report.best().empty();
}

bool check(const Json& input) {
  const Config config = hami_config(part(input, "config"));
  Cluster cluster(config);
  cluster.sync(part(input, "objects"), now);
  require_plain_findings(cluster.findings());
  require(cluster.usage().size() == cluster.fleet().nodes().size(), "every node has its usage");
  std::ignore = cluster.usage_by_namespace();
  audit(part(input, "objects"), config);
  const bool answered = attempt([&] { return ask(cluster, part(input, "pod")); }).value_or(false);
  if (detail::own_kind(part(input, "pod")) != "Pod") return answered;

  const Admission admitted = cluster.admit(part(input, "pod"));
  require_plain(admitted.message);
  if (!admitted.allowed) return false;
  require(admitted.original.patch(admitted.patch()) == admitted.pod, "the patch gives the admitted pod");

  const kube::Pod pod = kube::Pod::read(admitted.pod);
  const Report report = cluster.explain(pod);
  require_plain(report.summary());
  require_plain_findings(report.unread());
  for (std::size_t at = 0; at < report.size(); ++at) require_plain(report.node(at).message);
  const Result<Placement> placed = cluster.place(pod, now);
  if (!placed) {
    require_plain(placed.refusal().message);
    require(placed.refusal().reason != Reason::no_fit || report.best().empty(), "what fits is placed");
    return false;
  }
  if (placed->grants.empty()) return false;
  require(!report.best().empty() && placed->node == report.best().front(), "it goes where it was said to");
  read_back(cluster, admitted.pod, *placed);
  return true;
}

const Registration registration("cluster", on_document<check>);

}  // namespace
}  // namespace fuzz::cluster
