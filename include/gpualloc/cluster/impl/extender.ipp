#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/cluster/detail/backends/hami/fence.hpp>
#include <gpualloc/cluster/detail/extender/cycle.hpp>
#include <gpualloc/cluster/detail/extender/filtered_pods.hpp>
#include <gpualloc/cluster/detail/extender/guests.hpp>
#include <gpualloc/cluster/extender.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc {
namespace detail {

/// kube-scheduler lets a pod wait this long between its filter and its bind, for volumes or for the rest of its group.
inline constexpr Duration longest_wait_to_bind = std::chrono::minutes(15);

struct ExtenderState {
  ExtenderOptions options{};
  FilteredPods filtered{};
  RefusalWords words{};
  Time now{};  // Of the last `filter`.

  // The last cycle holds for requests that differ from its own only in their names, until a node or holding changes.
  std::optional<Cycle> cycle{};
  std::string request{};
  std::uint64_t changes = 0;
};

/// Begins the answer to `filter` with the nodes that pass, by their places in the call, in the form in which they came.
inline std::string write_passed(const NodeCall& call, const std::vector<std::size_t>& passed) {
  std::string out = call.nodes() == nullptr ? R"({"NodeNames":[)" : R"({"Nodes":{"items":[)";
  out.reserve(96 * call.names().size());
  for (const std::size_t at : passed) {
    if (call.nodes() == nullptr) {
      call.write_name(out, "\"", at, "\",");
    } else {
      out += dump((*call.nodes())[at]) + ',';
    }
  }
  close_with(out, ']');
  if (call.nodes() != nullptr) out += '}';
  return out;
}

inline std::string write_points(const NodeCall& call, const std::vector<std::uint8_t>& points) {
  static constexpr std::array<std::string_view, 11> ends{R"(","Score":0},)", R"(","Score":1},)", R"(","Score":2},)",
                                                         R"(","Score":3},)", R"(","Score":4},)", R"(","Score":5},)",
                                                         R"(","Score":6},)", R"(","Score":7},)", R"(","Score":8},)",
                                                         R"(","Score":9},)", R"(","Score":10},)"};
  std::string out = "[";
  out.reserve(64 * points.size());
  for (std::size_t at = 0; at < points.size(); ++at) call.write_name(out, R"({"Host":")", at, ends[points[at]]);
  close_with(out, ']');
  return out;
}

inline FilterNews news_of(const Cycle& cycle, const NodeCall& call, const RefusalWords& words) {
  FilterNews news{.lacks_room = cycle.lacks_room()};
  for (const auto& [type, reason, message] : cycle.events(call, words)) {
    news.events.push_back({.verb = Verb::event,
                           .api_version = "v1",
                           .kind = "Pod",
                           .ns = std::string(cycle.pod().ns()),
                           .name = std::string(cycle.pod().name()),
                           .body = Json::object_t{{"type", type}, {"reason", reason}, {"message", message}},
                           .reason = message,
                           .precondition = {std::string(cycle.pod().uid())}});
  }
  return news;
}

/// Whether the pod's devices would fit the node without the victims.
inline bool is_worth_evicting(const ClusterState& state, const kube::Pod& pod, const Victims& victims) {
  Scenario scenario(state);
  for (const DeviceHolding& holding : state.fleet.holdings(victims.node)) {
    if (std::ranges::find(victims.uids, holding.owner.uid()) != victims.uids.end()) scenario.remove(holding.owner);
  }
  const Report report = report_on(std::move(scenario), {.pod = pod}, std::span(&victims.node, 1), false);
  return report.size() == 1 && report.fits(0);
}

}  // namespace detail

GPUALLOC_DECL Extender::Extender(Cluster& cluster, const ExtenderOptions& options)
    : cluster_(&cluster), state_(std::make_unique<detail::ExtenderState>()) {
  state_->options = options;
}
GPUALLOC_DECL Extender::Extender(const Extender& other)
    : cluster_(other.cluster_), state_(std::make_unique<detail::ExtenderState>(*other.state_)) {}
GPUALLOC_DECL Extender& Extender::operator=(const Extender& other) {
  if (this != &other) *this = Extender(other);
  return *this;
}
GPUALLOC_DECL Extender::Extender(Extender&& other) noexcept = default;
GPUALLOC_DECL Extender& Extender::operator=(Extender&& other) noexcept = default;
GPUALLOC_DECL Extender::~Extender() = default;

