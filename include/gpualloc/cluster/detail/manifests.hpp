#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/misplaced.hpp>
#include <gpualloc/cluster/detail/questions.hpp>
#include <gpualloc/cluster/detail/templates.hpp>
#include <gpualloc/cluster/manifest_report.hpp>
#include <gpualloc/core/detail/interruption.hpp>
#include <numeric>
#include <set>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// The pod templates of some manifests, and the questions about them. All its arguments must outlive it.
class Manifests {
 public:
  static constexpr std::size_t most_templates = 1000;

  /// `given` is one object or an array of them. @throws Error if one is malformed, or none is a pod or a workload.
  Manifests(const ClusterState& state, const Json& given, const Question& question)
      : state_(&state), question_(&question) {
    if (!given.is_array()) objects_.push_back(&given);
    for (std::size_t at = 0; given.is_array() && at < given.size(); ++at) objects_.push_back(&given[at]);
    std::set<std::string> kinds;
    for (const Json* object : objects_) {
      if (given.is_array() && stated_type(*object).is("", "Node"))
        throw Error({"manifests"}, "expected one Pod or some workloads, and not a cluster's Nodes");
      kinds.insert(concat('\'', printable(own_kind(*object)), '\''));
      read(*object);
    }
    if (!templates_.empty()) return;
    throw Error({"manifests"}, concat("expected one Pod or some workloads with pod templates; it has the kinds [",
                                      printable(join(kinds, ", ")), ']'));
  }

  /// That of the template that fares worst.
  [[nodiscard]] Report worst_report() const {
    Report worst = report(templates_.front());
    for (std::size_t at = 1; at < templates_.size(); ++at) {
      if (Report other = report(templates_[at]); is_worse(other.prospect(), worst.prospect())) worst = std::move(other);
    }
    return worst;
  }

  [[nodiscard]] Subject worst_subject() const {
    const PodTemplate* worst = &templates_.front();
    Prospect least = Prospect::fits;
    for (std::size_t at = 0; templates_.size() > 1 && at < templates_.size(); ++at) {
      const Prospect own = report(templates_[at]).prospect();
      if (!is_worse(own, least)) continue;
      least = own;
      worst = &templates_[at];
    }
    return subject(*worst, false);
  }

  /// The worst first.
  [[nodiscard]] std::vector<Capacity> capacities() const {
    std::vector<Capacity> all;
    for (const PodTemplate& one : templates_) {
      Capacity own = capacity(one);
      const auto after = std::ranges::find_if(all, [&](const Capacity& other) {
        return own.prospect == other.prospect ? own.count < other.count : is_worse(own.prospect, other.prospect);
      });
      all.insert(after, std::move(own));
    }
    return all;
  }

  [[nodiscard]] ManifestReport full_report() const {
    ManifestReport all{.prospect = unknown_.empty() ? Prospect::fits : Prospect::cannot_tell, .unchecked = unknown_};
    std::vector<std::size_t> fitting;
    for (const PodTemplate& one : templates_) {
      TemplateReport& own = all.templates.emplace_back(TemplateReport{report(one), one.replicas});
      const Prospect prospect = own.report.prospect();
      if (is_worse(prospect, all.prospect)) all.prospect = prospect;
      if (one.per_node) own.replicas = nodes_that_select(own.report);
      if (prospect != Prospect::fits) continue;
      if (own.report.size() == 0) {  // It is bound already.
        own.together = own.replicas;
        continue;
      }
      fitting.push_back(all.templates.size() - 1);
      if (own.replicas > 1) own.room = capacity(one).count;
    }
    place_together(fitting, all);
    all.message = summary(all);
    return all;
  }

 private:
  void read(const Json& object) {
    std::vector<PodTemplate> own =
        templates_of(object, [this](auto kind, auto ns, auto name) { return find(kind, ns, name); });
    if (own.empty() && holds_pod_spec(object)) {
      unknown_.push_back({"template", concat(printable(peek_label(own_kind(object), object, "default")),
                                             " holds a pod's spec, and is of a kind whose pods are not known")});
    }
    for (PodTemplate& one : own) templates_.push_back(std::move(one));
    if (templates_.size() > most_templates)
      throw Error({"manifests"}, concat("have more than the limit of ", most_templates, " pod templates"));
  }

