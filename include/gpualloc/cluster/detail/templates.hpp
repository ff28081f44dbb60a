#pragma once

#include <algorithm>
#include <gpualloc/cluster/detail/references.hpp>
#include <gpualloc/cluster/detail/template_rules.hpp>
#include <string>
#include <utility>
#include <vector>

// From a manifest to the pods that its controller would submit.
namespace gpualloc::detail {

struct PodTemplate {
  Json pod;
  std::int64_t replicas = 1;
  bool templated = false;  // False for a Pod itself.
  bool per_node = false;
  const Json* workload = nullptr;  // The manifest that it is a template of.
  std::vector<Note> doubts{};
  std::vector<Note> notes{};
};

inline TypeMeta stated_type(const Json& object) {
  return {own_kind(object), std::string(text_in(object, "apiVersion"))};
}

/// Reads the templates of one workload by the rules of its kind. The workload must outlive it.
class TemplateReader {
 public:
  TemplateReader(const Json& workload, std::string label)
      : label_(std::move(label)), root_(workload, {label_}), own_(read_meta(root_, "default")) {}
  TemplateReader(const TemplateReader&) = delete;
  TemplateReader& operator=(const TemplateReader&) = delete;
  ~TemplateReader() = default;

  /// Empty if it is no workload. @throws Error if it is one, and is malformed or has no template.
  std::vector<PodTemplate> read() && {
    const std::vector<const TemplateRule*> rules = rules_for(stated_type(root_.json()));
    for (const TemplateRule* rule : rules) read_parts(*rule);
    if (!rules.empty() && found_.empty()) {
      const std::string_view first = rules.front()->part;
      throw walk(root_["spec"], first.substr(0, first.find("|*"))).error("is missing");
    }
    return std::move(found_);
  }

 private:
  using Form = TemplateRule::Form;

  /// A manifest without an `apiVersion` is of the first group that has its kind, but a Service is the core one.
  [[nodiscard]] std::vector<const TemplateRule*> rules_for(const TypeMeta& type) const {
    std::vector<const TemplateRule*> rules;
    for (const TemplateRule& rule : template_rules) {
      if (!type.is(rule.group, rule.kind) || (type.api_version.empty() && type.kind == "Service")) continue;
      if (rules.empty() || rules.front()->group == rule.group) rules.push_back(&rule);
    }
    const Json& spec = root_["spec"].json();
    const bool looks_it =
        spec.contains("template") &&
        (type.kind.empty() || (spec["template"].contains("spec") && spec["template"]["spec"].contains("containers")));
    if (rules.empty() && looks_it) rules.push_back(&common_template_rule);
    return rules;
  }

  [[nodiscard]] Cursor walk(Cursor from, std::string_view path) const {
    if (path.starts_with('^')) return walk(root_["spec"], path.substr(1));
    if (path.empty()) return from;
    for (const std::string_view key : split(path, '|')) from = from[key];
    return from;
  }

  void read_parts(const TemplateRule& rule) {
    const bool each = rule.part.ends_with("|*");
    const Cursor parts = walk(root_["spec"], each ? rule.part.substr(0, rule.part.size() - 2) : rule.part);
    if (!parts) return;
    if (!each) return read_part(rule, parts, rule.role);
    if (parts.json().is_object()) {
      for (const auto& [role, part] : parts.members()) read_part(rule, part, lower(role));
      return;
    }
    std::size_t number = 0;
    for (const Cursor& part : parts.items())
      read_part(rule, part, part["name"].text(part["groupName"].text(concat(number++))));
  }

  [[nodiscard]] std::int64_t factor(const Cursor& part, const TemplateRule::Factor& rule) const {
    const auto number = [&](std::string_view path, std::int64_t otherwise) {
      return path.empty() ? otherwise : walk(part, path).integer(otherwise, 0, INT32_MAX);
    };
    const std::int64_t given = std::max(number(rule.path, rule.otherwise), number(rule.at_least, 0));
    return std::max<std::int64_t>(std::min(given, number(rule.at_most, INT32_MAX)) - rule.less, 0);
  }

