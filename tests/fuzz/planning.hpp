#pragma once

#include <gpualloc/reports/plans.hpp>

#include "document.hpp"

namespace fuzz {

/// Plans every object, with `options` by planner, and maps each to the objects that its change concerns.
/// Returns whether no pass failed.
inline bool check_planners(std::vector<Planner> planners, const Json& objects, const Json& options,
                           const Snapshot& all) {
  for (Planner& planner : planners) {
    if (const Json& own = part(options, planner.name().c_str()); !own.is_null()) planner = planner.with_options(own);
  }
  bool clean = true;
  for (const reports::ObjectPlan& planned : reports::plan_all(all, planners, now).objects) {
    clean = clean && !planned.plan.error;
    require_plain_findings(planned.plan.findings);
    for (const Action& action : planned.plan.actions) {
      require_plain(action.reason);
      require(parse_json(detail::dump(action.body)) == action.body, "a body is JSON");
    }
  }
  for (const Json& object : objects) {
    const Json event = Json::object_t{{"type", "MODIFIED"}, {"object", object}};
    for (const Planner& planner : planners) attempt([&] { return planner.affected(event, all); });
  }
  return clean;
}

}  // namespace fuzz
