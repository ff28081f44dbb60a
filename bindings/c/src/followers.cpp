// What all followers share; DRA; TensorFusion's GPUs; and the planners.

#include <algorithm>
#include <array>
#include <gpualloc/dpf/planners.hpp>
#include <gpualloc/dra.hpp>
#include <gpualloc/tensor_fusion/gpu_allocator.hpp>
#include <gpualloc/tensor_fusion/planners.hpp>

#include "boundary.hpp"

namespace gpualloc::c {

using tensor_fusion::GpuAllocator;

template <>
inline constexpr std::string_view kind_name<dra::Allocator> = "a DRA allocator";
template <>
inline constexpr std::string_view kind_name<GpuAllocator> = "a GPU allocator";
template <>
inline constexpr std::string_view kind_name<Snapshot> = "a snapshot";
template <>
inline constexpr std::string_view kind_name<Planner> = "a planner";

namespace {

Admitter admitter_of(const gpualloc_handle* handle, Time now) {
  if (handle == nullptr || !handle->admit) throw_wrong_kind(handle, "a cluster, host ports or indices");
  return [handle, now](const Json& pod, const AdmissionOptions& options) {
    const Held<Follower> held = locked_follower(handle);
    return handle->admit(pod, options, now);
  };
}

Json planner_data(const Planner& planner) {
  Json out;
  out["name"] = planner.name();
  out["kind"] = planner.kind();
  out["options"] = planner.options();
  for (const Watch& watch : planner.watches()) {
    Json& own = out["watches"].emplace_back();
    own["api_version"] = watch.api_version;
    own["kind"] = watch.kind;
    own["remote"] = watch.remote;
  }
  return out;
}

Json plan_data(const Plan& plan) {
  Json out;
  out["actions"] = plan.actions;
  out["requeue_after"] = plan.requeue_after ? Json(plan.requeue_after->count()) : Json();
  out["error"] = plan.error ? Json(*plan.error) : Json();
  out["findings"] = data_of(plan.findings);
  out["settled"] = plan.settled();
  return out;
}

Verb verb_in(const Cursor& word) {
  for (const Verb verb :
       {Verb::apply, Verb::create, Verb::patch, Verb::patch_status, Verb::remove, Verb::event, Verb::host}) {
    if (word.text() == to_string(verb)) return verb;
  }
  throw word.expected("the verb of an action");
}

/// Only the actions of a previous plan count.
Plan previous_plan(gpualloc_text text) {
  const Json given = optional_json(text, "previous plan");
  Plan plan;
  for (const Cursor& one : Cursor(given, {"previous plan"})["actions"].items()) {
    plan.actions.push_back(
        {verb_in(one["verb"]), one["api_version"].text(), one["kind"].text(), one["namespace"].text(),
         one["name"].text(), one["body"].json(), one["reason"].text(), one["cluster"].text(),
         Precondition{one["precondition"]["uid"].text(), one["precondition"]["resource_version"].text()},
         one["field_manager"].text(), one["work"].text(), one["counts_retry"].boolean()});
  }
  return plan;
}

}  // namespace
}  // namespace gpualloc::c

using namespace gpualloc;
using namespace gpualloc::c;

gpualloc_result gpualloc_findings(gpualloc_handle* handle) {
  return guarded([&] {
    if (handle == nullptr || !handle->findings) throw_wrong_kind(handle, "a follower, a snapshot, ports or locks");
    const std::scoped_lock lock(*handle->lock);
    return answer(data_of(handle->findings()));
  });
}

gpualloc_result gpualloc_sync(gpualloc_handle* follower, gpualloc_text objects, gpualloc_text options, int64_t now) {
  return guarded([&] {
    const Options given(options, {"kinds", "listed_at"});
    Listed listed{optional_names(given["kinds"])};
    if (given["listed_at"]) listed.at = time_of(given["listed_at"].integer(), "listed_at");
    return answer(sync(follower, objects, listed, time_of(now)));
  });
}

gpualloc_result gpualloc_apply(gpualloc_handle* follower, gpualloc_text event, int64_t now) {
  return guarded([&] {
    const Json read = json_of(event, "watch event");
    return answer(locked_follower(follower)->apply(read, time_of(now)));
  });
}

gpualloc_result gpualloc_expire(gpualloc_handle* follower, int64_t now) {
  return guarded([&] { return answer(locked_follower(follower)->expire(time_of(now))); });
}

gpualloc_result gpualloc_ready(gpualloc_handle* follower) {
  return guarded([&] { return number(locked_follower(follower)->ready()); });
}

gpualloc_result gpualloc_set_leader(gpualloc_handle* follower, bool leader) {
  return guarded([&] {
    locked_follower(follower)->set_leader(leader);
    return done();
  });
}

