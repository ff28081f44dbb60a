#pragma once

// v1.34.4 has no claims. A pool buys by creating a GPUNode, whose pass has the host create and terminate the
// instance. The Node gets another name, and boots with a label that names its GPUNode.

#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <optional>
#include <string>

namespace gpualloc::detail {

inline bool tf_is_bought(const Json& gpu_node) { return tf_peek(gpu_node, {"spec", "manageMode"}) == "Provisioned"; }

/// Whether a GPUNode was bought, and has not been told its Node yet.
inline bool tf_awaits_node(const Json& gpu_node) {
  return tf_is_bought(gpu_node) && tf_peek(gpu_node, {"status", "kubernetesNodeName"}).empty();
}

/// A GPUNode's `spec.cloudVendorParam`; null if it has none. @throws Error if it is malformed.
inline Json tf_cloud_parameters(const TfObject& gpu_node) {
  const Cursor text = gpu_node["spec"]["cloudVendorParam"];
  if (text.text().empty()) return {};
  Json parameters = text.parse([](std::string_view json, const Field& field) { return parse_json(json, field); });
  if (!parameters.is_object()) throw text.expected("a JSON object");
  return parameters;
}

/// A bought GPUNode's first status. It has the totals on offer, so that the pool does not buy them again.
inline Json tf_offered_status(const TfObject& gpu_node) {
  const Json parameters = tf_cloud_parameters(gpu_node);
  const Cursor offer(parameters, {gpu_node.label, "spec.cloudVendorParam"});
  Json status;
  status["phase"] = "Pending";
  TfResources{offer["TFlopsOffered"].quantity(), offer["VRAMOffered"].quantity()}.write(status, "total");
  status["totalGPUs"] = offer["GPUDeviceOffered"].integer(0, 0, INT32_MAX);
  return status;
}

/// The `computingVendor` of the cluster that the pass's GPUNode is labelled with; null if there is none.
inline Json tf_computing_vendor(const TfPass& pass) {
  const Json* cluster = pass.observed.find("TensorFusionCluster", {"", pass.self.label_of(pass.keys.cluster)});
  return cluster == nullptr ? Json() : TfObject(*cluster)["spec"]["computingVendor"].json();
}

/// The pass of a GPUNode that `tf_awaits_node`. Discovery erases an instance's ID, so a Node counts as proof too.
inline void tf_await_node(TfPass& pass) {
  const TfObject& self = pass.self;
  pass.requeue(std::chrono::seconds(10));
  if (self.phase().empty()) pass.write_status(self.json(), tf_offered_status(self), "it is new");
  const bool exists = !self["status"]["nodeInfo"]["instanceID"].text().empty() ||
                      !pass.observed.labelled("Node", pass.keys.node_provisioner, self.meta.name).empty();
  Json work;
  work["parameters"] = tf_cloud_parameters(self);
  if (exists || work["parameters"].is_null()) return;
  work["computing_vendor"] = tf_computing_vendor(pass);
  if (work["computing_vendor"].is_null()) {
    return pass.fail(Error({self.label, pass.keys.cluster}, "names no TensorFusionCluster with a computingVendor"));
  }
  pass.host(self.json(), "create-instance", std::move(work), "it was bought, and has no instance");
  pass.depends_on_release = true;
}

/// Asks for the end of a deleting GPUNode's instance. False if that cannot be done, and the GPUNode may go.
inline bool tf_terminate_instance(TfPass& pass) {
  const TfObject& self = pass.self;
  Json work;
  work["instance_id"] = self["status"]["nodeInfo"]["instanceID"].text();
  work["region"] = self["status"]["nodeInfo"]["region"].text();
  work["computing_vendor"] = tf_computing_vendor(pass);
  if (tf_is_blank(work["instance_id"]) || work["computing_vendor"].is_null()) {
    pass.warn("orphaned", "OrphanedNode", "has no instance ID or no cluster, so its instance must be ended by hand");
    return false;
  }
  std::vector<std::string> finalizers = finalizers_of(self.json());
  std::erase(finalizers, pass.keys.finalizer);
  work["on_success"]["metadata"]["finalizers"] = finalizers;
  work["on_success"]["metadata"]["uid"] = self.meta.uid;
  pass.host(self.json(), "terminate-instance", std::move(work), "it is being deleted");
  pass.requeue(tf_later);
  return true;
}

}  // namespace gpualloc::detail
