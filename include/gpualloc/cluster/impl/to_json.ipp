#pragma once

#include <array>
#include <gpualloc/cluster/capacity.hpp>
#include <gpualloc/cluster/manifest_report.hpp>
#include <gpualloc/cluster/pending.hpp>
#include <gpualloc/cluster/placement.hpp>
#include <gpualloc/cluster/room.hpp>
#include <gpualloc/vendors/detail/memory_unit.hpp>
#include <string>
#include <vector>

// The answers as data. The keys are the names that the members have in Python.
namespace gpualloc {
namespace detail {

inline std::string path_of(const Owner& pod) { return concat(pod.ns(), '/', pod.name()); }

inline Json json_of(const Owner& pod) { return path_of(pod); }

inline Json json_of(const Note& note) {
  Json out;
  out["code"] = note.code;
  out["message"] = note.message;
  return out;
}

inline Json json_of(const Finding& found) {
  Json out = json_of(Note{found.code, found.message});
  out["object"] = found.object;
  out["field"] = found.field;
  out["others"] = found.others;
  return out;
}

inline Json json_of(const Grant& grant) {
  Json out;
  out["vendor"] = grant.vendor;
  out["device"] = grant.device;
  out["container"] = grant.container;
  if (has_memory_in_percent(grant.vendor, grant.device)) out["memory_unit"] = "%";
  out["memory"] = grant.share.memory;
  out["cores"] = grant.share.cores;
  return out;
}

inline Json json_of(std::optional<Misfit> reason) { return reason ? Json(to_string(*reason)) : Json(); }

inline Json json_of(const Ruling& ruling) {
  Json out;
  out["device"] = ruling.device.empty() ? Json() : Json(ruling.device);
  out["reason"] = json_of(ruling.reason);
  out["wanted"] = ruling.wanted;
  out["free"] = ruling.free;
  out["message"] = ruling.message;
  return out;
}

inline Json json_of(const RoomStep& step) {
  Json out;
  out["verb"] = std::array{"evict", "move", "place", "uncordon", "untaint"}.at(static_cast<std::size_t>(step.verb));
  out["pod"] = path_of(step.pod);
  out["node"] = step.node;
  out["devices"] = step.devices;
  if (step.verb == RoomStep::Verb::move) out["source"] = step.source;
  if (step.verb == RoomStep::Verb::untaint) out["taint"] = step.taint;
  return out;
}

inline Json json_of(const Staying& group) {
  Json out = json_of(group.cause);
  Json& pods = out["pods"] = Json::array();
  for (const Owner& pod : group.pods) pods.push_back(path_of(pod));
  return out;
}

template <class Item>
Json json_of(const std::vector<Item>& items) {
  Json out = Json::array();
  for (const Item& item : items) out.push_back(json_of(item));
  return out;
}

template <class Map>
Json json_of_map(const Map& map) {
  Json out = Json::object();
  for (const auto& [key, value] : map) out[std::string(key)] = value;
  return out;
}

inline void put_prospect(Json& out, Prospect prospect, const std::string& message) {
  out["fits"] = prospect == Prospect::fits;
  out["prospect"] = to_string(prospect);
  out["message"] = message;
}

}  // namespace detail

GPUALLOC_DECL void to_json(Json& out, const NearestMiss& nearest) {
  out = Json::object();
  out["node"] = nearest.node;
  Json& obstacles = out["obstacles"] = Json::array();
  for (const Obstacle& one : nearest.obstacles)
    obstacles.emplace_back(detail::json_of(one))["holders"] = detail::json_of(one.holders);
}

GPUALLOC_DECL void to_json(Json& out, const NodeReport& node) {
  out = Json::object();
  detail::put_prospect(out, node.prospect, node.message);
  out["fits"] = node.fits;
  out["score"] = node.score;
  out["annotations"] = detail::json_of_map(node.annotations);
  out["grants"] = detail::json_of(node.grants);
  out["reasons"] = detail::json_of_map(node.reasons);
  out["devices"] = detail::json_of(node.devices);
  out["objections"] = detail::json_of(node.objections);
  out["filters"] = node.filters;
  out["insufficient"] = node.insufficient;
  out["unresolvable"] = node.unresolvable;
}

GPUALLOC_DECL void to_json(Json& out, const Report& report) {
  out = Json::object();
  detail::put_prospect(out, report.prospect(), report.message());
  out["cause"] = detail::json_of(report.cause());
  out["state"] = detail::json_of(report.state());
  out["unchecked"] = detail::json_of(report.unchecked());
  out["notes"] = detail::json_of(report.notes());
  out["unread"] = detail::json_of(report.unread());
  out["best"] = report.best();
  out["nearest_miss"] = report.nearest_miss() ? Json(*report.nearest_miss()) : Json();
  Json& nodes = out["nodes"] = Json::object();
  for (std::size_t at = 0; at < report.size(); ++at) to_json(nodes[report.spec(at).name], report.node(at));
}

/// For one template it is that one's report, so that a pod and a workload of one template read alike.
GPUALLOC_DECL void to_json(Json& out, const ManifestReport& report) {
  Json templates = Json::array();
  for (const TemplateReport& one : report.templates) {
    Json& own = templates.emplace_back();
    to_json(own, one.report);
    Json& replicas = own["replicas"];
    if (!one.room && report.templates.size() == 1) continue;
    replicas["wanted"] = one.replicas;
    replicas["room"] = one.room ? Json(*one.room) : Json();
    if (report.templates.size() > 1) replicas["together"] = one.together;
  }
  if (templates.size() == 1 && report.unchecked.empty()) {
    out = std::move(templates[0]);
    return;
  }
  out = Json::object();
  detail::put_prospect(out, report.prospect, report.message);
  out["unchecked"] = detail::json_of(report.unchecked);
  out["templates"] = std::move(templates);
}

GPUALLOC_DECL void to_json(Json& out, const Capacity& capacity) {
  out = Json::object();
  out["count"] = capacity.count;
  out["prospect"] = to_string(capacity.prospect);
  out["reason"] = detail::json_of(capacity.reason);
  out["message"] = capacity.message;
  out["unchecked"] = detail::json_of(capacity.unchecked);
  out["notes"] = detail::json_of(capacity.notes);
  Json& nodes = out["nodes"] = Json::object();
  for (const NodeCapacity& node : capacity.nodes) {
    nodes[node.node]["count"] = node.count;
    nodes[node.node]["limit"] = detail::json_of(node.limit);
  }
}

GPUALLOC_DECL void to_json(Json& out, const Pending& pending) {
  out = Json::object();
  out["message"] = pending.message;
  Json& groups = out["groups"] = Json::array();
  for (const PendingGroup& group : pending.groups) {
    Json& own = groups.emplace_back();
    own["cause"] = group.cause.code;
    own["message"] = group.cause.message;
    own["prospect"] = to_string(group.prospect);
    own["pods"] = detail::json_of(group.pods);
  }
}

GPUALLOC_DECL void to_json(Json& out, const Placement& placement) {
  out = Json::object();
  out["node"] = placement.node;
  out["grants"] = detail::json_of(placement.grants);
  out["annotations"] = detail::json_of_map(placement.annotations);
  out["obsolete"] = placement.obsolete;
  out["labels"] = detail::json_of_map(placement.labels());
  out["merge_patch"] = placement.merge_patch();
}

GPUALLOC_DECL void to_json(Json& out, const Binding& binding) {
  out = Json::object();
  to_json(out["placement"], binding.placement);
  out["lock"] = binding.lock ? Json(*binding.lock) : Json();
  out["bind"] = binding.bind;
  out["label"] = binding.label ? Json(*binding.label) : Json();
}

GPUALLOC_DECL void to_json(Json& out, const RoomPlan& plan) {
  out = Json::object();
  out["complete"] = plan.complete;
  out["gave_up"] = plan.gave_up;
  out["message"] = plan.message;
  out["steps"] = detail::json_of(plan.steps);
  out["staying"] = detail::json_of(plan.staying);
  out["awaited"] = detail::json_of(plan.awaited);
  out["freed"] = plan.freed;
  out["to_cordon"] = plan.to_cordon;
  out["violations"] = plan.violations;
  out["unchecked"] = detail::json_of(plan.unchecked);
  out["notes"] = detail::json_of(plan.notes);
}

GPUALLOC_DECL void to_json(Json& out, const Sizing& sizing) {
  out = Json::object();
  out["nodes"] = sizing.nodes;
  out["binds"] = sizing.binds;
  out["message"] = sizing.message;
  out["fit_now"] = sizing.fit_now;
  out["fit_new"] = sizing.fit_new;
  out["unhelped"] = detail::json_of(sizing.unhelped);
  out["unchecked"] = detail::json_of(sizing.unchecked);
}

}  // namespace gpualloc
