// A cluster, its answers and plans, its scenarios and its extender.

#include <algorithm>
#include <array>
#include <gpualloc/cluster.hpp>
#include <gpualloc/placement/by_name.hpp>
#include <gpualloc/vendors/hami.hpp>

#include "boundary.hpp"

namespace gpualloc::c {

template <>
inline constexpr std::string_view kind_name<Cluster> = "a cluster";
template <>
inline constexpr std::string_view kind_name<Scenario> = "a scenario";
template <>
inline constexpr std::string_view kind_name<Extender> = "an extender";

namespace {

/// A `Question`, and the names that it refers to.
class Asked {
 public:
  explicit Asked(gpualloc_text text)
      : given_(text, {"nodes", "without", "admit", "scheduler_checks"}, "question"), among_(given_["nodes"]) {}

  [[nodiscard]] Question question() const {
    return {among_.candidates(), names_in(given_["without"]), given_["admit"].boolean(),
            given_["scheduler_checks"].boolean()};
  }

 private:
  Options given_;
  Among among_;
};

Movable movable_of(gpualloc_text text) {
  const Options given(text, {"local_data", "system_pods"}, "movable");
  return {given["local_data"].boolean(), given["system_pods"].boolean()};
}

/// Only kube-scheduler's checks need the whole pod.
Json pod_to_place(gpualloc_text pod, bool scheduler_checks) {
  return scheduler_checks ? json_of(pod, "pod") : pod_members(pod);
}

/// With all that `room_plan_of` needs to read it back.
gpualloc_result room_answer(const RoomPlan& plan) {
  Json out = plan;
  out["pod"] = plan.pod;
  for (std::size_t at = 0; at < plan.steps.size(); ++at) out["steps"][at]["uid"] = plan.steps[at].pod.uid();
  return answer(out);
}

RoomStep step_in(const Cursor& step) {
  constexpr std::array<std::string_view, 5> verbs{"evict", "move", "place", "uncordon", "untaint"};
  const auto* const verb = std::ranges::find(verbs, step["verb"].text());
  if (verb == verbs.end()) throw step["verb"].expected("one of " + detail::join(verbs, ", "));
  const std::string pod = step["pod"].required().text();
  const std::size_t slash = pod.find('/');
  if (slash == std::string::npos) throw step["pod"].expected("namespace/name");
  return {static_cast<RoomStep::Verb>(verb - verbs.begin()),
          Owner(pod.substr(0, slash), pod.substr(slash + 1), step["uid"].text()),
          step["node"].text(),
          names_in(step["devices"]),
          step["source"].text(),
          step["taint"].text()};
}

RoomPlan room_plan_of(gpualloc_text text) {
  const Json given = json_of(text, "plan");
  const Cursor root = Cursor(given, {"plan"}).required();
  RoomPlan plan{.complete = root["complete"].boolean(), .pod = root["pod"].json()};
  for (const Cursor& step : root["steps"].items()) plan.steps.push_back(step_in(step));
  return plan;
}

/// `to_json` gives one template a shape of its own, for people. A program wants one shape.
Json manifests_data(const ManifestReport& report) {
  Json out;
  out["prospect"] = to_string(report.prospect);
  out["message"] = report.message;
  out["unchecked"] = Json::array();
  for (const Note& note : report.unchecked) {
    Json& own = out["unchecked"].emplace_back();
    own["code"] = note.code;
    own["message"] = note.message;
  }
  out["templates"] = Json::array();
  for (const TemplateReport& one : report.templates) {
    Json& own = out["templates"].emplace_back();
    own["report"] = one.report;
    own["replicas"] = one.replicas;
    own["room"] = one.room ? Json(*one.room) : Json();
    own["together"] = one.together;
  }
  return out;
}

gpualloc_result action_answer(const std::optional<Action>& action) { return answer(action ? Json(*action) : Json()); }

}  // namespace
}  // namespace gpualloc::c

using namespace gpualloc;
using namespace gpualloc::c;

