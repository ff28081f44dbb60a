#pragma once

#include <algorithm>
#include <gpualloc/tensor_fusion/cluster_planner.hpp>
#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <map>
#include <string>
#include <vector>

namespace gpualloc {
namespace detail {

struct TfClusterPass : TfPass {
  static void check(const Cursor& given) { std::ignore = given["seed"].integer(); }
  static Names affected(const Keys& names, const Change& change, const Snapshot& /*observed*/) {
    return change.kind == "GPUPool" ? Names{{"", peek_label_value(*change.object, names.managed_by)}} : Names{};
  }

  void run() {
    const Snapshot::Objects pools = observed.labelled("GPUPool", keys.managed_by, self.meta.name);
    if (self.meta.deleting) return tear_down(pools);
    if (add_finalizer(self.json(), keys.finalizer)) return;
    Conditions conditions(self["status"]["conditions"], now);
    if (self.phase().empty() || self.phase() == "Unknown") {
      conditions.set("Ready", false, "NewCreation");
      write_status(self.json(), status_of("Pending", conditions), "the cluster is new");
      return requeue(Duration::zero());
    }
    const std::map<std::string, Json> wanted = wanted_pools(!pools.empty());
    const bool pools_differ = update_pools(wanted, pools);
    if (pools_differ || vendor_untested()) {
      conditions.set("Ready", false, "ResourcesUpdated");
      write_status(self.json(), status_of("Updating", conditions), "its pools or its cloud vendor have changed");
      if (vendor_untested()) test_vendor(conditions);
      return requeue(tf_soon);
    }
    roll_up(conditions, pools, wanted.size());
  }

 private:
  static Json status_of(std::string_view phase, const Conditions& conditions) {
    Json status;
    status["phase"] = phase;
    status["conditions"] = conditions.json();
    return status;
  }

  /// The garbage collector would wait for the cluster to go, and the finalizer for the pools.
  void tear_down(const Snapshot::Objects& pools) {
    set_phase(self.json(), "Destroying", "the cluster is being deleted");
    for (const Json* pool : pools) remove(*pool, "its cluster is being deleted");
    if (pools.empty()) remove_finalizer(self.json(), keys.finalizer, "no pool is left");
    requeue(tf_soon);
  }

  [[nodiscard]] std::map<std::string, Json> wanted_pools(bool owns_some) const {
    std::map<std::string, Json> wanted;
    const Cursor spec = owns_some ? self["spec"].required() : self["spec"];
    for (const Cursor& entry : spec["gpuPools"].items()) {
      const std::string name = concat(self.meta.name, '-', entry["name"].required().text());
      Json pool = child("GPUPool", name, self);
      for (const auto& [key, value] : self.meta.labels) pool["metadata"]["labels"][key] = value;
      pool["metadata"]["labels"][keys.managed_by] = self.meta.name;
      pool["metadata"]["annotations"][keys.is_default_pool] = entry["isDefault"].boolean() ? "true" : "false";
      pool["spec"] = entry["specTemplate"].required().json();
      if (!pool["spec"].is_object()) throw entry["specTemplate"].expected("a mapping");
      if (!wanted.emplace(name, std::move(pool)).second) throw entry["name"].expected("unique");
    }
    return wanted;
  }

  bool update_pools(const std::map<std::string, Json>& wanted, const Snapshot::Objects& owned) {
    for (const auto& [name, pool] : wanted) {
      const Json* existing = observed.find("GPUPool", {"", name});
      if (existing == nullptr) {
        create(pool, "the cluster lists it");
        continue;
      }
      if (const std::string other = peek_label_value(*existing, keys.managed_by);
          !other.empty() && other != self.meta.name) {
        throw self["spec"]["gpuPools"].error(concat("pool ", quote(name), " belongs to cluster ", quote(other)));
      }
      Json body;
      body["metadata"]["labels"][keys.managed_by] = self.meta.name;
      body["metadata"]["annotations"] = pool["metadata"]["annotations"];
      body["spec"] = replacing(member_of(*existing, "spec"), pool["spec"]);
      if (!is_deleting(*existing)) patch(*existing, std::move(body), "it differs from its entry in the cluster");
    }
    for (const Json* pool : owned) {
      if (!wanted.contains(peek_meta(*pool, "name"))) remove(*pool, "the cluster no longer lists it");
    }
    return !actions.empty();
  }