  void read_part(const TemplateRule& rule, const Cursor& part, std::string_view role) {
    const std::int64_t times = factor(part, rule.times);
    if (times == 0 && rule.times.less > 0) return;  // The group is its leader alone.
    const bool suspended = !rule.suspended.empty() && walk(part, rule.suspended).boolean();
    PodTemplate made{Json::object(), suspended ? 0 : factor(part, rule.count) * times, true,
                     rule.form == Form::per_node};

    const bool lacks_own = !rule.other_pod.empty() && !walk(part, rule.pod);
    const Cursor source = walk(part, lacks_own ? rule.other_pod : rule.pod).required();
    const Cursor meta = rule.form == Form::inline_spec ? source : source["metadata"];
    TextMap labels = meta["labels"].text_map();
    if (!rule.revision_label.empty()) labels.try_emplace(std::string(rule.revision_label), "new-revision");
    Json& pod = made.pod;
    pod["kind"] = "Pod";
    pod["metadata"]["namespace"] = own_.ns;
    const std::string& name = own_.name.empty() ? own_.generate_name : own_.name;
    pod["metadata"]["generateName"] = concat(name, role.empty() ? "" : "-", role).substr(0, 252) + '-';
    pod["metadata"]["labels"] = labels;
    pod["metadata"]["annotations"] = meta["annotations"].text_map();
    const Cursor spec = rule.form == Form::inline_spec ? source : source["spec"].required();
    std::ignore = spec["containers"].items();
    std::ignore = spec["tolerations"].items();
    pod["spec"] = spec.json();

    if (!rule.scheduler.empty() && !spec["schedulerName"])
      pod["spec"]["schedulerName"] = root_["spec"]["schedulerName"].text(rule.scheduler);
    if (rule.form == Form::per_node) tolerate_as_daemon(pod["spec"], spec["hostNetwork"].boolean());
    if (rule.form == Form::with_proxy) add_queue_proxy(made);
    if (rule.form == Form::inline_spec) add_model_server(source, made);
    for (const Cursor& claim : root_["spec"]["volumeClaimTemplates"].items()) {
      made.doubts.push_back(
          {"volume", concat("volume claim template ", quote(claim["metadata"]["name"].text()),
                            " gives each pod a claim, and where it can be provisioned is not judged")});
    }
    found_.push_back(std::move(made));
  }

  static void tolerate_as_daemon(Json& spec, bool host_network) {
    const auto tolerate = [&](std::string_view condition, const char* effect) {
      Json& added = spec["tolerations"].emplace_back();
      added["key"] = concat("node.kubernetes.io/", condition);
      added["operator"] = "Exists";
      added["effect"] = effect;
    };
    for (const char* condition : {"not-ready", "unreachable"}) tolerate(condition, "NoExecute");
    for (const char* condition : {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"})
      tolerate(condition, "NoSchedule");
    if (host_network) tolerate("network-unavailable", "NoSchedule");
  }

  static void add_queue_proxy(PodTemplate& made) {
    Json& proxy = made.pod["spec"]["containers"].emplace_back();
    proxy["name"] = "queue-proxy";
    proxy["resources"]["requests"]["cpu"] = "25m";
    made.notes.push_back({"template", "Knative's queue-proxy container is counted with its default of 25m CPU"});
  }

  /// KServe makes the main container of `model`, or of a member that is named for a framework. The pods of an
  /// InferenceService also get its own labels and annotations.
  void add_model_server(const Cursor& part, PodTemplate& made) const {
    Json& metadata = made.pod["metadata"];
    for (const auto& [key, value] : own_.labels) metadata["labels"].emplace(key, value);
    for (const auto& [key, value] : own_.annotations) metadata["annotations"].emplace(key, value);
    for (const char* server : {"model", "sklearn", "xgboost", "tensorflow", "pytorch", "triton", "onnx", "huggingface",
                               "pmml", "lightgbm", "paddle", "art"}) {
      if (!part[server]) continue;
      if (!part[server]["resources"])
        made.doubts.push_back(
            {"template", concat(server, " has no resources, and its ServingRuntime may supply some")});
      Json& containers = made.pod["spec"]["containers"];
      if (containers.is_null()) containers = Json::array();
      containers.insert(containers.begin(), part[server].json());
    }
    if (part["workerSpec"])
      made.doubts.push_back({"template", "workerSpec adds workers, whose number depends on KServe's release"});
  }

  std::string label_;
  Cursor root_;
  kube::Meta own_;
  std::vector<PodTemplate> found_;
};

/// A Pod as it is, the templates of a workload, or nothing for any other object. The object must outlive them.
/// @throws Error if it is a workload and is malformed.
inline std::vector<PodTemplate> templates_of(const Json& object, const ObjectLookup& find) {
  const TypeMeta type = stated_type(object);
  const bool has_template = object.contains("spec") && object["spec"].contains("template");
  if (type.is("", "Pod") || (type.kind.empty() && !has_template)) return {{object}};
  const std::string label = peek_label(type.kind.empty() ? "workload" : type.kind, object, "default");
  const Cursor root(object, {label});
  const std::optional<Resolved> resolved = resolve(root, type, root["metadata"]["namespace"].text("default"), find);
  std::vector<PodTemplate> all = TemplateReader(resolved ? resolved->workload : object, label).read();
  for (PodTemplate& one : all) {
    one.workload = &object;
    if (resolved) one.doubts.insert(one.doubts.end(), resolved->doubts.begin(), resolved->doubts.end());
  }
  return all;
}

/// Whether a pod's spec is anywhere in it.
inline bool holds_pod_spec(const Json& value) {
  if (!value.is_structured()) return false;
  if (value.contains("containers") && value["containers"].is_array()) return true;
  return std::any_of(value.begin(), value.end(), holds_pod_spec);
}

}  // namespace gpualloc::detail
