#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/pending.hpp>
#include <gpualloc/cluster/detail/room/plans.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail::room {

/// Counts new nodes by first fit, the largest pods first. Each new node is the model node with only its fixtures on it.
class Sizer {
 public:
  Sizer(const ClusterState& state, Rank like)
      : state_(&state), like_(like), name_(state.fleet.nodes()[like]->name()), scenario_(state) {}

  Sizing run(std::string_view ns) {
    gather(ns);
    fill_present_nodes();
    for (Group& group : groups_) {
      if (!names_model(group.subject)) continue;
      for (const Owner& pod : std::exchange(group.pods, {}))
        unhelped_.add(pod,
                      {"node-name", concat("selects nodes by name, and a copy of ", printable(name_), " has another")});
    }
    while (fill_new_node()) ++sizing_.nodes;
    if (sizing_.nodes > 1) sizing_.unchecked = wide_rules_;
    for (const Group& group : groups_) give_up_on(group);
    sizing_.unhelped = unhelped_.list();
    const auto commonest = std::ranges::max_element(lacks_, {}, [](const auto& entry) { return entry.second; });
    if (commonest != lacks_.end()) sizing_.binds = commonest->first;
    std::size_t others = 0;
    for (const Staying& group : sizing_.unhelped) others += group.pods.size();
    std::string& words = sizing_.message;
    if (sizing_.nodes > 0) {
      words = concat(counted(sizing_.nodes, "more node"), " like ", printable(name_), " would take ",
                     counted(sizing_.fit_new, "waiting pod"), sizing_.binds.empty() ? "" : "; the first to run out is ",
                     sizing_.binds);
    } else {
      words = others > 0 ? concat("no node like ", printable(name_), " would help") : "no more nodes are needed";
    }
    if (sizing_.fit_now > 0)
      words += concat("; ", counted(sizing_.fit_now, "pod"), sizing_.fit_now == 1 ? " fits" : " fit", " already");
    if (others > 0) words += concat("; ", counted(others, "pod"), " would still wait");
    return sizing_;
  }

 private:
  struct Group {
    Subject subject;
    double size = 0;
    std::vector<Owner> pods{};  // Those that are not placed yet.
  };

  /// The largest part of the model node that the pod takes.
  double size_of(const Subject& subject) {
    const auto part = [](auto amount, std::int64_t whole) {
      return whole > 0 ? static_cast<double>(amount) / static_cast<double>(whole) : 0;
    };
    const Judgement judgement(scenario_, subject);
    const Filters& filters = *judgement.filters();
    const NodeState& devices = *scenario_.devices()[like_];
    Amounts shares;
    for (const Ask& ask : filters.hami().workload_on(like_).asks()) {
      if (devices.devices().empty()) break;
      const Share share = ask.policy.share(ask.request, devices.devices().front());
      const std::int64_t count = std::min<std::int64_t>(ask.request.count, most_devices);
      shares += {0, share.memory * count, share.cores * count};
    }
    double size = std::max(part(shares.memory, devices.total().memory), part(shares.cores, devices.total().cores));
    for (const auto& [resource, amount] : filters.requests())
      size = std::max(size, part(counted_units(resource, amount), filters.node(like_).allocatable(resource)));
    return size;
  }

  void gather(std::string_view ns) {
    std::map<std::string, std::size_t> alike;
    for (const auto& [owner, waiting] : state_->waiting) {
      interruption_point();
      if (!ns.empty() && owner.ns() != ns) continue;
      try {
        Subject subject = subject_of(*state_, waiting.object, {.scheduler_checks = true});
        if (!subject.root()["spec"]["schedulingGates"].json().empty()) {
          unhelped_.add(owner, {"gated", "has scheduling gates"});
          continue;
        }
        note_wide_rules(subject);
        const std::string likeness = likeness_of(subject, *state_);
        const std::size_t at =
            likeness.empty() ? groups_.size() : alike.try_emplace(likeness, groups_.size()).first->second;
        if (likeness.empty()) scenario_.remove(owner);
        if (at == groups_.size()) {
          const double size = size_of(subject);
          groups_.push_back({std::move(subject), size});
        }
        groups_[at].pods.push_back(owner);
      } catch (const Error& error) {
        unhelped_.add(owner,
                      {"unreadable", concat("cannot be read: ", printable(error.field()), ": ", error.problem())});
      }
    }
    sort_by(groups_, [](const Group& group) { return -group.size; });
  }

