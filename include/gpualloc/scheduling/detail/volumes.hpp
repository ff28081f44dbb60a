#pragma once

#include <algorithm>
#include <gpualloc/kube/detail/selector.hpp>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// What the volume filters read of claims, volumes and storage classes. Each `read` throws `Error` if it is malformed.
namespace gpualloc::detail {

struct VolumeClaim {
  std::string volume{};
  std::optional<std::string> storage_class{};
  bool bound = false;
  bool deleting = false;
  bool lost = false;
  bool for_one_pod = false;

  static VolumeClaim read(const Cursor& root) {
    const Cursor spec = root["spec"];
    const Cursor annotations = root["metadata"]["annotations"];
    VolumeClaim claim{spec["volumeName"].text()};
    for (const Cursor& name : {spec["storageClassName"], annotations["volume.beta.kubernetes.io/storage-class"]}) {
      if (name) claim.storage_class = name.text();
    }
    claim.bound = !claim.volume.empty() && annotations["pv.kubernetes.io/bind-completed"];
    claim.deleting = static_cast<bool>(root["metadata"]["deletionTimestamp"]);
    claim.lost = root["status"]["phase"].text() == "Lost";
    for (const Cursor& mode : spec["accessModes"].items())
      claim.for_one_pod = claim.for_one_pod || mode.text() == "ReadWriteOncePod";
    return claim;
  }
};

struct Volume {
  std::optional<ObjectSelector> affinity{};
  TextMap labels{};

  static Volume read(const Cursor& root) {
    Volume volume{.labels = root["metadata"]["labels"].text_map()};
    if (const Cursor required = root["spec"]["nodeAffinity"]["required"])
      volume.affinity = ObjectSelector::of_nodes(required);
    return volume;
  }
};

struct StorageClass {
  bool waits_for_consumer = false;

  static StorageClass read(const Cursor& root) { return {root["volumeBindingMode"].text() == "WaitForFirstConsumer"}; }
};

}  // namespace gpualloc::detail
