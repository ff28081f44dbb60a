#pragma once

#include <algorithm>
#include <array>
#include <gpualloc/scheduling/detail/filter.hpp>
#include <gpualloc/scheduling/detail/known_objects.hpp>
#include <gpualloc/scheduling/detail/volumes.hpp>
#include <string>
#include <utility>
#include <vector>

namespace gpualloc::detail {

struct Storage {
  KnownObjects<VolumeClaim> claims{};
  KnownObjects<Volume> volumes{};
  KnownObjects<StorageClass> classes{};
};

/// What is known of one claim that a pod mounts.
struct Mount {
  std::string title{};  // `claim "data"`
  std::optional<Volume> volume{};
  std::string fault{};    // Why no node can have it.
  std::string unknown{};  // Why that cannot be told.
  bool left_out = false;  // That is because the input leaves out the claim or its volume.

  [[nodiscard]] Note doubt() const { return {"volume", concat(title, ' ', unknown)}; }

  /// `to_be_made` names the claims that come with the pod's manifest. @throws Error if a volume is malformed.
  static std::vector<Mount> read_all(const Cursor& spec, const kube::Meta& pod, const Storage& storage,
                                     const std::vector<std::string>& to_be_made) {
    std::vector<Mount> mounts;
    for (const Cursor& volume : spec["volumes"].items()) {
      const bool own = static_cast<bool>(volume["ephemeral"]);
      if (!own && !volume["persistentVolumeClaim"]) continue;
      const std::string name =
          own ? concat(pod.name.empty() ? pod.generate_name : pod.name + '-', volume["name"].text())
              : volume["persistentVolumeClaim"]["claimName"].required().text();
      Mount& mount = mounts.emplace_back(Mount{"volume claim " + quote(name)});
      if (const VolumeClaim* claim = storage.claims.find(pod.ns, name)) {
        mount.follow(*claim, storage);
      } else if (own || std::ranges::find(to_be_made, name) != to_be_made.end()) {
        mount.unknown = "is still to be made, and where it can be provisioned is not judged";
      } else if (storage.claims.lacks(pod.ns, name)) {
        mount.fault = "does not exist";
      } else {
        mount.unknown = "is not in the input; add persistentvolumeclaims and persistentvolumes";
        mount.left_out = true;
      }
    }
    return mounts;
  }

 private:
  void follow(const VolumeClaim& claim, const Storage& storage) {
    const Volume* found = claim.volume.empty() ? nullptr : storage.volumes.find("", claim.volume);
    if (found != nullptr) volume = *found;
    if (claim.deleting || claim.lost) {
      fault = claim.deleting ? "is being deleted" : "has lost its volume";
    } else if (!claim.bound) {
      judge_unbound(claim, storage);
    } else if (storage.volumes.lacks("", claim.volume)) {
      fault = concat("is bound to volume ", quote(claim.volume), ", which does not exist");
    } else if (found == nullptr) {
      unknown =
          concat("is bound to volume ", quote(claim.volume), ", which is not in the input; add persistentvolumes");
      left_out = true;
    } else if (claim.for_one_pod) {
      unknown = "is ReadWriteOncePod, and whether another pod has it is not judged";
    }
  }

  void judge_unbound(const VolumeClaim& claim, const Storage& storage) {
    const std::string name = claim.volume.empty() ? claim.storage_class.value_or("") : "";
    const StorageClass* found = storage.classes.find("", name);
    if (found != nullptr && found->waits_for_consumer) {
      unknown = "waits for its first consumer, and where it can be provisioned is not judged";
    } else if (found != nullptr || name.empty() || storage.classes.lacks("", name)) {
      fault = "is not bound";
    } else {
      unknown = concat("is not bound, and its class ", quote(name), " is not in the input; add storageclasses");
    }
  }
};

class VolumeBindingFilter final : public Filter {
 public:
  explicit VolumeBindingFilter(std::vector<Mount> mounts) : Filter("VolumeBinding"), mounts_(std::move(mounts)) {
    for (const Mount& mount : mounts_) {
      if (!mount.unknown.empty()) unsure_.push_back(doubt_that(mount.doubt()));
    }
  }

  void check(const NodeInfo& node, Rank /*rank*/, Objections& found) override {
    for (std::uint32_t at = 0; at < mounts_.size(); ++at) {
      const Mount& mount = mounts_[at];
      const bool tied = mount.volume && mount.volume->affinity;
      if (!mount.fault.empty() || (tied && !mount.volume->affinity->matches(node.known().labels, node.known().name)))
        found.push_back({Misfit::volume, Cause::excluded, at});
    }
    found.insert(found.end(), unsure_.begin(), unsure_.end());
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& /*node*/) const override {
    const Mount& mount = mounts_.at(objection.item);
    return concat(mount.title, ' ', mount.fault.empty() ? "has a volume that this node cannot reach" : mount.fault);
  }

  [[nodiscard]] std::string lack(const Objection& objection) const override {
    return mounts_.at(objection.item).fault.empty() ? Filter::lack(objection) : "a usable volume claim";
  }

 private:
  std::vector<Mount> mounts_;
  Objections unsure_;
};

/// The zone and region labels of volumes that are older than node affinity.
class VolumeZoneFilter final : public Filter {
 public:
  explicit VolumeZoneFilter(const std::vector<Mount>& mounts) : Filter("VolumeZone") {
    for (const Mount& mount : mounts) {
      if (!mount.volume && !mount.fault.empty()) lost_.push_back(mount.title);
      if (mount.left_out) unsure_.push_back(doubt_that(mount.doubt()));
      for (std::size_t key = 0; mount.volume && key < keys.size(); ++key) {
        if (const auto values = lookup(mount.volume->labels, keys[key]))
          zones_.push_back({mount.title, key, std::string(*values)});
      }
    }
  }

  void check(const NodeInfo& node, Rank /*rank*/, Objections& found) override {
    found.insert(found.end(), unsure_.begin(), unsure_.end());
    if (!lost_.empty()) return found.push_back({Misfit::volume, Cause::excluded, no_zone});
    const KnownNode& known = node.known();
    if (zones_.empty() ||
        std::ranges::none_of(keys, [&](std::string_view key) { return known.label(key).has_value(); }))
      return;
    for (std::uint32_t at = 0; at < zones_.size(); ++at) {
      const Zone& zone = zones_[at];
      auto value = known.label(keys[zone.key]);
      if (!value) value = known.label(keys[zone.key % 2]);
      if (!value || !contains(concat("__", zone.values, "__"), concat("__", *value, "__")))
        return found.push_back({Misfit::volume, Cause::excluded, at});
    }
  }

  [[nodiscard]] std::string word(const Objection& objection, const KnownNode& /*node*/) const override {
    if (objection.item == no_zone) return lost_.front() + " has no volume to tell its zone";
    const Zone& zone = zones_.at(objection.item);
    return concat(zone.claim, " has its volume in ", printable(concat(keys[zone.key], '=', zone.values)));
  }

 private:
  static constexpr std::uint32_t no_zone = UINT32_MAX;
  /// The two keys, and then their beta forms.
  static constexpr std::array<std::string_view, 4> keys{"topology.kubernetes.io/zone", "topology.kubernetes.io/region",
                                                        "failure-domain.beta.kubernetes.io/zone",
                                                        "failure-domain.beta.kubernetes.io/region"};
  struct Zone {
    std::string claim;
    std::size_t key;
    std::string values;  // Joined by `__`.
  };

  std::vector<std::string> lost_;
  std::vector<Zone> zones_;
  Objections unsure_;
};

}  // namespace gpualloc::detail