gpualloc_result gpualloc_fit(gpualloc_text pod, gpualloc_text node, gpualloc_text pods, gpualloc_text config,
                             int64_t now) {
  return guarded([&] {
    Cluster cluster(hami::config(optional_json(config, "configuration")));
    const Json host = json_of(node, "node");
    const std::string name = kube::Node::read(host).meta.name;
    if (name.empty()) throw Error({"node", "metadata.name"}, "is missing");
    cluster.sync(host, time_of(now), {{{"Node"}}});
    cluster.sync(pods.size == 0 ? Json::array() : json_of(pods, "listing"), time_of(now), {{{"Pod"}}});
    return answer(cluster.explain(pod_of(pod)).node(name));
  });
}

gpualloc_result gpualloc_cluster_new(gpualloc_text config, gpualloc_text options, gpualloc_handle** made) {
  return make(made, [&] {
    const Options given(options, {"strategy", "warn_of_unknown_keys"});
    const auto unknown = given["warn_of_unknown_keys"].boolean() ? hami::UnknownKeys::warn : hami::UnknownKeys::refuse;
    const auto cluster = std::make_shared<Cluster>(hami::config(optional_json(config, "configuration"), unknown));
    set_strategy(*cluster, given["strategy"].text("hami"));
    gpualloc_handle handle = handle_of(cluster);
    handle.admit = [own = cluster.get()](const Json& pod, const AdmissionOptions& asked, Time /*now*/) {
      return own->admit(pod, asked);
    };
    return Made{std::move(handle), data_of(cluster->config().warnings)};
  });
}

gpualloc_result gpualloc_cluster_place(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text options,
                                       int64_t now) {
  return guarded([&] {
    const Options given(options, {"nodes", "scheduler_checks"});
    const Among among(given["nodes"]);
    const bool checks = given["scheduler_checks"].boolean();
    const Json read = pod_to_place(pod, checks);
    const auto placed = locked<Cluster>(cluster)->place(read, time_of(now), among.candidates(), checks);
    return answer(placed);
  });
}

gpualloc_result gpualloc_cluster_place_group(gpualloc_handle* cluster, gpualloc_text pods, gpualloc_text options,
                                             int64_t now) {
  return guarded([&] {
    const Options given(options, {"nodes", "scheduler_checks"});
    const Among among(given["nodes"]);
    const Json::array_t read = array_of(pods, "pods");
    return answer(locked<Cluster>(cluster)->place_group(read, time_of(now), among.candidates(),
                                                        given["scheduler_checks"].boolean()));
  });
}

gpualloc_result gpualloc_cluster_cancel(gpualloc_handle* cluster, gpualloc_owner pod) {
  return guarded([&] { return number(locked<Cluster>(cluster)->cancel(owner_of(pod))); });
}

gpualloc_result gpualloc_cluster_bind(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text node_name,
                                      gpualloc_text options, int64_t now) {
  return guarded([&] {
    const bool checks = Options(options, {"scheduler_checks"})["scheduler_checks"].boolean();
    const Json read = pod_to_place(pod, checks);
    return answer(locked<Cluster>(cluster)->bind(read, std::string(name_of(node_name, "node")), time_of(now), checks));
  });
}

gpualloc_result gpualloc_cluster_unlock(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text node) {
  return guarded([&] {
    const kube::Pod holder = pod_of(pod);
    const kube::Node host = kube::Node::read(json_of(node, "node"));
    return action_answer(locked<Cluster>(cluster)->unlock(holder, host));
  });
}

gpualloc_result gpualloc_cluster_explain(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text question) {
  return guarded([&] {
    const Json read = json_of(pod, "pod");
    return answer(locked<Cluster>(cluster)->explain(read, Asked(question).question()));
  });
}

gpualloc_result gpualloc_cluster_capacity(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text question) {
  return guarded([&] {
    const Json read = json_of(pod, "pod");
    return answer(locked<Cluster>(cluster)->capacity(read, Asked(question).question()));
  });
}

gpualloc_result gpualloc_cluster_explain_all(gpualloc_handle* cluster, gpualloc_text manifests,
                                             gpualloc_text question) {
  return guarded([&] {
    const Json read = array_of(manifests, "manifests");
    return answer(manifests_data(locked<Cluster>(cluster)->explain_all(read, Asked(question).question())));
  });
}

