#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/dra/detail/judge.hpp>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

// Puts a ruling into words.
namespace gpualloc::dra::detail {

/// Counts the devices of a node by the first check that keeps them from one ask.
class Sieve {
 public:
  Sieve(const Asks& asks, const Ask& ask, const NodeView& node, const Overlay& overlay) : asks_(asks), ask_(ask) {
    for (const Reach& reach : node.reaches) {
      for (const std::size_t position : reach.devices) sift({reach, position, overlay.usage_of(*reach.pool)});
    }
  }

  RequestReasons reasons() && {
    const Alternative& alternative = *ask_.alternative;
    RequestReasons all{asks_.name_of(ask_), alternative.all ? std::max<std::int64_t>(selected_, 1) : alternative.count,
                       available_};
    std::vector<std::string> parts;
    for (auto& [key, pile] : piles_) {
      const auto [check, subject] = key;
      std::string message = concat(pile.devices, ' ', pile.words);
      if (!pile.holders.empty()) message += concat(" (held by ", some_of(pile.holders), ')');
      // Once a selector has kept some devices, the rest are of no interest.
      if (check > Check::selector || (selected_ == 0 && piles_.rbegin()->first.first == check))
        parts.push_back(message);
      all.rejections.push_back({std::string(names[static_cast<std::size_t>(check)]),
                                subject,
                                pile.devices,
                                {pile.holders.begin(), pile.holders.end()},
                                std::move(message)});
    }
    const std::string wanted = alternative.all ? concat("all the ", counted(selected_, "device"), " that it selects")
                                               : counted(alternative.count, "device");
    all.message = concat("request ", printable(all.request), " wants ", wanted, " and ");
    all.message += piles_.empty() && available_ == 0
                       ? "the node has none"
                       : concat(available_, available_ == 1 ? " is" : " are", " available");
    if (!parts.empty()) all.message += ": " + some_of(parts, "; ");
    return all;
  }

 private:
  enum class Check : std::uint8_t {
    device_class,
    selector,
    error,
    size,
    unsupported,
    in_use,
    capacity,
    counter,
    taint,
    constraint
  };
  static constexpr std::array<std::string_view, 10> names{"class",       "selector",  "selector-error", "size",
                                                          "unsupported", "in-use",    "capacity",       "counter",
                                                          "taint",       "constraint"};
  struct Pile {
    std::int64_t devices = 0;
    std::string words{};  // What follows their number.
    std::set<std::string> holders{};
    Amount most_left = 0;
  };

  template <class Texts>
  static std::string some_of(const Texts& texts, std::string_view separator = ", ") {
    constexpr std::size_t most = 4;
    if (texts.size() <= most) return join(texts, separator);
    const std::vector<std::string> first(texts.begin(), std::next(texts.begin(), most - 1));
    return concat(join(first, separator), " and ", texts.size() - first.size(), " more");
  }

  Pile& add(Check check, std::string subject, std::string words, const std::vector<std::string>& holders = {}) {
    Pile& pile = piles_[{check, std::move(subject)}];
    if (pile.devices++ == 0) pile.words = std::move(words);
    pile.holders.insert(holders.begin(), holders.end());
    return pile;
  }

  void sift(const DeviceInUse& use) {
    const Criteria& criteria = ask_.criteria();
    const Device& device = use.device();
    const Pool& pool = *use.reach.pool;
    if (const auto stop = ask_.selection->stop(use.reach, use.position)) return add_stop(*stop, use);
    if (const std::string* capacity = criteria.beyond(device)) {
      const Quantity* asked = amount_named(criteria.capacity, *capacity);
      add(Check::size, *capacity,
          concat("unable to give ", asked != nullptr ? to_string(*asked) : "a share", " of ", printable(*capacity)));
      return;
    }
    ++selected_;
    if (use.reach.unread) {
      add(Check::unsupported, pool.unread->unread, concat("not judged, because of ", pool.unread->unread));
      return;
    }
    switch (use.obstacle(asks_, ask_)) {
      case Obstacle::none: ++available_; break;
      case Obstacle::in_use: add(Check::in_use, {}, "in use", pool.holders_of_device(device.name)); break;
      case Obstacle::capacity: add_full(use); break;
      case Obstacle::counter: add_short_of_counters(use); break;
      case Obstacle::taint: {
        const Taint& taint = *criteria.untolerated(device);
        const std::string text = concat(taint.key, taint.value.empty() ? "" : "=", taint.value, ':', taint.effect);
        add(Check::taint, text, "with the taint " + printable(text));
        break;
      }
      case Obstacle::constraint: {
        const std::string& title = use.unmet_constraint(asks_, ask_)->title;
        add(Check::constraint, title, "without the attribute of " + printable(title));
      }
    }
  }

