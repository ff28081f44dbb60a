#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/tensor_fusion/detail/duration.hpp>
#include <gpualloc/tensor_fusion/detail/rollout_members.hpp>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

/// The part of a pool's pass that brings its hypervisors, workers and clients to the pool's version, in batches.
/// All its state is on the pool. The writes come in an order that is safe to cut off anywhere: the annotations that
/// begin a rollout or a wait, the status, and then the members and the annotations that end a rollout.
class TfRollouts {
 public:
  explicit TfRollouts(TfPass& pass)
      : pass_(&pass), policy_(pass.self["spec"]["nodeManagerConfig"]["nodePoolRollingUpdatePolicy"]) {}

  /// Decides the next step of each component, and adds its progress to the pool's `status`.
  void before_status(Json& status) {
    const TfObject& pool = pass_->self;
    const tensor_fusion::Keys& keys = pass_->keys;
    const Cursor config = pool["spec"]["componentConfig"].required();
    const TextMap revisions = tf_update_revisions(*pass_);
    if (revisions != tf_revisions(pool, keys)) notes_[keys.provider_config_revisions] = tf_revisions_text(revisions);
    const TfHypervisors hypervisors(*pass_, pool, revisions);
    const auto version_of = [&](std::string_view name, const std::string& inputs) {
      return tf_component_version(pool, name, inputs, keys, pass_->now);
    };
    const std::array all{
        Component{"hypervisor", "autoUpdateHypervisor", hypervisors.version()},
        Component{"worker", "autoUpdateWorker", version_of("worker", tf_worker_inputs(pool))},
        Component{"client", "autoUpdateClient", version_of("client", tf_hash(tf_settings(config["client"])))}};
    Json record;
    for (const Component& one : all) {
      record[one.name] = one.version.json();
      try {
        roll(one, hypervisors);
      } catch (const Error& cause) {
        pass_->fail(cause);
      }
    }
    notes_[keys.adopted_hashes] = dump(record);
    annotate(notes_, "record its components' versions, and how far each is rolled out");
    if (!progress_.is_null()) status["componentStatus"] = progress_;
  }

  void after_status() {
    for (const Json* member : batch_) {
      pass_->depends_on_release = true;
      const std::string kind = kind_of(*member);
      if (kind == "GPUNode") {
        pass_->set_phase(*member, "Pending", "its hypervisor is in the next batch to be replaced");
      } else if (kind == "Pod") {
        pass_->remove(*member, "it is in the next batch of clients to be replaced");
      } else {
        Json status;
        status["podTemplateHash"] = "";
        pass_->write_status(*member, std::move(status), "its workers are in the next batch to be replaced");
      }
    }
    if (!endings_.is_null()) annotate(endings_, "a rollout is complete");
  }

 private:
  struct Component {
    std::string name;
    const char* automatic;  // Its switch in the policy.
    TfVersion version;
  };

  void roll(const Component& one, const TfHypervisors& hypervisors) {
    const Cursor status = pass_->self["status"]["componentStatus"];
    const std::string& version = one.version.hash;
    const std::string stored = status[one.name].text();
    const bool automatic =
        pass_->legacy ? policy_["autoUpdate"].boolean(static_cast<bool>(policy_)) : policy_[one.automatic].boolean();
    const bool changed = stored != version;
    const bool under_way = !changed && note(in_progress_key(one)) == version;
    if (!note(in_progress_key(one)).empty() && note(pass_->keys.adopted_hashes).empty()) {
      pass_->report("unfinished-rollout", Error({pass_->self.label, in_progress_key(one)},
                                                "is set; what the operator has not replaced yet stays as it is"));
    }
    if (changed) {
      progress_[one.name] = version;
      set_progress(one, 0);
    }
    if (!automatic || stored.empty()) return;
    if (!changed && !under_way && (pass_->legacy || member_of(status.json(), one.name + "ConfigSynced") == true))
      return;
    const std::int64_t percent = policy_["batchPercentage"].integer(100, 1, 100);
    if (const auto last = parse_rfc3339(note(last_time_key(one))); under_way && last) {
      if (const Time next = after(*last, interval()); pass_->now < next) return pass_->requeue(next - pass_->now);
    }
    if (!under_way) {
      notes_[in_progress_key(one)] = version;
      notes_[last_time_key(one)] = "";
    }
    const TfMembers members = members_of(one, hypervisors);
    if (members.busy) return pass_->requeue(tf_soon);
    if (members.count == 0 || (members.outdated.empty() && !under_way)) return finish(one);
    const std::string progress_key = one.name + "UpdateProgress";
    advance(one, members, changed ? 0 : status[progress_key].integer(0, 0, 100), percent);
  }

