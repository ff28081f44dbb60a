#include "metrics.hpp"

#include <sys/utsname.h>

#include <gpualloc/core/config.hpp>
#include <gpualloc/vendors/keys.hpp>
#include <initializer_list>
#include <utility>

#include "log.hpp"

namespace extender {
namespace {

using gpualloc::Json;

constexpr std::int64_t mib = 1 << 20;

/// `name="value",` for each.
std::string labels(std::initializer_list<std::pair<const char*, Json>> pairs) {
  std::string text;
  for (const auto& [name, value] : pairs) {
    text.append(name).append("=\"");
    for (const char letter : value.is_string() ? value.get<std::string>() : dump(value)) {
      if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
      text += letter == '\n' ? 'n' : letter;
    }
    text += "\",";
  }
  return text;
}

/// The samples of one metric.
struct Family {
  std::string name;
  std::string text;

  Family(std::string metric, const std::string& help)
      : name(std::move(metric)),
        text("# HELP " + name + ' ' + help + "\n# TYPE " + name +
             (name.ends_with("_total") ? " counter\n" : " gauge\n")) {}

  Family& add(const std::string& labelled, const Json& value) {
    text += name + (labelled.empty() ? "" : '{' + labelled.substr(0, labelled.size() - 1) + '}') + ' ' + value.dump() +
            '\n';
    return *this;
  }
};

std::int64_t amount(const Json& of, const char* what) { return of.at(what).get<std::int64_t>(); }

/// HAMi shows AMD's compute units as a percentage of the device, rounded up.
std::int64_t shown_cores(const Json& device, std::int64_t cores) {
  const std::int64_t total = amount(device.at("total"), "cores");
  const bool in_units = total > 0 && device.at("model").get_ref<const std::string&>().starts_with("AMD");
  return in_units ? ((cores * 100) + total - 1) / total : cores;
}

std::string zone() { return labels({{"zone", "vGPU"}}); }

std::string of_devices(const Json& usage) {
  Family memory("hami_gpu_memory_limit_bytes", "A device's memory.");
  Family memory_used("hami_gpu_memory_allocated_bytes", "Memory that is granted or reserved.");
  Family cores("hami_gpu_core_limit_ratio", "A device's cores; 100 is one device.");
  Family cores_used("hami_gpu_core_allocated_ratio", "Cores that are granted or reserved.");
  Family shares("hami_gpu_shared_count", "Slots in use.");
  Family overview("hami_node_gpu_overview", "Memory in use, in bytes, with the device's totals as labels.");
  Family fullness("hami_node_gpu_memory_allocated_ratio", "The share of a device's memory that is in use.");
  Family pod_memory("hami_vgpu_memory_allocated_bytes", "A pod's memory on one device.");
  Family pod_cores("hami_vgpu_core_allocated_ratio", "A pod's cores on one device.");
  for (const Json& node : usage) {
    for (const Json& device : node.at("devices")) {
      const std::string where = zone() + labels({{"node", node.at("name")}, {"device_uuid", device.at("id")}});
      const std::string own =
          where + labels({{"device_index", device.at("index")}, {"device_type", device.at("model")}});
      const std::string sized = own + labels({{"device_cores", device.at("total").at("cores")}});
      const std::int64_t total = amount(device.at("total"), "memory");
      const std::int64_t used = amount(device.at("used"), "memory");
      memory.add(own, total * mib);
      memory_used.add(sized, used * mib);
      cores.add(own, shown_cores(device, amount(device.at("total"), "cores")));
      cores_used.add(own, shown_cores(device, amount(device.at("used"), "cores")));
      shares.add(own, device.at("used").at("slots"));
      overview.add(sized + labels({{"device_memory_limit", total}}), used * mib);
      if (total > 0) fullness.add(own, static_cast<double>(used) / static_cast<double>(total));
      for (const Json& holder : device.at("holders")) {
        const std::string pod =
            where + labels({{"namespace", holder.at("namespace")}, {"pod", holder.at("name")}, {"container_index", 0}});
        pod_memory.add(pod, amount(holder, "memory") * mib);
        pod_cores.add(pod, shown_cores(device, amount(holder, "cores")));
      }
    }
  }
  return memory.text + memory_used.text + cores.text + cores_used.text + shares.text + overview.text + fullness.text +
         pod_memory.text + pod_cores.text;
}

std::string of_instances(const Json& usage, const Json& instances) {
  Family info("hami_node_gpu_mig_instance_info", "A MIG instance that the device plugin has made.");
  std::map<std::string, Json> indexes;
  for (std::size_t at = 0; !instances.empty() && at < usage.size(); ++at) {
    for (const Json& device : usage[at].at("devices")) indexes[dump(device.at("id"))] = device.at("index");
  }
  for (Json one : instances) {
    const auto index = indexes.find(dump(one["gpuUUID"]));
    if (index == indexes.end() || !one["placement"].is_object()) continue;
    info.add(zone() + labels({{"node", one["node"]},
                              {"device_uuid", one["gpuUUID"]},
                              {"device_index", index->second},
                              {"mig_uuid", one["migUUID"]},
                              {"profile", one["profile"]},
                              {"gpu_instance_id", one["gpuInstanceID"]},
                              {"compute_instance_id", one["computeInstanceID"]},
                              {"placement_start", one["placement"]["start"]},
                              {"placement_size", one["placement"]["size"]}}),
             1);
  }
  return info.text;
}

std::string of_quotas(const Json& quotas) {
  Family used("hami_resource_quota_used", "What a namespace uses of a resource, in MiB or cores.");
  Family limits("hami_resource_quota_limit", "Its limit.");
  for (const Json& row : quotas) {
    const std::string own = zone() + labels({{"namespace", row.at("namespace")}, {"quota_name", row.at("resource")}});
    const Json& limit = row.at("limit");
    used.add(own + labels({{"limit", limit.is_null() ? Json(0) : limit}}), row.at("used"));
    if (!limit.is_null()) limits.add(own, limit);
  }
  return used.text + limits.text;
}

std::string of_build() {
  utsname system{};
  uname(&system);
  const std::string version = std::to_string(GPUALLOC_VERSION_MAJOR) + '.' + std::to_string(GPUALLOC_VERSION_MINOR) +
                              '.' + std::to_string(GPUALLOC_VERSION_PATCH);
  const std::string own = labels({{"version", "gpualloc-" + version},
                                  {"compiler", __VERSION__},
                                  {"platform", std::string(system.sysname) + '/' + system.machine}});
  return Family("hami_build_info", "This program.").add(own, 1).text;
}

}  // namespace

void Sightings::clear(const std::string& kind) {
  if (kind == "ResourceQuota") quotas_.clear();
  if (kind == "Pod") instances_.clear();
}

void Sightings::see(const std::string& kind, const Json& object, bool exists) {
  const Json& metadata = object.at("metadata");
  const std::string uid = metadata.value("uid", "");
  if (kind == "ResourceQuota" && exists) quotas_[uid] = metadata.value("namespace", "");
  if (kind == "ResourceQuota" && !exists) quotas_.erase(uid);
  if (kind != "Pod") return;
  instances_.erase(uid);
  const std::string key(gpualloc::hami::mig_allocations_key);
  if (!exists || !metadata.contains("annotations") || !metadata["annotations"].contains(key)) return;
  const std::string phase = object.at("status").value("phase", "");
  if (phase == "Succeeded" || phase == "Failed") return;
  try {
    for (Json one : gpualloc::parse_json(metadata["annotations"].value(key, ""))) {
      if (!one.contains("migUUID")) continue;
      one["node"] = object.at("spec").value("nodeName", "");
      instances_[uid].push_back(std::move(one));
    }
  } catch (const gpualloc::Error&) {  // The cluster's findings report it.
    return;
  }
}

std::vector<std::string> Sightings::namespaces() const {
  std::vector<std::string> all;
  all.reserve(quotas_.size());
  for (const auto& [uid, ns] : quotas_) all.push_back(ns);
  return all;
}

Json Sightings::instances() const {
  Json all = Json::array();
  for (const auto& [uid, own] : instances_) all.insert(all.end(), own.begin(), own.end());
  return all;
}

std::string exposition(const Counters& counters, bool serving, const Json& usage) {
  std::string out;
  const auto single = [&](const std::string& name, const std::string& help, std::uint64_t value) {
    out += Family(name, help).add("", value).text;
  };
  const auto by_device = [&](const std::string& name, const std::string& help, const char* side, const char* what) {
    Family family(name, help);
    for (const Json& node : usage) {
      for (const Json& device : node.at("devices")) {
        family.add(labels({{"node", node.at("name")}, {"vendor", device.at("vendor")}, {"device", device.at("id")}}),
                   device.at(side).at(what));
      }
    }
    out += family.text;
  };
  single("gpualloc_serving", "Whether this replica leads and has listed the cluster.", serving ? 1 : 0);
  single("gpualloc_filters_total", "Filter calls.", counters.filters);
  single("gpualloc_binds_total", "Pods bound.", counters.binds);
  single("gpualloc_failed_binds_total", "Bind calls answered with an error.", counters.failed_binds);
  single("gpualloc_listings_total", "Complete listings of one kind.", counters.listings);
  single("gpualloc_revoked_locks_total", "Node locks taken back from unfinished binds.", counters.revoked_locks);
  single("gpualloc_evictions_total", "Pods evicted to free their devices.", counters.evictions);
  by_device("gpualloc_device_memory_mib", "A device's memory.", "total", "memory");
  by_device("gpualloc_device_memory_used_mib", "Memory that is granted or reserved.", "used", "memory");
  by_device("gpualloc_device_cores", "A device's cores.", "total", "cores");
  by_device("gpualloc_device_cores_used", "Cores that are granted or reserved.", "used", "cores");
  return out;
}

std::string hami_exposition(const Json& usage, const Json& quotas, const Json& instances) {
  return of_devices(usage) + of_instances(usage, instances) + of_quotas(quotas) + of_build();
}

}  // namespace extender