gpualloc_result gpualloc_admit(gpualloc_handle* follower, gpualloc_text pod, gpualloc_text options, int64_t now) {
  return guarded([&] {
    const Options given(options, {"dry_run", "operation"});
    const AdmissionOptions asked{given["dry_run"].boolean(), given["operation"].text("CREATE")};
    return answer(data_of(admitter_of(follower, time_of(now))(json_of(pod, "pod"), asked)));
  });
}

gpualloc_result gpualloc_review(gpualloc_handle* const* chain, size_t count, gpualloc_text request, int64_t now) {
  return guarded([&] {
    if (chain == nullptr && count != 0) throw Error({{}, "chain"}, "is null, and its count is not 0");
    std::vector<Admitter> steps;
    for (const gpualloc_handle* step : std::span(chain, count)) steps.push_back(admitter_of(step, time_of(now)));
    return answer(review(json_of(request, "AdmissionReview"), steps));
  });
}

gpualloc_result gpualloc_dra_matches(gpualloc_text expression, gpualloc_text driver, gpualloc_text device) {
  return guarded([&] {
    const dra::Selector selector(name_of(expression, "expression"));
    return number(selector.matches(name_of(driver, "driver"), json_of(device, "device")));
  });
}

gpualloc_result gpualloc_dra_new(gpualloc_text options, gpualloc_handle** made) {
  return make(made, [&] {
    const Options given(options, {"first_fit", "budget", "reservation"});
    const dra::AllocatorOptions usual;
    return handle_of(std::make_shared<dra::Allocator>(
        dra::AllocatorOptions{{given["first_fit"].boolean(), given["budget"].integer(usual.search.budget)},
                              Duration(given["reservation"].integer(usual.reservation.count()))}));
  });
}

gpualloc_result gpualloc_dra_explain(gpualloc_handle* dra, gpualloc_text claims, gpualloc_text node_name) {
  return guarded([&] {
    const Json::array_t all = array_of(claims, "claims");
    return answer(locked<dra::Allocator>(dra)->explain(all, name_of(node_name, "node")));
  });
}

gpualloc_result gpualloc_dra_survey(gpualloc_handle* dra, gpualloc_text claims) {
  return guarded([&] {
    const Json::array_t all = array_of(claims, "claims");
    const std::vector<dra::NodeOutcome> outcomes = locked<dra::Allocator>(dra)->survey(all);
    Json out = Json::object();
    for (const dra::NodeOutcome& one : outcomes) {
      out[one.node]["result"] = to_string(one.result);
      out[one.node]["score"] = one.score;
    }
    return answer(out);
  });
}

gpualloc_result gpualloc_dra_allocate(gpualloc_handle* dra, gpualloc_text claims, gpualloc_text node_name,
                                      gpualloc_owner pod, int64_t now) {
  return guarded([&] {
    const Json::array_t all = array_of(claims, "claims");
    const bool is_empty = pod.ns.size == 0 && pod.name.size == 0 && pod.uid.size == 0;
    const std::optional<Owner> consumer = is_empty ? std::nullopt : std::optional(owner_of(pod));
    return answer(locked<dra::Allocator>(dra)->allocate(all, name_of(node_name, "node"), time_of(now), consumer));
  });
}

gpualloc_result gpualloc_dra_cancel(gpualloc_handle* dra, gpualloc_owner claim) {
  return guarded([&] { return number(locked<dra::Allocator>(dra)->cancel(owner_of(claim))); });
}

gpualloc_result gpualloc_gpus_new(gpualloc_text options, gpualloc_handle** made) {
  return make(made, [&] {
    const Options given(options, {"domain", "max_workers_per_node", "reservation", "legacy_status"});
    const tensor_fusion::GpuAllocatorOptions usual;
    return handle_of(std::make_shared<GpuAllocator>(tensor_fusion::GpuAllocatorOptions{
        given["domain"].text(usual.domain), given["max_workers_per_node"].integer(usual.max_workers_per_node),
        Duration(given["reservation"].integer(usual.reservation.count())), given["legacy_status"].boolean()}));
  });
}

gpualloc_result gpualloc_gpus_place(gpualloc_handle* gpus, gpualloc_text pod, gpualloc_text options, int64_t now) {
  return guarded([&] {
    const Among among(Options(options, {"nodes"})["nodes"]);
    const kube::Pod read = pod_of(pod);
    const auto placed = locked<GpuAllocator>(gpus)->place(read, time_of(now), among.candidates());
    if (!placed) return refused(placed.refusal());
    Json out;
    out["node"] = placed->node;
    out["gpus"] = placed->gpus;
    out["annotations"] = data_of(placed->annotations);
    return answer(out);
  });
}