  void add_stop(const Selection::Stop& stop, const DeviceInUse& use) {
    const std::string& class_name = ask_.criteria().class_name;
    const std::string& text = stop.selector->on_one_line();
    if (stop.failure) {
      const std::string device = concat(use.reach.pool->driver, '/', use.reach.pool->name, '/', use.device().name);
      add(stop.failure->unsupported ? Check::unsupported : Check::error, text,
          concat("on which the selector ", quote(text), stop.of_class ? " of class " + printable(class_name) : "",
                 stop.failure->unsupported ? " cannot be judged" : " fails", " (", printable(device), ": ",
                 stop.failure->message, ')'));
    } else if (stop.of_class) {
      add(Check::device_class, class_name, "not of class " + printable(class_name));
    } else {
      add(Check::selector, text, "not selected by " + quote(text));
    }
  }

  void add_full(const DeviceInUse& use) {
    const std::size_t at = *use.short_capacity(ask_.criteria());
    const Capacity& capacity = use.device().capacities[at];
    Pile& pile = add(Check::capacity, capacity.key, {}, use.reach.pool->holders_of_device(use.device().name));
    pile.most_left = std::max(pile.most_left, use.capacity_left(at));
    pile.words =
        concat("with ", pile.devices > 1 ? "at most " : "", to_string(from_nanos(pile.most_left, capacity.value)),
               " of ", printable(capacity.key), " left, not ", to_string(*ask_.criteria().share_of(capacity)));
  }

  void add_short_of_counters(const DeviceInUse& use) {
    const Pool& pool = *use.reach.pool;
    std::vector<std::string> counters;
    std::vector<std::string> holders;
    std::string_view set;
    for (const Consumption& one : use.device().consumes) {
      const CounterName& name = pool.counters[use.counter_of(one)]->name;
      if (!use.lacks(one) || (!counters.empty() && name.set != set)) continue;
      set = name.set;
      counters.push_back(name.name);
      for (std::string& holder : pool.holders_of_counter(use.counter_of(one))) holders.push_back(std::move(holder));
    }
    const std::string subject = concat(join(counters, ", "), " of ", set);
    add(Check::counter, subject, concat("short of the counter", counters.size() > 1 ? "s " : " ", printable(subject)),
        holders);
  }

