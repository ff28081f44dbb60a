#pragma once

#include <algorithm>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <gpualloc/dra/detail/judge.hpp>
#include <span>
#include <string>
#include <vector>

// Writes chosen devices as a claim's `status.allocation`.
namespace gpualloc::dra::detail {

inline Held held_by(const Choice& choice) {
  const Device& device = choice.device();
  const Alternative& alternative = *choice.ask->alternative;
  Held held{alternative.name, choice.reach->pool->driver, choice.reach->pool->name,
            device.name,      alternative.admin,          device.shareable};
  for (const Capacity& capacity : device.capacities) {
    if (held.shared) held.consumed.emplace_back(capacity.key, *alternative.criteria.share_of(capacity));
  }
  return held;
}

/// A UUID that depends only on who shares what, so that the same question has the same answer.
inline std::string share_id(const AskedClaim& claim, const Held& held) {
  const boost::uuids::name_generator_sha1 generate(boost::uuids::ns::url());
  return boost::uuids::to_string(generate(concat(claim.identity, ' ', held.request, ' ', held.id())));
}

inline Json result_json(const AskedClaim& claim, const Choice& choice) {
  const Held held = held_by(choice);
  const Device& device = choice.device();
  Json result;
  result["request"] = held.request;
  result["driver"] = held.driver;
  result["pool"] = held.pool;
  result["device"] = held.device;
  if (held.admin) result["adminAccess"] = true;
  if (!choice.ask->alternative->tolerations.empty()) result["tolerations"] = choice.ask->alternative->tolerations;
  if (!device.binding_conditions.empty()) result["bindingConditions"] = device.binding_conditions;
  if (!device.binding_failure_conditions.empty())
    result["bindingFailureConditions"] = device.binding_failure_conditions;
  if (held.shared) result["shareID"] = share_id(claim, held);
  for (const auto& [name, amount] : held.consumed) result["consumedCapacity"][name] = to_string(amount);
  return result;
}

inline bool is_same_requirement(const Json& a, const Json& b) {
  const Cursor one(a, {});
  const Cursor other(b, {});
  const Json& values = one["values"].json();
  const Json& other_values = other["values"].json();
  return one["key"].text() == other["key"].text() && one["operator"].text() == other["operator"].text() &&
         std::is_permutation(values.begin(), values.end(), other_values.begin(), other_values.end());
}

/// The one term of the node selector; null if every node can use the devices.
inline Json node_term(std::span<const Choice> choices, const NodeView& node) {
  Json term;
  for (const Choice& choice : choices) {
    const NodeSelection& nodes = choice.reach->current().slice->nodes_of(choice.position);
    if (!nodes.node.empty() || choice.device().binds_to_node) {
      Json only_this;
      Json& requirement = only_this["matchFields"].emplace_back();
      requirement["key"] = "metadata.name";
      requirement["operator"] = "In";
      requirement["values"].push_back(node.name);
      return only_this;
    }
    if (!nodes.term) continue;
    for (const auto& [field, requirements] : Cursor(nodes.term->written, {}).members()) {
      for (const Json& requirement : requirements.json()) {
        Json& known = term[std::string(field)];
        const auto same = [&](const Json& one) { return is_same_requirement(one, requirement); };
        if (std::none_of(known.begin(), known.end(), same)) known.push_back(requirement);
      }
    }
  }
  return term;
}

inline Json config_json(const ClaimSpec& spec, std::span<const Choice> choices) {
  std::vector<const Ask*> served;
  for (const Choice& choice : choices) {
    if (served.empty() || served.back() != choice.ask) served.push_back(choice.ask);
  }
  Json entries;
  const auto add = [&](std::string_view source, const std::vector<std::string>& requests, const Json& opaque) {
    const auto covered =
        std::ranges::count_if(served, [&](const Ask* ask) { return ask->alternative->is_among(requests); });
    if (covered == 0 && !requests.empty()) return;
    Json& entry = entries.emplace_back();
    entry["source"] = source;
    if (covered < std::ssize(served)) entry["requests"] = requests;
    entry["opaque"] = opaque;
  };
  for (const Ask* ask : served) {
    std::vector<std::string> users;
    for (const Ask* other : served) {
      if (other->criteria().class_name == ask->criteria().class_name) users.push_back(other->alternative->name);
    }
    if (users.front() != ask->alternative->name) continue;
    for (const Json& opaque : ask->selection->device_class().config) add("FromClass", users, opaque);
  }
  for (const ClaimConfig& config : spec.config) add("FromClaim", config.requests, config.opaque);
  return entries;
}

/// One for each claim.
inline std::vector<Json> allocations_json(const Asks& asks, std::span<const Choice> choices, const NodeView& node) {
  std::vector<Json> allocations;
  for (std::size_t claim = 0; claim < asks.claims.size(); ++claim) {
    std::size_t count = 0;
    while (count < choices.size() && choices[count].ask->claim == claim) ++count;
    const std::span<const Choice> own = choices.first(count);
    choices = choices.subspan(count);
    Json& allocation = allocations.emplace_back();
    Json& devices = allocation["devices"] = Json::object();
    for (const Choice& choice : own) devices["results"].push_back(result_json(asks.claims[claim], choice));
    if (Json config = config_json(*asks.claims[claim].spec, own); !config.is_null())
      devices["config"] = std::move(config);
    if (Json term = node_term(own, node); !term.is_null()) {
      allocation["nodeSelector"]["nodeSelectorTerms"].push_back(std::move(term));
    }
  }
  return allocations;
}

}  // namespace gpualloc::dra::detail
