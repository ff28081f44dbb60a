#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/state.hpp>
#include <gpualloc/dra/detail/books.hpp>
#include <gpualloc/dra/detail/ruling.hpp>
#include <gpualloc/dra/keys.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// From a pod to the claims that kube-scheduler would solve for it.
namespace gpualloc::dra::detail {

struct PodClaim {
  AskedClaim asked{};
  const Claim* stored = nullptr;  // Valid while the cluster does not change.
  bool shared = false;            // The pod names it, so its copies use the same one.
  bool to_be_made = false;
};

inline bool is_open(const PodClaim& claim) noexcept { return !claim.asked.allocation; }

/// An extended resource that a class serves where no device plugin does, and the requests that stand for it.
struct ClassResource {
  std::string name{};
  std::vector<Request> requests{};
};

struct PodClaims {
  std::shared_ptr<const Inventory> inventory{};
  std::vector<PodClaim> claims{};
  std::vector<ClassResource> resources{};
  std::string missing{};        // An object that the pod names and that does not exist, as `the ResourceClaim ml/gpu`.
  std::optional<Note> doubt{};  // Why nothing can be told.
  std::optional<Note> unlisted{};  // Why nothing can be told of a node where a class would serve.

  [[nodiscard]] bool asks_by_name() const noexcept { return !claims.empty() || !missing.empty() || doubt.has_value(); }
};

inline Note missing_kind(std::string_view kind) {
  return {"missing-kind",
          concat("its devices may come by DRA, and the input has no ", kind,
                 " objects; list deviceclasses, resourceslices, resourceclaims and resourceclaimtemplates too")};
}

/// What the API server charges to a namespace's quotas for a new claim.
inline void add_quota_charge(const ClaimSpec& spec, QuotaAmounts& charge) {
  charge[concat("count/resourceclaims.", keys::group)] += 1000;
  for (const Request& request : spec.requests) {
    std::map<std::string_view, std::int64_t> most;
    for (const Alternative& one : request.alternatives) {
      std::int64_t& count = most[one.criteria.class_name];
      count = std::max(count, one.all ? static_cast<std::int64_t>(most_results) : one.count);
    }
    for (const auto& [name, count] : most)
      charge[concat(name, ".deviceclass.", keys::group, "/devices")] += Milli{count} * 1000;
  }
}

class ClaimFinder {
 public:
  ClaimFinder(const Books& books, const ClusterState& state, const Subject& subject)
      : books_(books), state_(state), subject_(subject), found_{books.inventory()} {}

  /// @throws Error if the pod, or a claim or class of its file, is malformed.
  PodClaims find() && {
    add_own_classes();
    const std::vector<Cursor> entries = subject_.root()["spec"]["resourceClaims"].items();
    for (const Cursor& entry : entries) {
      const Cursor claim = entry["resourceClaimName"];
      const Cursor from = entry["resourceClaimTemplateName"];
      if (static_cast<bool>(claim) == static_cast<bool>(from)) {
        throw entry.error("must have one of resourceClaimName and resourceClaimTemplateName");
      }
      claim ? add_named(name_in(claim)) : add_from_template(entry["name"].required().text(), name_in(from));
    }
    const std::string_view lacking = lacking_kind();
    if (!lacking.empty()) found_.unlisted = missing_kind(lacking);
    if (found_.unlisted && std::ranges::any_of(found_.claims, is_open)) found_.doubt = found_.unlisted;
    if (found_.inventory->has_slices() || knows_classes() || state_.omits("ResourceSlice")) add_class_resources();
    return std::move(found_);
  }

 private:
  [[nodiscard]] const std::string& ns() const noexcept { return subject_.pod.meta.ns; }

  [[nodiscard]] bool knows_classes() const {
    return state_.store->shown("DeviceClass") || !found_.inventory->classes().empty();
  }

  /// A kind without which nothing can be allocated; empty if the input has them all.
  [[nodiscard]] std::string_view lacking_kind() const {
    if (!state_.store->shown("ResourceSlice")) return "ResourceSlice";
    if (!knows_classes()) return "DeviceClass";
    return state_.omits("ResourceClaim") ? "ResourceClaim" : "";
  }

  [[nodiscard]] Owner name_in(const Cursor& field) const {
    const std::string name = field.text();
    if (name.empty() || name.size() > 253) throw field.expected("a name");
    return {ns(), name};
  }

  void add_own_classes() {
    std::shared_ptr<Inventory> own;
    for (const Json& object : subject_.claim_objects) {
      if (text_in(object, "kind") != "DeviceClass") continue;
      if (!own) own = found_.inventory->clone();
      own->put(read_class(object));
    }
    if (!own) return;
    own->settle();
    found_.inventory = std::move(own);
  }