  const Asks& asks_;
  const Ask& ask_;
  std::int64_t selected_ = 0;
  std::int64_t available_ = 0;
  std::map<std::pair<Check, std::string>, Pile> piles_;
};

inline std::string describe_fault(const Pool& pool) {
  if (!pool.incomplete.empty()) return concat(pool.title(), " is incomplete: ", pool.incomplete);
  if (!pool.invalid.empty()) return concat(pool.title(), " is invalid: ", pool.invalid);
  return concat(pool.title(), " is invalid: it lists the device ", quote(pool.device(pool.namesakes[0].first).name),
                " twice");
}

/// Why requests that could each be served cannot all be.
inline std::string describe_conflict(Judge& judge, const Ruling& ruling, const NodeView& node, const Overlay& overlay) {
  const std::vector<const Constraint*>& constraints = judge.asks().constraints;
  if (ruling.cause == Cause::constraint) {
    std::set<std::string> titles;
    for (const Constraint* constraint : constraints) titles.insert(printable(constraint->title));
    for (const std::string& title : titles.size() > 1 ? titles : std::set<std::string>()) {
      std::vector<bool> ignored;
      ignored.reserve(constraints.size());
      for (const Constraint* constraint : constraints) ignored.push_back(printable(constraint->title) == title);
      if (judge.fits_without(std::move(ignored), node, overlay))
        return "the available devices do not meet the constraint " + title;
    }
    return concat("the available devices do not meet the constraint", titles.size() > 1 ? "s " : " ",
                  join(titles, ", "));
  }
  using Type = search::Resource::Type;
  const auto shortage = judge.shortage(node, overlay);
  if (!shortage || shortage->type == Type::distinct_value)
    return "no choice among the available devices serves all that is wanted";
  if (shortage->type != Type::capacity && shortage->type != Type::counter)
    return "the requests together want more devices than are available";
  return concat("the devices wanted need more of the ", shortage->type == Type::counter ? "counter " : "capacity ",
                printable(shortage->name), " than is left");
}

inline std::string describe_bar(const AskedClaim& claim) {
  if (!claim.obstacle.empty()) return claim.obstacle;
  const std::vector<Held>& results = claim.allocation->results;
  return concat("claim ", printable(claim.name), " already has ",
                results.empty() ? "devices" : printable(results[0].id()), ", and cannot be used from this node");
}

inline std::string first_failure(const Ask& ask, const NodeView& node) {
  for (const Reach& reach : node.reaches) {
    const DeviceSet failed = ask.selection->offer(reach).failed & reach.devices;
    if (failed.any()) return ask.selection->stop(reach, failed.front())->failure->message;
  }
  return {};
}

/// Requires a ruling of the judge's that is neither `allocated` nor `undecided`.
inline std::string describe_lack(const Asks& asks, const Ruling& ruling, const NodeView& node, const Overlay& overlay) {
  const Ask& ask = asks.all[ruling.ask];
  const std::string class_name = printable(ask.criteria().class_name);
  if (ruling.cause == Cause::missing_class) return concat("the DeviceClass ", class_name, ", which does not exist");
  const std::vector<Rejection> rejections = Sieve(asks, ask, node, overlay).reasons().rejections;
  const auto subject_of = [&](std::string_view before, std::string_view check) {
    const auto found = std::ranges::find(rejections, check, &Rejection::check);
    return found == rejections.end() ? std::string() : concat(before, printable(found->subject));
  };
  const std::string devices =
      concat("devices of class ", class_name, ask.criteria().selectors.empty() ? "" : " that it selects");
  switch (ruling.cause) {
    case Cause::no_device: return devices + subject_of(", with enough ", "size");
    case Cause::too_few: return concat("a node with enough ", devices);
    case Cause::taint: return devices + subject_of(", without the taint ", "taint");
    case Cause::in_use: return concat("free ", devices, subject_of(", without the taint ", "taint"));
    case Cause::capacity: return concat("the capacity", subject_of(" ", "capacity"), " left on shared ", devices);
    case Cause::counter: return concat("free counters for ", devices, subject_of(", such as ", "counter"));
    case Cause::constraint:
      return "free devices that meet " +
             (asks.constraints.size() == 1 ? printable(asks.constraints[0]->title) : "its constraints");
    case Cause::together: return "free devices for all its requests together";
    case Cause::too_many_devices: return concat("a claim within the limit of ", most_results, " devices");
    case Cause::selector:
      return concat("a selector that does not fail", subject_of(": ", "selector-error"), " (", first_failure(ask, node),
                    ')');
    default: return "pools of devices that are complete and valid";
  }
}

/// Requires the node that the judge last ruled on, and the reasons of every ask.
inline std::string describe(Judge& judge, const Ruling& ruling, const NodeView& node, const Overlay& overlay,
                            const std::vector<RequestReasons>& reasons) {
  if (ruling.cause == Cause::budget) return concat("the search gave up after ", judge.options().budget, " steps");
  const Asks& asks = judge.asks();
  const Ask& blamed = asks.all[ruling.ask];
  std::vector<std::string_view> of_request;
  bool could_be_served = false;
  for (std::size_t at = 0; at < reasons.size(); ++at) {
    if (asks.all[at].request != blamed.request) continue;
    of_request.emplace_back(reasons[at].message);
    could_be_served |= reasons[at].available >= reasons[at].wanted;
  }
  switch (ruling.cause) {
    case Cause::incomplete_pool: return describe_fault(*node.incomplete);
    case Cause::invalid_pool: return describe_fault(*node.invalid);
    case Cause::all_with_broken_pool:
      return concat("request ", printable(asks.name_of(blamed)), " wants all devices, and ",
                    describe_fault(node.incomplete != nullptr ? *node.incomplete : *node.invalid));
    case Cause::too_many_devices:
      return concat("claim ", printable(asks.claims[blamed.claim].name), " needs more than the limit of ", most_results,
                    " devices");
    case Cause::unsupported:
      return node.malformed != nullptr ? node.malformed->unread->unread : reasons[ruling.ask].message;
    case Cause::selector: return reasons[ruling.ask].message;
    default:
      return could_be_served ? describe_conflict(judge, ruling, node, overlay) : join(of_request, ". Otherwise, ");
  }
}

}  // namespace gpualloc::dra::detail
