#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/backends/hami/admit.hpp>
#include <gpualloc/cluster/detail/other_sharers.hpp>
#include <gpualloc/cluster/detail/pod_state.hpp>
#include <gpualloc/cluster/detail/questions.hpp>
#include <optional>
#include <string>
#include <utility>

// From the pod that is given to the pod that a scheduler would see.
namespace gpualloc::detail {

/// The API server's rules once the other objects of a manifest's file are created.
inline AdmissionRules with_companions(AdmissionRules rules, const Companions& companions, const std::string& ns) {
  for (const Json* object : companions) {
    const std::string kind = own_kind(*object);
    const std::string name = peek_meta(*object, "name");
    const std::string label = peek_label(kind, *object);
    const Cursor root(*object, {label});
    if (kind == "PriorityClass") rules.priority_classes.objects[{"", name}] = PriorityClass::read(root);
    if (kind == "RuntimeClass") rules.runtime_classes.objects[{"", name}] = RuntimeClass::read(root);
    if (kind == "LimitRange")
      rules.limit_ranges.objects[{root["metadata"]["namespace"].text(ns), name}] = LimitRange::read(root);
  }
  return rules;
}

inline bool adds_rules(const Json* object) {
  const std::string_view kind = text_in(*object, "kind");
  return kind == "PriorityClass" || kind == "RuntimeClass" || kind == "LimitRange";
}

/// No object says whether ExtendedResourceToleration is on. It puts its toleration last, after the default ones, so it
/// may be if every pod that uses the resource ends in such a toleration.
inline bool may_be_tolerated(const ClusterState& state, std::string_view resource) {
  const std::optional<ResourceId> id = state.pods.ids().find(resource);
  const auto is_named = [&](const kube::Taint& taint) { return taint.key == resource; };
  const auto is_tainted = [&](const NodeInfo* node) { return std::ranges::any_of(node->known().taints, is_named); };
  if (!id || std::ranges::none_of(state.pods.listed(), is_tainted)) return false;
  bool any = false;
  for (const NodeInfo* node : state.pods.listed()) {
    for (const Resident& resident : node->pods()) {
      if (!resident.pod->bound || resident.pod->use_of(*id) == 0) continue;
      if (resident.pod->last_toleration.empty()) return false;
      any = true;
    }
  }
  return any;
}

/// Takes a pod that is not stored through admission. The state and the subject must outlive it.
class Admitting {
 public:
  Admitting(const ClusterState& state, Subject& subject, const Companions& companions)
      : state_(&state), subject_(&subject), rules_(&state.rules) {
    if (subject.is_new && std::ranges::any_of(companions, adds_rules))
      rules_ = &own_rules_.emplace(with_companions(state.rules, companions, subject.pod.meta.ns));
  }

  void run() {
    Subject& subject = *subject_;
    if (subject.is_new) {
      deny(Defaulting(subject.object, subject.pod, *rules_, subject.doubts).run());
      subject.pod = kube::Pod::read(subject.object);
    }
    if (!subject.denial && subject.manifest && reaches_hami()) show_to_hami();
    if (subject.denial || !subject.is_new) return;
    deny(finish_admission(subject.pod, *rules_));
    for (const auto& [resource, amount] : total_requests(subject.pod)) {
      if (is_extended(resource) && may_be_tolerated(*state_, resource))
        subject.perhaps_tolerated.emplace_back(resource);
    }
    if (subject.denial || subject.is_copy) return;
    Changes without_it;
    state_->fleet.each_booking(subject.self(), [&](const Booking& booking) { without_it.take_out(booking); });
    if (QuotaRoom room = QuotaRoom::of(subject.pod, *state_, without_it); room.copies == 0)
      subject.denial = std::move(room.message);
  }

 private:
  void deny(MaybeDenial denial) {
    if (denial) subject_->denial = std::move(denial->message);
  }

  /// Without kube-scheduler's checks, HAMi's rules are all that is asked for.
  [[nodiscard]] bool reaches_hami() const {
    if (!subject_->scheduler_checks) return true;
    const auto ns = state_->namespaces.find(subject_->pod.meta.ns);
    return state_->hami.is_shown() && !opts_out_of_webhook(subject_->pod.meta.labels) &&
           (ns == state_->namespaces.end() || !opts_out_of_webhook(ns->second));
  }

  void show_to_hami() {
    Subject& subject = *subject_;
    try {
      std::ignore = asks_of(subject.pod, state_->vendors());
    } catch (const Error&) {  // A malformed request is bad input, unless it is one that the API server refuses.
      if (subject.is_new) deny(validate(subject.pod));
      if (subject.denial) return;
      throw;
    }
    Admission admission = admit_with(subject.object, {}, [&](kube::PodEdit& edit) {
      admit_pod(edit, state_->hami, state_->fleet, !subject.is_copy);
      return Result<>();
    });
    if (!admission.allowed) subject.denial = without_label(admission.message, subject.pod);
    const std::string named = subject.pod.scheduler;
    subject.pod = kube::Pod::read(subject.object = std::move(admission.pod));
    subject.claimed = subject.pod.scheduler != named;
  }

  const ClusterState* state_;
  Subject* subject_;
  const AdmissionRules* rules_;
  std::optional<AdmissionRules> own_rules_;
};

GPUALLOC_DECL Subject subject_of(const ClusterState& state, const Json& pod, const Question& question, bool is_copy,
                                 const Companions& companions) {
  Subject subject{
      .pod = kube::Pod::read(pod), .object = pod, .scheduler_checks = question.scheduler_checks, .is_copy = is_copy};
  const bool is_known =
      !subject.pod.meta.name.empty() && state.store->versions("Pod").find(subject.pod.owner()) != nullptr;
  subject.stored = is_stamped(subject.pod) || (is_known && !question.admit);
  subject.manifest = !subject.stored && question.admit;
  // A pod with a UID has been through the API server, unless it is offered as a manifest.
  subject.is_new = question.scheduler_checks && !subject.stored && (question.admit || subject.pod.meta.uid.empty());
  if (!subject.stored) Admitting(state, subject, companions).run();
  for (const auto& backend : state.backends) {
    if (!subject.denial) backend->admit(subject, companions);
  }
  subject.for_hami =
      subject.pod.scheduler == state.hami.config().scheduler_name && (!subject.claimed || state.hami.is_shown());

  for (const Json* object : companions) {
    if (text_in(*object, "kind") == "PersistentVolumeClaim")
      subject.claims_to_be_made.push_back(peek_meta(*object, "name"));
  }
  if (is_copy) {
    if (subject.stored) subject.pod.node_name.clear();
    subject.pod.meta.deleting = false;
    subject.is_new = question.scheduler_checks;
    drop_assigned_port(subject.pod);
  } else if (subject.stored) {
    if (auto note = unmanaged_resource(subject.pod, Scheduling::read(subject.root()), state.hami))
      subject.caveats.push_back(*std::move(note));
  }
  for (const auto& [key, quota] : state.quotas.in(subject.pod.meta.ns)) {
    if (subject.is_new && !quota)
      subject.doubts.push_back({"quota", concat("quota ", quote(key.second), " could not be read")});
  }
  return subject;
}

}  // namespace gpualloc::detail