GPUALLOC_DECL Json Extender::filter(const Json& arguments, Time now) {
  return Json::parse(filter_text(detail::dump(arguments), now, nullptr));
}
GPUALLOC_DECL Json Extender::prioritize(const Json& arguments) const {
  return Json::parse(prioritize_text(detail::dump(arguments)));
}
GPUALLOC_DECL Json Extender::preempt(const Json& arguments) const {
  return Json::parse(preempt_text(detail::dump(arguments)));
}

GPUALLOC_DECL std::string Extender::filter_text(std::string_view request, Time now, FilterNews* news) try {
  detail::ClusterState& cluster = *cluster_->state_;
  detail::ExtenderState& own = *state_;
  if (news != nullptr) *news = {};
  own.now = now;
  own.cycle.reset();
  own.words.trim();
  detail::NodeCall call(request);
  const kube::Pod pod = call.read();
  detail::Guests guests(*cluster_, cluster);
  for (std::size_t at = 0; call.nodes() != nullptr && at < call.names().size(); ++at) {
    const Json& node = (*call.nodes())[at];
    if (!guests.take_in(node, std::string(call.names()[at]), now)) cluster_->learn(node, "Node", now);
  }

  std::optional<std::size_t> best;
  if (!cluster_->workload(pod).asks().empty()) {
    detail::Cycle cycle(cluster, pod, detail::ranks_in(call, cluster.fleet), own.words);
    best = cycle.best();
    std::vector<std::string> listed_winner;
    if (best && !guests.has(call.names()[*best])) listed_winner.emplace_back(call.names()[*best]);
    const Result<Placement> placed = cluster_->place(pod, now, listed_winner);
    // A node that fits is refused while a plan that holds it for this pod has steps to go, and would be by `bind` too.
    if (!placed && (placed.refusal().reason != Reason::no_fit || !listed_winner.empty()))
      return detail::dump(failure(placed.refusal().message));
    own.cycle = std::move(cycle);
    own.request = call.rest();
    own.changes = cluster.fleet.changes();
  }

  const Owner owner = pod.owner();
  own.filtered.add(pod, now,
                   detail::after(now, std::max(cluster_->config().reservation, detail::longest_wait_to_bind)));
  std::vector<std::size_t> passed;
  for (std::size_t at = 0; at < call.names().size(); ++at) {
    if (own.cycle && !(own.options.winner_only ? at == best : own.cycle->fits(at))) continue;
    passed.push_back(at);
    if (call.nodes() != nullptr && guests.has(call.names()[at]))
      own.filtered.add_guest(owner, std::string(call.names()[at]), detail::dump((*call.nodes())[at]));
  }
  std::string answer = detail::write_passed(call, passed);
  if (!own.cycle) return answer + R"(,"FailedNodes":{},"FailedAndUnresolvableNodes":{}})";
  own.cycle->write_refusals(answer, call, own.words);
  if (news != nullptr) *news = detail::news_of(*own.cycle, call, own.words);
  return answer;
} catch (const Error& error) {
  return detail::dump(failure(error.what()));
}

GPUALLOC_DECL std::string Extender::prioritize_text(std::string_view request) const try {
  detail::ClusterState& cluster = *cluster_->state_;
  const detail::ExtenderState& own = *state_;
  detail::NodeCall call(request);
  const auto answer_from = [&](const detail::Cycle& cycle, const std::vector<detail::Rank>& ranks) {
    const Allocation* reserved = cluster.fleet.allocation(cycle.pod(), Stage::reserved);
    const detail::Rank favourite =
        reserved == nullptr ? detail::NameRanks::none : cluster.fleet.names().find(reserved->node);
    return detail::write_points(call, cycle.points(ranks, favourite));
  };
  if (own.cycle && !own.request.empty() && own.request == call.rest() && own.changes == cluster.fleet.changes()) {
    const std::vector<detail::Rank> ranks = detail::ranks_in(call, cluster.fleet);
    if (own.cycle->covers(ranks)) return answer_from(*own.cycle, ranks);
  }

  const kube::Pod pod = call.read();
  if (cluster_->workload(pod).asks().empty())
    return detail::write_points(call, std::vector<std::uint8_t>(call.names().size()));
  detail::Guests guests(*cluster_, cluster);
  for (std::size_t at = 0; call.nodes() != nullptr && at < call.names().size(); ++at)
    guests.take_in((*call.nodes())[at], std::string(call.names()[at]), own.now);
  const std::vector<detail::Rank> ranks = detail::ranks_in(call, cluster.fleet);
  return answer_from(detail::Cycle(cluster, pod, ranks, state_->words), ranks);
} catch (const Error&) {
  return "[]";
}

