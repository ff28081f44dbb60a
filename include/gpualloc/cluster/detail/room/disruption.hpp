#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/cluster/detail/other_sharers.hpp>
#include <gpualloc/cluster/detail/questions.hpp>
#include <gpualloc/cluster/room.hpp>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

// Who may be disturbed, and the pod that takes a disturbed one's place.
namespace gpualloc::detail::room {

/// Why a pod is never moved. Up to `mirror`, it is not evicted either.
enum class Pin : std::uint8_t {
  reserved,
  terminating,
  unreadable,
  grouped,
  several_budgets,
  mirror,
  daemon,
  unowned,
  annotated,
  local_data,
  system,
  budget,
  none,
};

inline Note note_of(Pin pin) {
  constexpr auto table = std::to_array<std::array<const char*, 2>>({
      {"reserved", "is reserved there, and not bound yet"},
      {"terminating", "is terminating"},
      {"unreadable", "has a record that cannot be read or trusted"},
      {"pod-group", "is a member of a pod group"},
      {"several-budgets", "is under several PodDisruptionBudgets, so the API server will not evict it"},
      {"mirror", "is a mirror pod"},
      {"daemon", "belongs to a DaemonSet"},
      {"no-controller", "has no controller that would make it again"},
      {"annotated", "is annotated not to be disrupted"},
      {"local-data", "has an emptyDir or a hostPath, whose data would stay behind"},
      {"system", "is in kube-system, and has no PodDisruptionBudget"},
      {"budget", "has a PodDisruptionBudget that allows no disruption now"},
  });
  const auto& [code, words] = table.at(static_cast<std::size_t>(pin));
  return {code, words};
}

/// What is left of one PodDisruptionBudget while a plan is made.
struct Allowance {
  std::int64_t left = 0;
};

struct Standing {
  Pin pin = Pin::none;
  Allowance* budget = nullptr;

  [[nodiscard]] bool evictable() const noexcept { return pin > Pin::mirror; }
  /// A node that has only such pods is empty.
  [[nodiscard]] bool is_fixture() const noexcept { return pin == Pin::mirror || pin == Pin::daemon; }
};

class Disruption {
 public:
  Disruption(const ClusterState& state, const Movable& movable) : state_(&state), movable_(movable) {}

  Standing standing_of(const PodInfo& pod) {
    if (!pod.bound) return {Pin::reserved};
    if (pod.origin && pod.origin->mirror) return {Pin::mirror};
    if (pod.terminating) return {Pin::terminating};
    const auto is_unreadable = [](const Uncounted& one) {
      return one.kind == Uncounted::Kind::unreadable || one.kind == Uncounted::Kind::unreadable_record;
    };
    if (!pod.origin || !pod.elsewhere.empty() || std::ranges::any_of(pod.uncounted, is_unreadable))
      return {Pin::unreadable};
    const Origin& origin = *pod.origin;
    const Standing covered = state_->budgets.objects.empty() ? Standing() : budget_of(pod);
    Allowance* budget = covered.budget;
    if (origin.daemon) return {Pin::daemon, budget};
    if (origin.grouped) return {Pin::grouped};
    if (covered.pin == Pin::several_budgets) return covered;
    if (origin.recipe.empty()) return {Pin::unowned, budget};
    if (origin.refuses) return {Pin::annotated, budget};
    if (origin.local_data && !origin.consents && !movable_.local_data) return {Pin::local_data, budget};
    if (budget == nullptr && pod.ns == "kube-system" && !origin.consents && !movable_.system_pods) return {Pin::system};
    return covered;
  }

 private:
  /// One that cannot be read may cover any pod of its namespace, and allow nothing.
  Standing budget_of(const PodInfo& pod) {
    const auto [known, added] = covered_.try_emplace(&pod);
    if (!added) return known->second;
    for (const auto& entry : state_->budgets.in(pod.ns)) {
      const std::optional<DisruptionBudget>& budget = entry.second;
      if (budget && !(budget->pods && budget->pods->matches(pod.labels))) continue;
      if (known->second.budget != nullptr) return known->second = {Pin::several_budgets};
      const std::int64_t allowed = budget ? budget->allowed : 0;
      known->second = {allowed > 0 ? Pin::none : Pin::budget,
                       &allowances_.try_emplace(&budget, Allowance{allowed}).first->second};
    }
    return known->second;
  }

  const ClusterState* state_;
  Movable movable_;
  std::unordered_map<const PodInfo*, Standing> covered_;
  std::unordered_map<const void*, Allowance> allowances_;
};

/// The pod that the controller of a bound one would make in its place. @throws Error if it is malformed.
inline Subject replacement_of(const ClusterState& state, const Owner& owner, const PodInfo& pod) {
  Json recipe = parse_json(pod.origin->recipe);
  Json object;
  Json& metadata = object["metadata"];
  metadata["namespace"] = pod.ns;
  metadata["name"] = concat(owner.name().substr(0, 230), "-replacement");
  metadata["uid"] = "replacement";
  metadata["creationTimestamp"] = "1970-01-01T00:00:00Z";
  metadata["annotations"] = std::move(recipe["annotations"]);
  for (const auto& [key, value] : pod.labels) metadata["labels"][key] = value;
  object["spec"] = std::move(recipe["spec"]);
  object["spec"]["volumes"] = std::move(recipe["volumes"]);
  Subject subject = subject_of(state, object, {.scheduler_checks = true});
  drop_assigned_port(subject.pod);
  if (subject.denial || state.quotas.in(pod.ns).begin() == state.quotas.in(pod.ns).end()) return subject;
  Changes evicted;
  PodInfo charged = pod;
  charged.quota_charge = quota_charge_of(subject.pod);
  evicted.add(std::make_shared<const PodInfo>(std::move(charged)), {}, -1);
  if (QuotaRoom room = QuotaRoom::of(subject.pod, state, evicted); room.copies == 0) subject.denial = room.message;
  return subject;
}

/// Pods by the reason why they stay.
class Stayers {
 public:
  void add(const Owner& pod, const Note& cause) { by_cause_[concat(cause.code, ' ', cause.message)].push_back(pod); }

  [[nodiscard]] std::vector<Staying> list() {
    std::vector<Staying> all;
    for (auto& [cause, pods] : by_cause_) {
      std::sort(pods.begin(), pods.end());
      all.push_back({{cause.substr(0, cause.find(' ')), cause.substr(cause.find(' ') + 1)}, pods});
    }
    return all;
  }

 private:
  std::map<std::string, std::vector<Owner>> by_cause_;
};

}  // namespace gpualloc::detail::room