gpualloc_result gpualloc_cluster_capacity_all(gpualloc_handle* cluster, gpualloc_text manifests,
                                              gpualloc_text question) {
  return guarded([&] {
    const Json read = array_of(manifests, "manifests");
    return answer(locked<Cluster>(cluster)->capacity_all(read, Asked(question).question()));
  });
}

gpualloc_result gpualloc_cluster_pending(gpualloc_handle* cluster, gpualloc_text ns, gpualloc_text selector) {
  return guarded([&] {
    return answer(locked<Cluster>(cluster)->pending(name_of(ns, "namespace"), name_of(selector, "selector")));
  });
}

gpualloc_result gpualloc_cluster_usage(gpualloc_handle* cluster, gpualloc_text selector) {
  return guarded([&] {
    const Held<Cluster> own = locked<Cluster>(cluster);
    Json out;
    out["nodes"] = own->usage(name_of(selector, "selector"));
    out["namespaces"] = own->usage_by_namespace();
    out["unchecked"] = data_of(own->unchecked());
    return answer(out);
  });
}

gpualloc_result gpualloc_cluster_size(gpualloc_handle* cluster, gpualloc_text like_node, gpualloc_text ns) {
  return guarded(
      [&] { return answer(locked<Cluster>(cluster)->size(name_of(like_node, "node"), name_of(ns, "namespace"))); });
}

gpualloc_result gpualloc_cluster_plan_preemption(gpualloc_handle* cluster, gpualloc_text pod, gpualloc_text question) {
  return guarded([&] {
    const Json read = json_of(pod, "pod");
    return room_answer(locked<Cluster>(cluster)->plan_preemption(read, Asked(question).question()));
  });
}

gpualloc_result gpualloc_cluster_plan_moves(gpualloc_handle* cluster, gpualloc_text pod, int64_t budget,
                                            gpualloc_text movable, gpualloc_text question) {
  return guarded([&] {
    const Json read = json_of(pod, "pod");
    return room_answer(
        locked<Cluster>(cluster)->plan_moves(read, budget, movable_of(movable), Asked(question).question()));
  });
}

gpualloc_result gpualloc_cluster_plan_fix(gpualloc_handle* cluster, gpualloc_text pod, int64_t budget,
                                          gpualloc_text movable, gpualloc_text question) {
  return guarded([&] {
    const Json read = json_of(pod, "pod");
    return room_answer(
        locked<Cluster>(cluster)->plan_fix(read, budget, movable_of(movable), Asked(question).question()));
  });
}

gpualloc_result gpualloc_cluster_plan_drain(gpualloc_handle* cluster, gpualloc_text nodes, int64_t budget,
                                            gpualloc_text movable) {
  return guarded([&] {
    const Json list = array_of(nodes, "nodes");
    return room_answer(locked<Cluster>(cluster)->plan_drain(names_in({list, {"nodes"}}), budget, movable_of(movable)));
  });
}

gpualloc_result gpualloc_cluster_plan_consolidation(gpualloc_handle* cluster, gpualloc_text goal, int64_t budget,
                                                    gpualloc_text movable) {
  return guarded([&] {
    const std::string_view word = name_of(goal, "goal");
    if (word != "nodes" && word != "devices")
      throw Error({"plan", "goal"}, detail::quote(word) + " is not nodes or devices");
    const Goal wanted = word == "nodes" ? Goal::nodes : Goal::devices;
    return room_answer(locked<Cluster>(cluster)->plan_consolidation(budget, wanted, movable_of(movable)));
  });
}

gpualloc_result gpualloc_cluster_hold(gpualloc_handle* cluster, gpualloc_text plan, int64_t span, int64_t now) {
  return guarded([&] {
    const RoomPlan read = room_plan_of(plan);
    return answer(locked<Cluster>(cluster)->hold(read, time_of(now), Duration(span)));
  });
}

gpualloc_result gpualloc_cluster_release(gpualloc_handle* cluster, gpualloc_text plan) {
  return guarded([&] {
    const RoomPlan read = room_plan_of(plan);
    return number(locked<Cluster>(cluster)->release(read));
  });
}

gpualloc_result gpualloc_scenario_new(gpualloc_handle* base, gpualloc_handle** made) {
  return make(made, [&] {
    return handle_of(holds<Scenario>(base) ? std::make_shared<Scenario>(*locked<Scenario>(base))
                                           : std::make_shared<Scenario>(*locked<Cluster>(base)),
                     base);
  });
}

