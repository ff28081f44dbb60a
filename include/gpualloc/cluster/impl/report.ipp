#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/filters.hpp>
#include <gpualloc/cluster/report.hpp>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>

namespace gpualloc {

GPUALLOC_DECL Prospect Report::prospect_at(std::size_t at) const {
  using Access = detail::ExplanationAccess;
  return filters_->weigh(spec(at), Access::served(*this, at), Access::objections(*this, at)).prospect;
}

GPUALLOC_DECL NodeReport Report::node(std::size_t at) const {
  NodeReport report{verdict(at), prospect_at(at)};
  std::vector<Grant> hamis = report.grants;
  std::erase_if(hamis, [&](const Grant& grant) { return filters_->hami().vendors().find(grant.vendor) == nullptr; });
  filters_->hami().vendors().annotate(filters_->subject().pod, spec(at), hamis, std::nullopt, report.annotations);
  for (const detail::Objection& one : detail::ExplanationAccess::objections(*this, at)) {
    const std::string_view filter = filters_->of(one).name();
    if (!one.bars() || filter.empty()) continue;
    if (report.filters.empty() || report.filters.back() != filter) report.filters.emplace_back(filter);
    report.unresolvable = report.unresolvable || one.cause != detail::Objection::Cause::held;
    if (const std::string_view resource = filters_->resource(one); !resource.empty())
      report.insufficient.emplace(std::ranges::lower_bound(report.insufficient, resource), resource);
  }
  return report;
}

GPUALLOC_DECL NodeReport Report::node(std::string_view name) const {
  if (const auto at = find(name)) return node(*at);
  throw Error({"report", "node"}, detail::quote(name) + " is not among the nodes that were judged");
}

GPUALLOC_DECL Prospect Report::prospect() const {
  if (settled_) return settled_->first;
  // Weighing a node whose devices cannot serve is slow, so first come those that can, and those that are in doubt.
  Prospect best = missing_nodes_ ? Prospect::cannot_tell : Prospect::never_fits;
  for (std::size_t at = 0; at < size() && best != Prospect::fits; ++at) {
    const bool doubted =
        std::ranges::any_of(detail::ExplanationAccess::objections(*this, at), &detail::Objection::is_doubt);
    if (detail::ExplanationAccess::served(*this, at) || (doubted && best != Prospect::cannot_tell))
      best = detail::better(best, prospect_at(at));
  }
  for (std::size_t at = 0; at < size() && detail::is_worse(best, Prospect::not_now); ++at)
    best = detail::better(best, prospect_at(at));
  return best;
}

GPUALLOC_DECL std::vector<Note> Report::unchecked() const {
  std::vector<Note> all;
  if (settled_) return all;
  std::set<std::string_view> said;
  const auto add = [&](const Note& note) {
    if (said.insert(note.message).second) all.push_back(note);
  };
  for (std::size_t at = 0; at < size(); ++at) {
    const std::span<const detail::Objection> objections = detail::ExplanationAccess::objections(*this, at);
    if (std::ranges::none_of(objections, &detail::Objection::is_doubt) || prospect_at(at) != Prospect::cannot_tell)
      continue;
    for (const detail::Objection& one : objections) {
      if (one.is_doubt()) add(filters_->of(one).doubt(one));
    }
  }
  if (missing_nodes_) add(*missing_nodes_);
  for (const Note& note : filters_->subject().doubts) add(note);
  for (const Note& note : filters_->subject().caveats) add(note);
  return all;
}

GPUALLOC_DECL std::string Report::answer() const {
  if (settled_) return settled_->second;
  const Prospect overall = prospect();
  if (overall == Prospect::cannot_tell)
    return detail::concat(detail::in_words(overall), ": ", unchecked().front().message);
  if (size() == 0) return "has no node to go to";
  if (overall != Prospect::fits) return std::string(detail::in_words(overall));
  const std::string& first = spec(*detail::ExplanationAccess::first_best(*this)).name;
  if (!filters_->hami().workload_on(filters_->rank_of(first)).asks().empty())
    return "would go to " + detail::printable(first);
  if (!filters_->asks_accelerators()) return "fits, and asks for no device, so kube-scheduler alone chooses its node";
  std::size_t fitting = 0;
  for (std::size_t at = 0; at < size(); ++at) fitting += fits(at) ? 1U : 0U;
  std::vector<std::string_view> counted;
  for (const auto& [resource, amount] : filters_->requests()) {
    if (amount > 0 && detail::is_extended(resource) && filters_->backends().empty()) counted.push_back(resource);
  }
  return detail::concat("fits on ", fitting == 1 ? detail::printable(first) : detail::concat(fitting, " nodes"),
                        counted.empty() ? "" : ", by the count of ", detail::printable(detail::join(counted, " and ")),
                        fitting == 1 ? "" : "; its scheduler chooses which");
}

GPUALLOC_DECL std::string Report::message() const { return detail::concat(label_, ": ", answer()); }

/// Of the nodes with that prospect. Those that have none of its devices tell the least, so they count last.
GPUALLOC_DECL Note Report::commonest_lack(Prospect overall) const {
  using Access = detail::ExplanationAccess;
  std::map<std::tuple<bool, Misfit, std::string>, std::int64_t> nodes;
  for (std::size_t at = 0; at < size(); ++at) {
    const auto outcome = filters_->weigh(spec(at), Access::served(*this, at), Access::objections(*this, at));
    if (outcome.prospect != overall) continue;
    if (const detail::Objection* own = outcome.objection) {
      ++nodes[{own->cause == detail::Objection::Cause::hardware && own->free <= 0, own->reason,
               filters_->of(*own).lack(*own)}];
      continue;
    }
    const Ruling main = detail::main_miss(Access::misses(*this, at), spec(at));
    const bool has_none =
        main.reason == Misfit::unregistered || (main.reason == Misfit::too_few_devices && main.free == 0);
    const bool withdrawn = has_none && overall == Prospect::not_now;
    ++nodes[{has_none, *main.reason,
             std::string(withdrawn ? "devices whose plugin is up" : detail::traits_of(*main.reason).lack)}];
  }
  if (nodes.empty()) return {"no-node", "has no node to go to"};
  const auto& [tells_little, reason, lack] = std::ranges::min_element(nodes, {}, [](const auto& entry) {
                                               return std::pair(std::get<0>(entry.first), -entry.second);
                                             })->first;
  return {std::string(to_string(reason)), detail::concat(detail::in_words(overall), ", for lack of ", lack)};
}

GPUALLOC_DECL Note Report::cause() const {
  const auto noted = [&](std::string_view code) { return std::ranges::find(state_, code, &Note::code); };
  if (settled_) return {settled_->first == Prospect::fits ? "settled" : "denied", settled_->second};
  if (noted("gated") != state_.end()) return *noted("gated");
  const Prospect overall = prospect();
  if (overall == Prospect::cannot_tell) return unchecked().front();
  if (overall != Prospect::fits) return commonest_lack(overall);
  for (const std::string_view code : {"missed-webhook", "nominated", "node-lock"}) {
    if (noted(code) != state_.end()) return *noted(code);
  }
  return {"fits", "fits now, and waits for its scheduler"};
}

}  // namespace gpualloc
