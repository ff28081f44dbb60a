#pragma once

// The operator's hashes cannot be reproduced, so they are adopted: the annotation `adopted-hashes` records which
// inputs a stored hash stands for. Clusters store that annotation and our hashes, so neither its format nor the bytes
// that a hash covers may ever change.

#include <gpualloc/tensor_fusion/detail/hash.hpp>
#include <gpualloc/tensor_fusion/detail/objects.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace gpualloc::detail {

/// Null if it is absent or malformed. The object is then adopted anew, which replaces nothing.
inline Json tf_adoption_record(const TfObject& object, const tensor_fusion::Keys& keys) {
  const auto text = object.meta.annotation(keys.adopted_hashes);
  try {
    return text ? parse_json(*text) : Json();
  } catch (const Error&) {
    return {};
  }
}

/// A part of a spec as text to hash. It is the same whether or not Go, which leaves out empty values, stored it.
inline std::string tf_settings(const Cursor& block) {
  Json kept = tf_pruned(block.json());
  for (const auto& [key, value] : block.members()) {
    if (value.json() == false || value.json() == Json::object()) kept.erase(std::string(key));
  }
  return dump(kept);
}

/// The version of one of a pool's components, or of a ProviderConfig.
struct TfVersion {
  std::string hash{};           // As the objects store it.
  std::string inputs{};         // Our hash of what it stands for.
  std::string replaces{};       // The hash before it, which the object may still store.
  std::optional<Time> since{};  // When the inputs last changed; empty if they are as they were first seen.

  /// The version now, from the one on record, the hash that the object stores and our hash of the present inputs.
  /// A stored hash that the record does not know is someone else's, and is adopted.
  static TfVersion of(const Json& record, const std::string& stored, const std::string& inputs, Time now) {
    TfVersion known{tf_peek(record, {"hash"}), tf_peek(record, {"inputs"}), tf_peek(record, {"replaces"}),
                    parse_rfc3339(tf_peek(record, {"since"}))};
    const bool foreign = !stored.empty() && stored != known.hash && stored != known.replaces;
    if (known.hash.empty() || foreign) return {stored.empty() ? inputs : stored, inputs};
    return known.inputs == inputs ? known : TfVersion{inputs, inputs, stored, now};
  }

  [[nodiscard]] Json json() const {
    Json record;
    record["hash"] = hash;
    record["inputs"] = inputs;
    if (!replaces.empty()) record["replaces"] = replaces;
    if (since) record["since"] = format_rfc3339(*since);
    return record;
  }

  /// Whether a pod was made so long after the last change that it should have this version. If it has another, then
  /// so would its replacement.
  [[nodiscard]] bool predates(const kube::Meta& pod, Time now) const {
    return since && pod.created && after(*since, std::chrono::minutes(1)) < *pod.created && *pod.created <= now;
  }
};

/// `component` is `hypervisor`, `worker` or `client`.
inline TfVersion tf_component_version(const TfObject& pool, std::string_view component, const std::string& inputs,
                                      const tensor_fusion::Keys& keys, Time now) {
  return TfVersion::of(member_of(tf_adoption_record(pool, keys), component),
                       pool["status"]["componentStatus"][component].text(), inputs, now);
}

inline constexpr std::int64_t tf_default_hypervisor_port = 8001;

/// The port in a pool's hypervisor block, which the schema defaults. Empty without that block.
inline std::optional<std::int64_t> tf_hypervisor_port(const TfObject& pool) {
  const Cursor block = pool["spec"]["componentConfig"]["hypervisor"];
  return block ? std::optional(block["portNumber"].integer(8000, 1, 65535)) : std::nullopt;
}

/// Our hash of what a pool contributes to its workers.
inline std::string tf_worker_inputs(const TfObject& pool) {
  return tf_hash(concat(tf_settings(pool["spec"]["componentConfig"]["worker"]), tf_hypervisor_port(pool).value_or(0)));
}

/// The hash of a workload's workers, and our hashes of the two parts that it stands for.
struct TfWorkloadVersion {
  std::string hash{};
  std::string pool{};
  std::string workload{};

  static TfWorkloadVersion recorded(const TfObject& workload, const tensor_fusion::Keys& keys) {
    const Json record = tf_adoption_record(workload, keys);
    return {tf_peek(record, {"hash"}), tf_peek(record, {"pool"}), tf_peek(record, {"workload"})};
  }

  /// Ours, for the present inputs. `port` is the hypervisor's where the pool names none.
  static TfWorkloadVersion present(const TfObject& workload, const TfObject& pool, std::int64_t port) {
    const auto pools_port = tf_hypervisor_port(pool);
    return {hash_with(workload, pool, pools_port.value_or(port)), tf_worker_inputs(pool),
            tf_hash(concat(spec_of(workload), pools_port ? tf_default_hypervisor_port : port))};
  }

  /// Our hash for workers that look for the hypervisor at `port`.
  static std::string hash_with(const TfObject& workload, const TfObject& pool, std::int64_t port) {
    return tf_hash(concat(dump(tf_pruned(pool["spec"]["componentConfig"]["worker"].json())), port, spec_of(workload)));
  }

  /// The version that follows this record, given the hash in the workload's status. A change in the pool's part waits
  /// until the pool's rollout has emptied that hash; one in the workload's own spec does not.
  [[nodiscard]] TfWorkloadVersion next(const std::string& stored, const TfWorkloadVersion& ours) const {
    if (!stored.empty() && stored != hash) return {stored, ours.pool, ours.workload};
    const bool holds = !hash.empty() && workload == ours.workload && (pool == ours.pool || !stored.empty());
    return holds ? *this : ours;
  }

  [[nodiscard]] std::string text() const {
    Json record;
    record["hash"] = hash;
    record["pool"] = pool;
    record["workload"] = workload;
    return dump(record);
  }

 private:
  static std::string spec_of(const TfObject& workload) {
    Json spec = workload["spec"].json();
    if (spec.is_object()) spec.erase("replicas");
    return dump(tf_pruned(spec));
  }
};

}  // namespace gpualloc::detail