  /// The spec of an object of the pod's own file, or null.
  [[nodiscard]] std::shared_ptr<const ClaimSpec> beside(std::string_view kind, const Owner& name) const {
    for (const Json& object : subject_.claim_objects) {
      const std::string own_ns = peek_meta(object, "namespace");
      if (text_in(object, "kind") == kind && peek_meta(object, "name") == name.name() &&
          (own_ns.empty() || own_ns == ns())) {
        return read_asked_claim(object).spec;
      }
    }
    return nullptr;
  }

  void note_absent(std::string_view kind, const Owner& name) {
    if (!state_.store->shown(kind)) {
      found_.doubt = missing_kind(kind);
    } else if (state_.store->versions(kind).find(name) != nullptr) {
      found_.doubt = {"unreadable", concat("the ", kind, ' ', to_string(name), " could not be read")};
    } else if (found_.missing.empty()) {
      found_.missing = concat("the ", kind, ' ', to_string(name));
    }
  }

  void add_stored(const Claim& claim, bool shared) {
    found_.claims.push_back({{claim.meta.name, claim.meta.uid, claim.spec, claim.allocation}, &claim, shared});
  }

  void add_new(std::string name, std::shared_ptr<const ClaimSpec> spec, bool shared) {
    const auto labels = state_.namespaces.find(ns());
    const bool refused =
        std::ranges::any_of(spec->requests, [](const Request& one) { return one.alternatives[0].admin; }) &&
        labels != state_.namespaces.end() && lookup(labels->second, admin_label) != "true";
    found_.claims.push_back({{name, name, std::move(spec)}, nullptr, shared, true});
    if (refused)
      found_.claims.back().asked.obstacle = concat("adminAccess needs the namespace's label ", admin_label, "=true");
  }

  void add_named(const Owner& name) {
    const auto is_it = [&](const PodClaim& one) { return one.shared && one.asked.name == name.name(); };
    if (std::ranges::any_of(found_.claims, is_it)) return;
    if (const Claim* stored = books_.stored(name)) return add_stored(*stored, true);
    if (auto spec = beside("ResourceClaim", name)) return add_new(std::string(name.name()), std::move(spec), true);
    note_absent("ResourceClaim", name);
  }

  /// A stored pod has the claim that its status names. Any other gets a new one.
  void add_from_template(const std::string& entry, const Owner& name) {
    const Claim* made = nullptr;
    for (const Cursor& status : subject_.root()["status"]["resourceClaimStatuses"].items()) {
      if (!subject_.stored || status["name"].text() != entry) continue;
      if (!status["resourceClaimName"]) return;  // The controller manager found that it needs none.
      made = books_.stored(name_in(status["resourceClaimName"]));
    }
    if (made != nullptr && !subject_.is_copy) return add_stored(*made, false);
    std::shared_ptr<const ClaimSpec> spec = beside("ResourceClaimTemplate", name);
    if (!spec) spec = books_.template_named(name);
    if (!spec && made != nullptr) spec = made->spec;
    spec ? add_new(entry, std::move(spec), false) : note_absent("ResourceClaimTemplate", name);
  }

  /// Init containers that end use the devices of later ones, and add only what they need beyond those.
  void add_class_resources() {
    const kube::Pod& pod = subject_.pod;
    for (const auto& [resource, total] : total_requests(pod)) {
      const DeviceClass* serving = found_.inventory->class_serving(resource);
      const bool may_be_served = contains(resource, "/") && !knows_classes();
      if (total == 0 || (serving == nullptr && !may_be_served)) continue;
      ClassResource& own = found_.resources.emplace_back(ClassResource{std::string(resource)});
      if (serving == nullptr) continue;
      Milli rest = total;
      const auto add = [&](std::string_view container, Milli amount) {
        if (amount <= 0) return;
        rest -= amount;
        const std::int64_t count = std::min<std::int64_t>(whole_units(amount), INT32_MAX);
        own.requests.emplace_back().alternatives.push_back({concat(container, ':', own.name), {serving->name}, count});
      };
      for (std::size_t at = 0; at < pod.containers.size(); ++at) {
        if (pod.containers[at].role != Role::init) add(pod.containers[at].name, requests_of(pod, at).of(resource));
      }
      add("(init)", rest);
    }
    if (found_.resources.size() > most_results) {
      throw Error({subject_.label, "resources"},
                  concat("more than the limit of ", most_results, " are served by DeviceClasses"));
    }
  }

  static constexpr std::string_view admin_label = "resource.kubernetes.io/admin-access";

  const Books& books_;
  const ClusterState& state_;
  const Subject& subject_;
  PodClaims found_;
};

}  // namespace gpualloc::dra::detail