gpualloc_result gpualloc_gpus_explain(gpualloc_handle* gpus, gpualloc_text pod, gpualloc_text options) {
  return guarded([&] {
    const Among among(Options(options, {"nodes"})["nodes"]);
    const kube::Pod read = pod_of(pod);
    const Explanation all = *locked<GpuAllocator>(gpus)->explain(read, among.candidates());
    Json out = Json::object();
    for (std::size_t at = 0; at < all.size(); ++at) {
      const Verdict verdict = all.verdict(at);
      Json& own = out[verdict.node];
      own["fits"] = verdict.fits;
      own["score"] = verdict.score;
      own["message"] = verdict.message;
      own["reasons"] = Json::object();
      for (const auto& [reason, count] : verdict.reasons) own["reasons"][std::string(reason)] = count;
    }
    return answer(out);
  });
}

gpualloc_result gpualloc_gpus_cancel(gpualloc_handle* gpus, gpualloc_text pod) {
  return guarded([&] {
    const kube::Pod read = pod_of(pod);
    return number(locked<GpuAllocator>(gpus)->cancel(read));
  });
}

gpualloc_result gpualloc_snapshot_new(gpualloc_handle** made) {
  return make(made, [] { return handle_of(std::make_shared<Snapshot>()); });
}

gpualloc_result gpualloc_snapshot_sync(gpualloc_handle* snapshot, gpualloc_text objects, gpualloc_text kinds,
                                       gpualloc_text cluster_name) {
  return guarded([&] {
    const Json listed = optional_json(kinds, "kinds");
    Json read = json_of(objects, "listing");
    locked<Snapshot>(snapshot)->sync(std::move(read), optional_names({listed, {"kinds"}}),
                                     name_of(cluster_name, "cluster"));
    return done();
  });
}

gpualloc_result gpualloc_snapshot_apply(gpualloc_handle* snapshot, gpualloc_text event, gpualloc_text cluster_name) {
  return guarded([&] {
    const Json read = json_of(event, "watch event");
    locked<Snapshot>(snapshot)->apply(read, name_of(cluster_name, "cluster"));
    return done();
  });
}

gpualloc_result gpualloc_snapshot_mark_unreachable(gpualloc_handle* snapshot, gpualloc_text cluster_name,
                                                   gpualloc_text why) {
  return guarded([&] {
    locked<Snapshot>(snapshot)->mark_unreachable(name_of(cluster_name, "cluster"),
                                                 optional_name(why, "why").value_or("unreachable"));
    return done();
  });
}

gpualloc_result gpualloc_snapshot_forget(gpualloc_handle* snapshot, gpualloc_text cluster_name) {
  return guarded([&] {
    locked<Snapshot>(snapshot)->forget(name_of(cluster_name, "cluster"));
    return done();
  });
}

gpualloc_result gpualloc_planner_names() {
  return guarded([] {
    Json out;
    for (const Planner& one : tensor_fusion::planners()) out["tensor_fusion"].push_back(one.name());
    for (const Planner& one : dpf::planners()) out["dpf"].push_back(one.name());
    return answer(out);
  });
}

gpualloc_result gpualloc_planner_new(gpualloc_text name, gpualloc_text options, gpualloc_handle** made) {
  return make(made, [&] {
    const std::string_view wanted = name_of(name, "planner");
    const Options given(options, {"domain", "options"});
    const tensor_fusion::Keys keys(given["domain"].text(tensor_fusion::default_domain));
    std::vector<std::string> names;
    for (const std::vector<Planner>& all : {tensor_fusion::planners(keys), dpf::planners()}) {
      for (const Planner& one : all) {
        if (names.emplace_back(one.name()) != wanted) continue;
        const auto planner = std::make_shared<Planner>(one.with_options(given["options"].json()));
        return Made{handle_of(planner), planner_data(*planner)};
      }
    }
    throw Error({{}, "planner"}, detail::quote(wanted) + " is not one of " + detail::join(names, ", "));
  });
}

gpualloc_result gpualloc_planner_plan(gpualloc_handle* planner, gpualloc_handle* snapshot, gpualloc_text object,
                                      gpualloc_text previous, int64_t now) {
  return guarded([&] {
    const Planner& own = unlocked<Planner>(planner);
    const Json read = json_of(object, own.kind());
    const Plan last = previous_plan(previous);
    const Plan next = own.plan(read, *locked<Snapshot>(snapshot), time_of(now), last);
    return answer(plan_data(next));
  });
}

gpualloc_result gpualloc_planner_affected(gpualloc_handle* planner, gpualloc_handle* snapshot, gpualloc_text event,
                                          gpualloc_text cluster_name) {
  return guarded([&] {
    const Json read = json_of(event, "watch event");
    const std::vector<ObjectName> names =
        unlocked<Planner>(planner).affected(read, *locked<Snapshot>(snapshot), name_of(cluster_name, "cluster"));
    Json out = Json::array();
    for (const ObjectName& one : names) {
      Json& own = out.emplace_back();
      own["namespace"] = one.ns;
      own["name"] = one.name;
    }
    return answer(out);
  });
}