GPUALLOC_DECL std::string Extender::preempt_text(std::string_view request) const try {
  auto args = detail::ExtenderPreemptArgs::read(parse_json(request, detail::extender_arguments));
  if (!cluster_->workload(args.pod).asks().empty()) {
    std::erase_if(args.victims, [&](const detail::Victims& victims) {
      return !cluster_->ready() || !detail::is_worth_evicting(*cluster_->state_, args.pod, victims);
    });
  }
  return detail::preempt_answer(args.victims);
} catch (const Error&) {
  return detail::preempt_answer({});
}

GPUALLOC_DECL BindAnswer Extender::bind_text(std::string_view request, Time now) try {
  return bind(parse_json(request, detail::extender_arguments), now);
} catch (const Error& error) {
  return {.response = failure(error.what())};
}

GPUALLOC_DECL BindAnswer Extender::bind(const Json& arguments, Time now) try {
  const auto args = detail::ExtenderBindArgs::read(arguments);
  const detail::FilteredPods::Filtered* filtered = state_->filtered.find(args.pod);
  if (filtered == nullptr)
    return {.response = failure(detail::pod_label(args.pod) + ": was not filtered by this replica")};
  const kube::Pod& pod = filtered->pod;
  // A scheduler binds only to a node that exists.
  if (const auto guest = filtered->guests.find(args.node);
      guest != filtered->guests.end() && cluster_->fleet().node(args.node) == nullptr) {
    cluster_->learn(Json::parse(*guest->second.text), "Node", now);
  }

  // A pod that asks for no shared device passed every node, since kube-scheduler counts what it does ask for.
  const Workload asked = cluster_->workload(pod);
  Result<Binding> writes = cluster_->bind_with(pod, asked, args.node, now, [&]() -> Result<Placement> {
    Result<Placement> placed = cluster_->place(pod, now, std::span(&args.node, 1));
    if (placed || placed.refusal().reason != Reason::no_fit || !asked.asks().empty()) return placed;
    return Placement{.node = args.node};
  });
  if (!writes) {
    const bool grouped = !pod.group.empty() || detail::names_pod_group(pod.meta.labels);
    return {.response = failure(writes.refusal().message),
            .retry = grouped && writes.refusal().reason == Reason::taken,
            .reason = writes.refusal().reason};
  }
  state_->filtered.keep(args.pod, detail::after(now, cluster_->config().reservation));
  BindAnswer answer{*std::move(writes), failure("")};
  if (state_->options.fence) detail::add_fence(*answer.writes, pod, cluster_->state_->hami);
  return answer;
} catch (const Error& error) {
  return {.response = failure(error.what())};
}

GPUALLOC_DECL std::optional<Action> Extender::abandon(const Json& arguments, const Json& node) {
  const auto args = detail::ExtenderBindArgs::read(arguments);
  const kube::Node seen = kube::Node::read(node);
  const detail::FilteredPods::Filtered* filtered = state_->filtered.find(args.pod);
  cluster_->cancel(args.pod);
  return filtered == nullptr ? std::nullopt : cluster_->unlock(filtered->pod, seen);
}

GPUALLOC_DECL std::vector<std::string> Extender::managed_resources() const {
  std::set<std::string> names;
  for (const Vendor& vendor : cluster_->config().vendors) {
    const VendorDescription& own = vendor.description();
    // Where devices are made up from the node's memory and cores, kube-scheduler can count those too.
    const bool counted = own.made_up && own.made_up->from_cores;
    for (std::string& name : own.scheduler.empty() ? vendor.resources() : std::vector<std::string>()) {
      if (!counted || (name != own.memory_resource && name != own.cores_resource)) names.insert(std::move(name));
    }
  }
  return {names.begin(), names.end()};
}

GPUALLOC_DECL Json Extender::failure(std::string_view message) { return detail::extender_error(message); }

}  // namespace gpualloc