  /// A new node is judged without the pods of the other new ones, which only such a rule can tell.
  void note_wide_rules(const Subject& subject) {
    const Cursor spec = subject.root()["spec"];
    std::vector<Cursor> rules;
    for (const Cursor& term :
         spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].items())
      rules.push_back(term);
    for (const Cursor& rule : spec["topologySpreadConstraints"].items()) {
      if (rule["whenUnsatisfiable"].text() == "DoNotSchedule") rules.push_back(rule);
    }
    for (const Cursor& rule : rules) {
      const std::string key = rule["topologyKey"].text();
      if (key == "kubernetes.io/hostname") continue;
      add_new(wide_rules_, {{"topology", concat("some pods keep apart by ", printable(key),
                                                ", which is not judged between the new nodes")}});
    }
  }

  /// A copy of the model node has another name.
  [[nodiscard]] bool names_model(const Subject& subject) const {
    const Cursor spec = subject.root()["spec"];
    const std::string name = dump(Json(name_));
    const Cursor terms = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    return contains(dump(spec["nodeSelector"].json()), name) || contains(dump(terms.json()), name);
  }

  /// Returns how many of the group the node took.
  static std::int64_t fill(Judgement& judgement, Group& group, Rank rank) {
    std::int64_t count = 0;
    for (; !group.pods.empty() && judgement.judge(rank) && !judgement.barred(); ++count) {
      judgement.take(rank);
      group.pods.pop_back();
    }
    return count;
  }

  void fill_present_nodes() {
    for (Group& group : groups_) {
      interruption_point();
      Judgement judgement(scenario_, group.subject);
      for (Rank rank = 0; rank < scenario_.size() && !group.pods.empty(); ++rank)
        sizing_.fit_now += fill(judgement, group, rank);
    }
  }

  /// The pods that leave the model node are not gone, so their use of quotas stays.
  [[nodiscard]] Scenario with_new_node() const {
    Scenario scenario(*state_);
    for (const Resident& resident : state_->pods.listed()[like_]->pods()) {
      const Origin* origin = resident.pod->origin.get();
      if (origin == nullptr || !(origin->daemon || origin->mirror)) scenario.remove(*resident.owner);
    }
    scenario.charge_quotas(charged_ ? *charged_ : scenario_.changes());
    return scenario;
  }

  /// False if it takes no pod.
  bool fill_new_node() {
    Scenario scenario = with_new_node();
    const std::int64_t before = sizing_.fit_new;
    std::string lack;
    for (Group& group : groups_) {
      if (group.pods.empty()) continue;
      interruption_point();
      Judgement judgement(scenario, group.subject);
      const std::int64_t taken = fill(judgement, group, like_);
      sizing_.fit_new += taken;
      if (lack.empty() && !group.pods.empty() && sizing_.fit_new > before) lack = lack_of(judgement);
    }
    charged_ = scenario.changes();
    if (!lack.empty()) ++lacks_[lack];
    return sizing_.fit_new > before;
  }

  /// What the pod that has just been judged lacks because others have it; empty if it is anything else.
  [[nodiscard]] std::string lack_of(const Judgement& judgement) const {
    const Filters& filters = *judgement.filters();
    const NodeSpec& spec = scenario_.devices()[like_]->spec();
    const std::span<const Miss> misses = filters.hami().scratch(like_).misses;
    const bool served = std::ranges::any_of(judgement.objections(), &Objection::bars);
    const Filters::Outcome outcome = filters.weigh(spec, served, judgement.objections());
    if (outcome.prospect != Prospect::not_now) return {};
    return outcome.objection != nullptr ? filters.of(*outcome.objection).lack(*outcome.objection)
                                        : std::string(traits_of(*main_miss(misses, spec).reason).lack);
  }

  void give_up_on(const Group& group) {
    if (group.pods.empty()) return;
    const Report report = report_on(with_new_node(), group.subject, std::span(&name_, 1), false);
    if (report.prospect() == Prospect::cannot_tell) add_new(sizing_.unchecked, report.unchecked());
    for (const Owner& pod : group.pods) unhelped_.add(pod, report.cause());
  }

  const ClusterState* state_;
  Rank like_;
  std::string name_;
  Scenario scenario_;               // With the pods that fit the present nodes.
  std::optional<Changes> charged_;  // To the quotas, by those and the pods of the new nodes so far.
  std::vector<Group> groups_;
  std::map<std::string, std::int64_t> lacks_;  // How many nodes each has filled.
  std::vector<Note> wide_rules_;
  Stayers unhelped_;
  Sizing sizing_;
};

}  // namespace gpualloc::detail::room