  /// Hypervisors and clients are current until the version first changes, so there is none to count.
  TfMembers members_of(const Component& one, const TfHypervisors& hypervisors) {
    if (one.name == "worker") return tf_worker_members(*pass_, one.version);
    if (!one.version.since) return {};
    return one.name == "client" ? tf_client_members(*pass_, one.version) : tf_hypervisor_members(*pass_, hypervisors);
  }

  void advance(const Component& one, const TfMembers& members, std::int64_t progress, std::int64_t percent) {
    const std::int64_t updated = members.count - std::ssize(members.outdated);
    const std::int64_t batch_size = ((percent * members.count) + 99) / 100;
    const auto batches = [&] { return (progress / percent) + 1; };
    const auto target = [&] { return std::min(batches() * batch_size, members.count); };
    while (target() < updated) progress = std::min<std::int64_t>(progress + percent, 100);
    if (target() > updated) {
      auto next = members.outdated.begin();
      for (std::int64_t left = target() - updated; left > 0; --left) batch_.push_back((next++)->second);
      set_progress(one, progress);
      if (one.name != "hypervisor") pass_->requeue(tf_soon);  // The events of GPUNodes bring the next pass.
      return;
    }
    if (batches() * percent >= 100) return finish(one);
    set_progress(one, batches() * percent);
    notes_[last_time_key(one)] = format_rfc3339(pass_->now);
    pass_->requeue(std::max(interval(), tf_soon));
  }

  void finish(const Component& one) {
    set_progress(one, 100);
    for (const std::string& key : {in_progress_key(one), last_time_key(one)}) {
      if (notes_.contains(key)) notes_.erase(key);
      if (!note(key).empty()) endings_[key] = "";
    }
  }

  /// Go leaves out 0 and false, so an absent field already says those.
  void set_progress(const Component& one, std::int64_t progress) {
    const Json& before = pass_->self["status"]["componentStatus"].json();
    const auto set = [&](const std::string& key, const Json& value, bool is_zero) {
      if (!is_zero || !member_of(before, key).is_null()) progress_[key] = value;
    };
    set(one.name + "UpdateProgress", progress, progress == 0 && !progress_.contains(one.name));
    set(one.name + "ConfigSynced", progress == 100, progress != 100 && !progress_.contains(one.name));
  }

  [[nodiscard]] Duration interval() const {
    const std::string text = policy_["batchInterval"].text();
    if (text == "0" || text == "0s") return {};
    return tf_duration(text).value_or(std::chrono::seconds(pass_->legacy ? 600 : 1));
  }

  [[nodiscard]] std::string in_progress_key(const Component& one) const {
    return concat(pass_->keys.domain, '/', one.name, "-update-in-progress");
  }
  [[nodiscard]] std::string last_time_key(const Component& one) const {
    return concat(pass_->keys.domain, '/', one.name, "-batch-update-last-time");
  }
  [[nodiscard]] std::string note(const std::string& key) const { return tf_annotation(pass_->self.json(), key); }

  void annotate(const Json& notes, std::string reason) {
    Json body;
    body["metadata"]["annotations"] = notes;
    pass_->patch(pass_->self.json(), std::move(body), std::move(reason));
  }

  TfPass* pass_;
  Cursor policy_;
  Json notes_;
  Json progress_;
  Json endings_;
  std::vector<const Json*> batch_;
};

}  // namespace gpualloc::detail