  [[nodiscard]] const Json* find(std::string_view kind, std::string_view ns, std::string_view name) const {
    for (const Json* object : objects_) {
      const std::string own_ns = peek_meta(*object, "namespace");
      const bool here = ns.empty() || own_ns.empty() || own_ns == ns;
      if (here && own_kind(*object) == kind && peek_meta(*object, "name") == name) return object;
    }
    const auto known = state_->blueprints.find(kind);
    return known == state_->blueprints.end() ? nullptr : known->second.find(ns, name);
  }

  [[nodiscard]] Subject subject(const PodTemplate& one, bool is_copy) const {
    interruption_point();
    Question question{.admit = question_->admit || one.templated, .scheduler_checks = question_->scheduler_checks};
    Subject made = subject_of(*state_, one.pod, question, is_copy, objects_);
    for (const Note& doubt : one.doubts) {
      if (question.scheduler_checks || doubt.code != "volume") made.doubts.push_back(doubt);
    }
    made.notes.insert(made.notes.end(), one.notes.begin(), one.notes.end());
    note_misplaced(made, state_->vendors());
    if (one.workload != nullptr) note_misplaced(made, *one.workload, state_->vendors());
    return made;
  }

  [[nodiscard]] Report report(const PodTemplate& one) const {
    return report_on(scenario_for(*state_, *question_), subject(one, false), question_->nodes, true);
  }

  [[nodiscard]] Capacity capacity(const PodTemplate& one) const {
    Scenario scenario = scenario_for(*state_, *question_);
    FillLimits limits;
    if (one.per_node) limits.on_a_node = 1;
    return fill_with(scenario, subject(one, true), question_->nodes, limits);
  }

  /// A DaemonSet makes a pod for each node whose labels it selects and whose taints it tolerates.
  static std::int64_t nodes_that_select(const Report& report) {
    std::int64_t count = 0;
    for (std::size_t at = 0; at < report.size(); ++at) {
      const auto keeps_off = [](const Objection& one) {
        return one.reason == Misfit::node_selector || one.reason == Misfit::taint;
      };
      count += std::ranges::none_of(ExplanationAccess::objections(report, at), keeps_off) ? 1 : 0;
    }
    return count;
  }

  /// The templates of which the fewest fit alone go first, since the others have more places to go.
  void place_together(std::vector<std::size_t> fitting, ManifestReport& all) const {
    if (fitting.size() == 1) {
      TemplateReport& only = all.templates[fitting.front()];
      only.together = std::min(only.replicas, only.room.value_or(1));
      return;
    }
    std::vector<std::pair<std::int64_t, std::size_t>> order;
    order.reserve(fitting.size());
    for (const std::size_t at : fitting) {
      const std::optional<std::int64_t>& room = all.templates[at].room;
      order.emplace_back(templates_[at].per_node ? -1 : room ? *room : capacity(templates_[at]).count, at);
    }
    std::sort(order.begin(), order.end());
    Scenario scenario = scenario_for(*state_, *question_);
    for (const auto& [room, at] : order) {
      FillLimits limits{.in_all = all.templates[at].replicas, .counts_doubtful = false};
      if (templates_[at].per_node) limits.on_a_node = 1;
      all.templates[at].together = fill_with(scenario, subject(templates_[at], true), question_->nodes, limits).count;
    }
  }

  static std::string summary(const ManifestReport& all) {
    std::int64_t wanted = 0;
    std::int64_t together = 0;
    for (const TemplateReport& one : all.templates) {
      wanted = std::min(wanted + one.replicas, INT64_MAX / 2);
      together += one.together;
    }
    const TemplateReport& first = all.templates.front();
    if (all.templates.size() == 1)
      return first.room ? concat("It wants ", wanted, " replicas, and there is room for ", *first.room, '.') : "";
    if (together == wanted) return concat("All ", wanted, " pods fit together.");
    return concat(together, " of the ", counted(wanted, "pod"), " are sure to fit together, placed one by one.");
  }

  const ClusterState* state_;
  const Question* question_;
  Companions objects_;
  std::vector<PodTemplate> templates_;
  std::vector<Note> unknown_;
};

}  // namespace gpualloc::detail
