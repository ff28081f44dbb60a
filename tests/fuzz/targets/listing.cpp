// The streaming reader of listings against the reader of whole JSON, and through both the readers of each kind.

#include <gpualloc/kube/stream.hpp>
#include <sstream>

#include "../document.hpp"

namespace fuzz::listing {
namespace {

/// Writes down all that it is told.
class Recorder : public Follower {
 public:
  Recorder() {
    record(detail::node_kind(), &kube::Node::read);
    record(detail::quota_kind(), &kube::ResourceQuota::read);
    record(detail::pod_kind(), &kube::Pod::read);
  }
  Json seen = Json::array();

 private:
  template <class Object>
  void record(const detail::Kind& kind, Object (*read)(const Json&)) {
    follow(detail::followed(
        kind, read, [](const Object& one, const detail::Arrival& at) { static_cast<Recorder&>(at.follower).note(one); },
        [](const detail::Departure&) {}));
  }

  void note(const kube::Meta& meta) {
    seen.push_back(
        Json::array({meta.ns, meta.name, meta.generate_name, meta.uid, meta.resource_version, meta.labels,
                     meta.annotations, meta.created.value_or(never).time_since_epoch().count(), meta.deleting}));
  }
  void note(const kube::Pod& pod) {
    note(pod.meta);
    seen.push_back(
        Json::array({pod.node_name, pod.node_selector, pod.phase, pod.group, pod.host_network, pod.initialized}));
    seen.push_back(Json::array({pod.limits, pod.requests, pod.overhead}));
    for (const kube::Container& one : pod.containers) {
      seen.push_back(Json::array({one.name, one.role, one.limits, one.requests}));
      for (const kube::ContainerPort& port : one.ports)
        seen.push_back(Json::array({port.name, port.host_port, port.protocol, port.host_ip}));
    }
  }
  void note(const kube::Node& node) {
    note(node.meta);
    seen.push_back(Json::array({node.capacity, node.allocatable, node.unschedulable}));
    for (const kube::Taint& taint : node.taints) seen.push_back(Json::array({taint.key, taint.value, taint.effect}));
  }
  void note(const kube::ResourceQuota& quota) {
    note(quota.meta);
    seen.push_back(quota.hard);
  }
  void on_expire(Time /*now*/) override {}
  [[nodiscard]] Findings current_findings() const override { return {}; }
};

std::optional<Recorder> streamed(const std::string& text) {
  std::istringstream input(text);
  return attempt([&] { return load(Recorder(), input, now); });
}

/// A stream must have a list's kind before its items, as the API server writes it.
std::string with_kinds_first(const Json& value) {
  if (!value.is_structured()) return detail::dump(value);
  std::vector<std::string> parts;
  for (auto at = value.begin(); at != value.end(); ++at) {
    const std::string key = value.is_array() ? "" : detail::dump(Json(at.key())) + ':';
    parts.insert(key == "\"kind\":" ? parts.begin() : parts.end(), key + with_kinds_first(*at));
  }
  return (value.is_array() ? '[' : '{') + detail::join(parts, ",") + (value.is_array() ? ']' : '}');
}

bool check(std::string_view input) {
  streamed(std::string(input));
  const auto document = attempt([&] { return parse_json(input); });
  if (!document) return false;
  require(*document == Json::parse(input), "parse_json reads what nlohmann/json does");
  Recorder whole;
  const bool accepted = attempt([&] { return whole.sync(*document, now); }).has_value();
  const auto stream = streamed(with_kinds_first(*document));
  require(stream.has_value() == accepted, "both readers accept it, or neither does");
  if (!accepted) return false;
  require(stream->seen == whole.seen, "both read the same objects");
  require(stream->findings() == whole.findings(), "both find the same faults");
  require_plain_findings(whole.findings());
  return !whole.seen.empty() && whole.findings().empty();
}

const Registration registration("listing", check);

}  // namespace
}  // namespace fuzz::listing
