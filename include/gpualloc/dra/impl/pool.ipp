#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/pool.hpp>
#include <map>
#include <set>

namespace gpualloc::dra::detail {

inline std::shared_ptr<const Layout> with_taints(const Slice& slice, const TaintRules& rules) {
  const std::shared_ptr<const Layout>& plain = slice.devices.layout;
  std::shared_ptr<Layout> tainted;
  for (const auto& [name, rule] : rules) {
    if (!rule.taint || (rule.driver && *rule.driver != plain->driver) || (rule.pool && *rule.pool != slice.pool))
      continue;
    for (std::size_t at = 0; at < plain->devices.size(); ++at) {
      if (rule.device && *rule.device != plain->devices[at].name) continue;
      if (!tainted) tainted = std::make_shared<Layout>(*plain);
      tainted->devices[at].taints.push_back(*rule.taint);
    }
  }
  return tainted ? tainted : plain;
}

inline void arrange_counters(Pool& pool) {
  std::set<std::string_view> sets;
  for (const Pool::Current& one : pool.current) {
    if (!one.slice->counter_sets) continue;
    for (const std::string& set : one.slice->counter_sets->names) {
      if (!sets.insert(set).second) pool.invalid = concat("the counter set ", quote(set), " is listed twice");
    }
    for (const Counter& counter : one.slice->counter_sets->counters) pool.counters.push_back(&counter);
  }
  const auto name_of = [](const Counter* counter) -> const CounterName& { return counter->name; };
  std::ranges::sort(pool.counters, {}, name_of);
  for (Pool::Current& one : pool.current) {
    for (const CounterName& name : one.layout->counters) {
      const auto at = std::ranges::lower_bound(pool.counters, name, {}, name_of);
      if (at == pool.counters.end() || (*at)->name != name) {
        pool.invalid =
            concat("a device consumes ", quote(name.name), " of ", quote(name.set), ", which no slice lists");
      }
      one.counters.push_back(static_cast<std::uint32_t>(at - pool.counters.begin()));
    }
  }
}

inline void arrange_names(Pool& pool) {
  for (std::uint32_t slice = 0; slice < pool.current.size(); ++slice) {
    const std::size_t count = pool.current[slice].layout->devices.size();
    for (std::uint32_t device = 0; device < count; ++device) pool.by_name.push_back({slice, device});
  }
  std::ranges::sort(pool.by_name, {}, [&](Place place) -> const std::string& { return pool.device(place).name; });
  for (std::size_t at = 1; at < pool.by_name.size(); ++at) {
    const Place before = pool.by_name[at - 1];
    const Place place = pool.by_name[at];
    if (pool.device(before).name == pool.device(place).name) pool.namesakes.emplace_back(before, place);
  }
}

GPUALLOC_DECL void Pool::arrange(const TaintRules& rules) {
  current.clear();
  counters.clear();
  by_name.clear();
  incomplete.clear();
  invalid.clear();
  namesakes.clear();
  unread = nullptr;
  std::int64_t newest = INT64_MIN;
  for (const auto& [key, slice] : slices) newest = std::max(newest, slice->generation);
  for (const auto& [key, slice] : slices) {
    if (slice->generation != newest) continue;
    current.push_back({slice, with_taints(*slice, rules)});
    if (!slice->unread.empty() && (unread == nullptr || slice->malformed)) unread = slice.get();
  }
  for (const Current& one : current) {
    if (one.slice->slice_count == std::ssize(current)) continue;
    incomplete =
        concat("generation ", newest, " has ", counted(current.size(), "slice"), ", not ", one.slice->slice_count);
  }
  arrange_counters(*this);
  arrange_names(*this);
}

GPUALLOC_DECL Usage Pool::idle() const {
  Usage none;
  none.slices.resize(current.size());
  none.counters_left.reserve(counters.size());
  for (const Counter* counter : counters) none.counters_left.push_back(nanos_of(counter->value));
  return none;
}

GPUALLOC_DECL void Pool::count() {
  usage = idle();
  for (const Hold& hold : holds) charge(*hold.result, usage);
}

GPUALLOC_DECL std::span<const Place> Pool::find(std::string_view device_name) const {
  const auto name_of = [&](Place place) -> std::string_view { return device(place).name; };
  const auto found = std::ranges::equal_range(by_name, device_name, {}, name_of);
  return {found.begin(), found.end()};
}

GPUALLOC_DECL void Pool::charge(const Held& result, Usage& charged) const {
  if (result.admin) return;
  for (const Place place : find(result.device)) {
    const Device& taken = device(place);
    Usage::OfSlice& slice = charged.slices[place.slice];
    if (invalid.empty() && !(slice.whole | slice.shared).has(place.device)) {
      for (const Consumption& use : taken.consumes) {
        charged.counters_left[current[place.slice].counters[use.counter]] -= use.amount;
      }
    }
    const bool shared = result.shared && taken.shareable;
    (shared ? slice.shared : slice.whole).add(place.device);
    for (std::size_t at = 0; shared && at < taken.capacities.size(); ++at) {
      const Quantity* amount = amount_named(result.consumed, taken.capacities[at].key);
      if (amount != nullptr) charged.drawn[{place, at}] += nanos_of(*amount);
    }
  }
}

GPUALLOC_DECL std::vector<std::string> Pool::holders_of_device(std::string_view device_name) const {
  std::set<std::string> claims;
  for (const Hold& hold : holds) {
    if (hold.result->device == device_name) claims.insert(to_string(*hold.claim));
  }
  return {claims.begin(), claims.end()};
}

GPUALLOC_DECL std::vector<std::string> Pool::holders_of_counter(std::size_t counter) const {
  std::set<std::string> claims;
  for (const Hold& hold : holds) {
    for (const Place place : find(hold.result->device)) {
      for (const Consumption& use : device(place).consumes) {
        if (use.amount > 0 && current[place.slice].counters[use.counter] == counter)
          claims.insert(to_string(*hold.claim));
      }
    }
  }
  return {claims.begin(), claims.end()};
}

inline std::vector<std::string> claim_labels(std::vector<std::string> claims) {
  for (std::string& claim : claims) claim.insert(0, "resourceclaim ");
  return claims;
}

inline void add_hold_findings(const Pool& pool, std::vector<Finding>& findings) {
  std::map<std::string_view, std::vector<const Held*>> by_device;
  for (const Hold& hold : pool.holds) by_device[hold.result->device].push_back(hold.result);
  for (const auto& [name, results] : by_device) {
    const bool twice = results.size() > 1 && !std::ranges::all_of(results, &Held::shared);
    const bool unlisted =
        !pool.current.empty() && pool.incomplete.empty() && pool.unread == nullptr && pool.find(name).empty();
    if (!twice && !unlisted) continue;
    std::vector<std::string> others = claim_labels(pool.holders_of_device(name));
    const std::string first = std::move(others.front());
    others.erase(others.begin());
    const Field field{first, "status.allocation"};
    const std::string device = "device " + printable(results[0]->id());
    if (unlisted) findings.push_back(finding("unknown-device", field, device + " is in no slice of its pool", others));
    if (!twice) continue;
    const std::string problem = others.empty() ? " is held twice" : " is also held by " + printable(join(others, ", "));
    findings.push_back(finding("duplicate", field, device + problem, others));
  }
}

inline void add_overdrafts(const Pool& pool, std::vector<Finding>& findings) {
  const auto add = [&](const std::string& what, const Quantity& total, Amount left, std::vector<std::string> claims) {
    const std::string problem = concat(printable(what), " is overdrawn: ", printable(join(claims, ", ")), " take ",
                                       to_string(from_nanos(nanos_of(total) - left, total)), " of ", to_string(total));
    findings.push_back(finding("overcommitted", {pool.title()}, problem, claim_labels(std::move(claims))));
  };
  for (std::size_t at = 0; at < pool.counters.size(); ++at) {
    const Counter& counter = *pool.counters[at];
    if (const Amount left = pool.usage.counters_left[at]; left < 0) {
      add(concat("counter ", counter.name.name, " of ", counter.name.set), counter.value, left,
          pool.holders_of_counter(at));
    }
  }
  for (const auto& [key, drawn] : pool.usage.drawn) {
    const Device& device = pool.device(key.first);
    const Capacity& capacity = device.capacities[key.second];
    if (const Amount left = nanos_of(capacity.value) - drawn; left < 0) {
      add(concat("capacity ", capacity.key, " of ", device.name), capacity.value, left,
          pool.holders_of_device(device.name));
    }
  }
}

GPUALLOC_DECL void Pool::add_findings(std::vector<Finding>& findings) const {
  add_hold_findings(*this, findings);
  if (unread != nullptr && unread->malformed) return;
  add_overdrafts(*this, findings);
  if (!incomplete.empty()) {
    findings.push_back(finding("incomplete-pool", {title()}, incomplete + ", so it gives no devices"));
  } else if (!invalid.empty()) {
    findings.push_back(finding("invalid-pool", {title()}, invalid + ", so it gives no devices"));
  } else if (!namesakes.empty()) {
    const std::string problem = concat("the device ", quote(device(namesakes[0].first).name), " is listed twice");
    findings.push_back(finding("invalid-pool", {title()}, problem + ", so a node that sees both gets no devices"));
  }
}

}  // namespace gpualloc::dra::detail
