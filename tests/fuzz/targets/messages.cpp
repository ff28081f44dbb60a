// What a running controller is sent. The input is {"objects": ...} and any of "events", "review", "filter", "bind",
// "preempt", "text" (of a call of filter) and "lease".

#include <gpualloc/cluster/extender.hpp>
#include <gpualloc/kube/election.hpp>

#include "../document.hpp"

namespace fuzz::messages {
namespace {

/// An event that comes twice changes nothing more.
bool follow(Cluster& cluster, const Json& event) {
  const Json before = cluster.usage();
  const bool read = attempt([&] { return cluster.apply(event, now); }).has_value();
  const Json after = cluster.usage();
  require(read || after == before, "a malformed event changes nothing");
  if (read) cluster.apply(event, now);
  require(cluster.usage() == after, "a repeated event changes nothing");
  return read;
}

bool admit(const Cluster& cluster, const Json& request) {
  const Admitter step = [&](const Json& pod, const AdmissionOptions& options) { return cluster.admit(pod, options); };
  const auto answer = attempt([&] { return review(request, {step}); });
  if (!answer) return false;
  const detail::Cursor response = detail::Cursor(*answer, {})["response"];
  require(response["uid"].text() == detail::Cursor(request, {})["request"]["uid"].text(), "the answer has its UID");
  require_plain(response["status"]["message"].text());
  return response["allowed"].boolean();
}

/// An extender throws nothing.
bool schedule(Cluster& cluster, const Json& filter, const Json& bind) {
  Extender extender(cluster);
  const auto bound = attempt([&] {
    const Json answer = extender.filter(filter, now);
    const detail::Cursor filtered(answer, {});
    require_plain(filtered["Error"].text());
    for (const Json& score : extender.prioritize(filter)) {
      require(score["Score"] >= 0 && score["Score"] <= 10, "a score is from 0 to 10");
    }
    return extender.bind(bind, now);
  });
  require(bound.has_value(), "a problem is answered, not thrown");
  require_plain(detail::Cursor(bound->response, {})["Error"].text());
  return bound->writes.has_value();
}

void ask(Cluster& cluster, const Json& preempt, const Json& text) {
  Extender extender(cluster);
  const Json before = cluster.usage();
  require(extender.preempt(preempt).contains("NodeNameToMetaVictims"), "preempt answers by UID");
  require(cluster.usage() == before, "preempt changes nothing");
  if (!text.is_string()) return;
  const auto& request = text.get_ref<const std::string&>();
  const Json answer = Json::parse(extender.filter(request, now));
  const auto parsed = attempt([&] { return parse_json(request); });
  require(
      parsed ? answer.contains("Error") == extender.filter(*parsed, now).contains("Error") : answer.contains("Error"),
      "names that are read in place are refused exactly if the parser refuses them");
}

bool elect(const Json& lease) {
  Election election("ns", "lease", "me");
  return !lease.is_null() && attempt([&] {
    election.step(lease, now);
    election.confirm(lease, now);
    require(!election.leading(now) || part(part(lease, "spec"), "holderIdentity") == "me", "only the holder leads");
    return election.step(lease, now + std::chrono::hours(1));
  });
}

bool check(const Json& input) {
  Cluster cluster(hami_config({}));
  cluster.sync(part(input, "objects"), now);
  bool accepted = false;
  for (const Json& event : part(input, "events")) accepted = follow(cluster, event);
  accepted = admit(cluster, part(input, "review")) || accepted;
  accepted = schedule(cluster, part(input, "filter"), part(input, "bind")) || accepted;
  ask(cluster, part(input, "preempt"), part(input, "text"));
  cluster.expire(now + std::chrono::hours(1));
  require_plain_findings(cluster.findings());
  return elect(part(input, "lease")) || accepted;
}

const Registration registration("messages", on_document<check>);

}  // namespace
}  // namespace fuzz::messages
