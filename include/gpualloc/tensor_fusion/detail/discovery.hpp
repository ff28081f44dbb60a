#pragma once

// The Job by which v1.34.4 learns a node's GPUs. In the current release the hypervisor does that.

#include <gpualloc/tensor_fusion/detail/pass.hpp>
#include <gpualloc/tensor_fusion/detail/spec_edit.hpp>
#include <string>

namespace gpualloc::detail {

inline constexpr std::string_view tf_discovery_prefix = "node-discovery-";

/// Terms are alternatives, so the node is added to each one of the template's.
inline void tf_require_node(Json& spec, const Cursor& given, const std::string& node) {
  constexpr const char* required = "requiredDuringSchedulingIgnoredDuringExecution";
  Json terms = Json::array();
  for (const Cursor& term : given["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"].items()) {
    std::ignore = term["matchFields"].items();
    terms.push_back(term.json());
  }
  if (terms.empty()) terms.emplace_back();
  for (Json& term : terms) {
    Json& field = term["matchFields"].emplace_back();
    field["key"] = "metadata.name";
    field["operator"] = "In";
    field["values"].push_back(node);
  }
  spec["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"] = std::move(terms);
}

/// Creates the Job of the pass's GPUNode, if that is missing. @throws Error if the pool has no template for it.
inline void tf_discover(TfPass& pass, const TfObject& pool, const std::string& node) {
  const ObjectName name{pass.options["hypervisor_namespace"].text(), concat(tf_discovery_prefix, pass.self.meta.name)};
  if (pass.observed.find("Job", name) != nullptr) return;
  const Cursor source = pool["spec"]["componentConfig"]["nodeDiscovery"]["podTemplate"]["template"].required();
  tf_check_template(source);
  if (source["spec"]["containers"].items().empty()) throw source["spec"]["containers"].error("is missing");

  Json pod = source.json();
  pod["metadata"]["labels"][pass.keys.component] = "node-discovery";
  Json& spec = pod["spec"];
  spec["enableServiceLinks"] = false;
  tf_put(spec["tolerations"], "key", "NoSchedule")["operator"] = "Exists";
  tf_require_node(spec, source["spec"], node);
  tf_set_env(spec["containers"][0], "NODE_DISCOVERY_REPORT_GPU_NODE", pass.self.meta.name);

  Json job = pass.child("Job", name.name, pass.self);
  job["metadata"]["namespace"] = name.ns;
  for (const char* part : {"labels", "annotations"}) {
    if (pod["metadata"].contains(part)) job["metadata"][part] = pod["metadata"][part];
  }
  job["spec"]["ttlSecondsAfterFinished"] = 36000;
  job["spec"]["template"] = std::move(pod);
  pass.create(std::move(job), "the node's GPUs are to be discovered");
}

}  // namespace gpualloc::detail