  /// Over the vendor as Go prints it: in the order of its declaration. v1.34.4 puts the length first.
  [[nodiscard]] std::string vendor_hash() const {
    const auto members = [](const Cursor& object, std::string_view order) {
      std::vector<std::string> parts;
      for (const std::string& key : tf_list(order)) {
        const Json& value = object[key].json();
        if (!value.empty() && !tf_is_blank(value)) parts.push_back(concat('"', key, "\":", dump(value)));
      }
      return join(parts, ",");
    };
    const Cursor vendor = self["spec"]["computingVendor"];
    const std::string text = concat(
        '{', members(vendor, "name,type,authType,enable"), ",\"params\":{",
        members(vendor["params"], "defaultRegion,accessKeyPath,secretKeyPath,iamRole,configFile,extraParams"), "}}");
    return tf_hash(legacy ? concat(text.size(), ':', text) : text);
  }

  [[nodiscard]] bool vendor_untested() const {
    return !self["spec"]["computingVendor"]["type"].text().empty() &&
           vendor_hash() != self["status"]["cloudVendorConfigHash"].text();
  }

  void test_vendor(Conditions conditions) {
    Json work;
    work["computing_vendor"] = self["spec"]["computingVendor"].json();
    conditions.set("CloudVendorConnectionReady", false, "CloudVendorConnectionFailed");
    work["on_failure"]["status"]["conditions"] = conditions.json();
    conditions.set("CloudVendorConnectionReady", true, "CloudVendorConnectionOK");
    work["on_success"]["status"]["conditions"] = conditions.json();
    work["on_success"]["status"]["cloudVendorConfigHash"] = vendor_hash();
    host(self.json(), "test-cloud-connection", std::move(work), "the cloud vendor's settings have not been tested");
  }

  void roll_up(Conditions& conditions, const Snapshot::Objects& pools, std::size_t wanted) {
    TfCapacity sum;
    std::int64_t nodes = 0;
    Json ready = Json::array();
    for (const TfObject& pool : read(pools)) {
      attempt([&] {
        if (pool.phase() != "Running" || pool.meta.deleting) return;
        sum = sum + TfCapacity::read(pool["status"]);
        nodes += pool["status"]["totalNodes"].integer(0, 0, INT32_MAX);
        ready.push_back(pool.meta.name);
      });
    }
    if (pools.size() != wanted || ready.size() != wanted) return keep_checking(conditions);
    for (const char* type : {"Ready", "GPUPoolReady", "TimeSeriesDatabaseReady"})
      conditions.set(type, true, "CheckPassed");
    Json status = status_of("Running", conditions);
    sum.write(status);
    status["retryCount"] = 0;
    status["totalPools"] = wanted;
    status["totalNodes"] = nodes;
    status["totalGPUs"] = sum.gpus;
    status["readyGPUPools"] = std::move(ready);
    write_status(self.json(), std::move(status), "all its pools are running");
  }

  void keep_checking(Conditions& conditions) {
    const std::int64_t retries = self["status"]["retryCount"].integer(0, 0, INT64_MAX - 1);
    conditions.set("GPUPoolReady", false, "StillChecking");
    Json status = status_of("Updating", conditions);
    const bool only_counts = !patch_changes(self["status"].json(), status);
    status["retryCount"] = retries + 1;
    write_status(self.json(), std::move(status), "not every pool is running");
    actions.back().counts_retry = only_counts;
    const std::uint64_t longest = std::uint64_t{3000} << std::min<std::int64_t>(retries, 10);
    const std::chrono::milliseconds drawn(dice(concat(retries)) % longest);
    requeue(std::clamp<Duration>(drawn, tf_soon, std::chrono::seconds(60)));
  }
};

}  // namespace detail

namespace tensor_fusion {

GPUALLOC_DECL Planner cluster_planner(const Keys& keys) {
  return detail::tf_planner<detail::TfClusterPass>(keys, "TensorFusionCluster", "TensorFusionCluster,GPUPool",
                                                   R"({"seed": 0})");
}

}  // namespace tensor_fusion
}  // namespace gpualloc
