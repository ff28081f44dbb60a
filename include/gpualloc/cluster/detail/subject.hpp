#pragma once

#include <gpualloc/core/note.hpp>
#include <gpualloc/kube/pod.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpualloc::detail {

/// The other objects of the file that a manifest came in, which would be created with it.
using Companions = std::vector<const Json*>;

/// The pod that a question is about, as its scheduler would see it.
struct Subject {
  kube::Pod pod;
  Json object{};  // After admission, if it went through that. Null if only its devices are judged.
  std::string label = pod.title();
  bool scheduler_checks = false;
  bool stored = false;
  bool manifest = false;  // It was shown to the webhooks.
  bool is_new = false;    // The API server has yet to charge it to its quotas.
  bool is_copy = false;   // It stands for more pods like the one given, whose own holdings therefore stay.
  bool for_hami = false;  // HAMi's scheduler will place it.
  bool claimed = false;   // That is so only if HAMi's webhook claims it, as the configuration says it would.
  std::optional<std::string> denial{};  // Why admission refuses it. It does not name the pod.
  std::vector<Note> doubts{};           // What could keep it off any node, and could not be judged.
  std::vector<Note> caveats{};          // The same, for what is no reason not to place it.
  std::vector<Note> notes{};
  std::vector<std::string> perhaps_tolerated{};  // The keys of taints that the API server might let it tolerate.
  std::vector<std::string> claims_to_be_made{};  // The volume claims that come with it.
  std::vector<Json> claim_objects{};             // The ResourceClaims, their templates and the DeviceClasses that do.

  [[nodiscard]] Cursor root() const { return {object, {label}}; }

  /// Who it is, or for a pod without a name, an owner that holds nothing.
  [[nodiscard]] Owner self() const { return pod.meta.name.empty() ? Owner(pod.meta.ns, "(unnamed)") : pod.owner(); }
};

}  // namespace gpualloc::detail