gpualloc_result gpualloc_scenario_remove(gpualloc_handle* scenario, gpualloc_owner pod) {
  return guarded([&] {
    locked<Scenario>(scenario)->remove(owner_of(pod));
    return done();
  });
}

gpualloc_result gpualloc_scenario_close(gpualloc_handle* scenario, gpualloc_text node_name) {
  return guarded([&] {
    locked<Scenario>(scenario)->close(name_of(node_name, "node"));
    return done();
  });
}

gpualloc_result gpualloc_scenario_place(gpualloc_handle* scenario, gpualloc_text pod, gpualloc_text options) {
  return guarded([&] {
    const Among among(Options(options, {"nodes"})["nodes"]);
    const Json read = json_of(pod, "pod");
    const Result<Allocation> placed = locked<Scenario>(scenario)->place(read, among.candidates());
    return placed ? answer(Placement{placed->node, placed->grants}) : refused(placed.refusal());
  });
}

gpualloc_result gpualloc_scenario_explain(gpualloc_handle* scenario, gpualloc_text pod, gpualloc_text options) {
  return guarded([&] {
    const Among among(Options(options, {"nodes"})["nodes"]);
    const Json read = json_of(pod, "pod");
    return answer(locked<Scenario>(scenario)->explain(read, among.candidates()));
  });
}

gpualloc_result gpualloc_scenario_capacity(gpualloc_handle* scenario, gpualloc_text pod, gpualloc_text options) {
  return guarded([&] {
    const Among among(Options(options, {"nodes"})["nodes"]);
    const Json read = json_of(pod, "pod");
    return answer(locked<Scenario>(scenario)->capacity(read, among.candidates()));
  });
}

gpualloc_result gpualloc_extender_new(gpualloc_handle* cluster, gpualloc_text options, gpualloc_handle** made) {
  return make(made, [&] {
    const Options given(options, {"winner_only", "fence"});
    const Held<Cluster> own = locked<Cluster>(cluster);
    const auto extender =
        std::make_shared<Extender>(*own, ExtenderOptions{given["winner_only"].boolean(), given["fence"].boolean()});
    return Made{handle_of(extender, cluster), extender->managed_resources()};
  });
}

gpualloc_result gpualloc_extender_filter(gpualloc_handle* extender, gpualloc_text request, int64_t now, char** news) {
  return guarded([&] {
    if (news != nullptr) *news = nullptr;
    FilterNews learnt;
    const std::string response = locked<Extender>(extender)->filter(bytes_of(request, "request"), time_of(now),
                                                                    news == nullptr ? nullptr : &learnt);
    if (news != nullptr && (learnt.lacks_room || !learnt.events.empty())) {
      Json out;
      out["events"] = learnt.events;
      out["lacks_room"] = learnt.lacks_room;
      *news = answer(out).json;
    }
    return text_answer(response);
  });
}

gpualloc_result gpualloc_extender_prioritize(gpualloc_handle* extender, gpualloc_text request) {
  return guarded([&] { return text_answer(locked<Extender>(extender)->prioritize(bytes_of(request, "request"))); });
}

gpualloc_result gpualloc_extender_preempt(gpualloc_handle* extender, gpualloc_text request) {
  return guarded([&] { return text_answer(locked<Extender>(extender)->preempt(bytes_of(request, "request"))); });
}

gpualloc_result gpualloc_extender_bind(gpualloc_handle* extender, gpualloc_text request, int64_t now) {
  return guarded([&] {
    const BindAnswer bound = locked<Extender>(extender)->bind(bytes_of(request, "request"), time_of(now));
    Json out;
    out["writes"] = bound.writes ? Json(*bound.writes) : Json();
    out["response"] = bound.response;
    out["retry"] = bound.retry;
    out["reason"] = data_of(bound.reason);
    return answer(out);
  });
}

gpualloc_result gpualloc_extender_abandon(gpualloc_handle* extender, gpualloc_text request, gpualloc_text node) {
  return guarded([&] {
    const Json arguments = json_of(request, "extender arguments");
    const Json host = json_of(node, "node");
    return action_answer(locked<Extender>(extender)->abandon(arguments, host));
  });
}
