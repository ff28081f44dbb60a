#pragma once

// The work of the operator's ProviderConfig reconciler, which a pool's pass does for its own vendors.

#include <gpualloc/tensor_fusion/detail/adoption.hpp>
#include <gpualloc/tensor_fusion/detail/membership.hpp>
#include <gpualloc/tensor_fusion/detail/providers.hpp>
#include <string>

namespace gpualloc::detail {

/// A pool's `provider-config-revisions`: a hash for each vendor, in lower case. @throws Error if it is malformed.
inline TextMap tf_revisions(const TfObject& pool, const tensor_fusion::Keys& keys) {
  const std::string_view text = pool.meta.annotation(keys.provider_config_revisions).value_or("");
  if (text.empty()) return {};
  const Field field{pool.label, keys.provider_config_revisions};
  const Json parsed = parse_json(text, field);
  return Cursor(parsed, field).text_map();
}

inline std::string tf_revisions_text(const TextMap& revisions) {
  Json all = Json::object();
  for (const auto& [vendor, hash] : revisions) all[vendor] = hash;
  return dump(all);
}

/// The first ProviderConfig by name of a vendor; null if there is none.
inline const Json* tf_provider_of(const Snapshot& observed, std::string_view vendor) {
  for (const Json* provider : vendor.empty() ? Snapshot::Objects() : tf_provider_configs(observed)) {
    if (!is_deleting(*provider) && lower(tf_peek(*provider, {"spec", "vendor"})) == lower(vendor)) return provider;
  }
  return nullptr;
}

/// Records the hash of a ProviderConfig's spec on it, and returns that. `known` is the pool's revision of it, if any.
inline std::string tf_stamp_provider(TfPass& pass, const TfObject& provider, std::string_view known) {
  const tensor_fusion::Keys& keys = pass.keys;
  const std::string stored(provider.meta.annotation(keys.provider_config_hash).value_or(known));
  const std::string inputs = tf_hash(tf_settings(provider["spec"]));
  const TfVersion version = TfVersion::of(tf_adoption_record(provider, keys), stored, inputs, pass.now);
  Json body;
  body["metadata"]["annotations"][keys.provider_config_hash] = version.hash;
  body["metadata"]["annotations"][keys.adopted_hashes] = dump(version.json());
  pass.patch(provider.json(), std::move(body), "record the hash of its spec");
  return version.hash;
}

/// The revisions that the pass's pool should have. They stay as they are if ProviderConfigs are not listed.
inline TextMap tf_update_revisions(TfPass& pass) {
  TextMap revisions = tf_revisions(pass.self, pass.keys);
  if (pass.legacy || !pass.observed.listed("ProviderConfig")) return revisions;
  for (const auto& entry : TfNodeRule(pass.self.json(), false).vendors) {
    const std::string vendor = lower(entry.first);
    if (const Json* provider = tf_provider_of(pass.observed, vendor)) {
      std::string hash = tf_stamp_provider(pass, TfObject(*provider), lookup(revisions, vendor).value_or(""));
      revisions[vendor] = std::move(hash);
    } else {
      revisions.erase(vendor);
    }
  }
  return revisions;
}

}  // namespace gpualloc::detail
