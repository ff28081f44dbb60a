#pragma once

#include <algorithm>
#include <gpualloc/core/finding.hpp>
#include <gpualloc/kube/detail/conditions.hpp>
#include <gpualloc/kube/detail/satisfied.hpp>
#include <gpualloc/kube/snapshot.hpp>
#include <gpualloc/tensor_fusion/keys.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

/// An observed object with its metadata read. Its cursors last only while it stays where it is.
class TfObject {
 public:
  /// @throws Error if the metadata is malformed.
  explicit TfObject(const Json& object) : label(peek_label(kind_of(object), object)), json_(&object) {
    meta = read_meta(Cursor(object, {label}));
  }

  [[nodiscard]] const Json& json() const noexcept { return *json_; }
  Cursor operator[](std::string_view key) const { return Cursor(*json_, {label})[key]; }
  [[nodiscard]] std::string phase() const { return (*this)["status"]["phase"].text(); }
  [[nodiscard]] std::string label_of(std::string_view key) const { return std::string(meta.label(key).value_or("")); }

  /// The owner reference that is marked as the controller, if any.
  [[nodiscard]] std::optional<Cursor> controller() const {
    for (const Cursor& owner : (*this)["metadata"]["ownerReferences"].items()) {
      if (owner["controller"].boolean()) return owner;
    }
    return std::nullopt;
  }

  std::string label;  ///< `GPUPool p`
  kube::Meta meta;

 private:
  const Json* json_;
};

/// A pod, with what the planners ask about it.
struct TfPod : TfObject {
  std::string node = (*this)["spec"]["nodeName"].text();
  std::string state = (*this)["status"]["phase"].text("Pending");
  std::string ip = (*this)["status"]["podIP"].text();
  std::optional<Time> ready_since{};
  std::int64_t restarts = 0;

  explicit TfPod(const Json& object) : TfObject(object) {
    const Conditions conditions((*this)["status"]["conditions"]);
    if (conditions.is_true("Ready")) {
      ready_since = parse_rfc3339(conditions.find("Ready")->last_transition_time).value_or(never);
    }
    for (const Cursor& container : (*this)["status"]["containerStatuses"].items()) {
      restarts = std::max(restarts, container["restartCount"].integer());
    }
  }

  [[nodiscard]] bool stopped() const { return state == "Succeeded" || state == "Failed"; }
  [[nodiscard]] bool ready() const { return state == "Running" && ready_since; }
};

/// TFLOPS and VRAM.
struct TfResources {
  Quantity tflops{};
  Quantity vram{};

  /// From `{tflops, vram}`.
  static TfResources read(const Cursor& both) { return {both["tflops"].quantity(), both["vram"].quantity()}; }

  /// From, and to, the status fields `<stem>TFlops` and `<stem>VRAM`.
  static TfResources read(const Cursor& status, const std::string& stem) {
    return {status[stem + "TFlops"].quantity(), status[stem + "VRAM"].quantity()};
  }
  void write(Json& status, const std::string& stem) const {
    status[stem + "TFlops"] = to_string(tflops);
    status[stem + "VRAM"] = to_string(vram);
  }

  [[nodiscard]] bool covers(const TfResources& other) const noexcept {
    return tflops >= other.tflops && vram >= other.vram;
  }
  friend TfResources operator+(const TfResources& a, const TfResources& b) {
    return {a.tflops + b.tflops, a.vram + b.vram};
  }
  friend TfResources operator-(const TfResources& a, const TfResources& b) {
    return {a.tflops - b.tflops, a.vram - b.vram};
  }
  friend bool operator==(const TfResources&, const TfResources&) = default;
};

/// The eight TFLOPS and VRAM fields that a node, a pool and a cluster all report, and its number of GPUs.
struct TfCapacity {
  TfResources total{};
  TfResources available{};
  TfResources oversold{};
  TfResources oversold_available{};
  std::int64_t gpus = 0;

  static TfCapacity read(const Cursor& status) {
    return {TfResources::read(status, "total"), TfResources::read(status, "available"),
            TfResources::read(status, "virtual"), TfResources::read(status, "virtualAvailable"),
            status["totalGPUs"].integer(0, 0, INT32_MAX)};
  }
  /// The number of GPUs is left to the caller, since a node's is the hypervisor's to write.
  void write(Json& status) const {
    total.write(status, "total");
    available.write(status, "available");
    oversold.write(status, "virtual");
    oversold_available.write(status, "virtualAvailable");
  }
  friend TfCapacity operator+(const TfCapacity& a, const TfCapacity& b) {
    return {a.total + b.total, a.available + b.available, a.oversold + b.oversold,
            a.oversold_available + b.oversold_available, a.gpus + b.gpus};
  }
};

/// The items of a comma-separated list, trimmed, without the empty ones.
inline std::vector<std::string> tf_list(std::optional<std::string_view> text) {
  std::vector<std::string> items;
  for (const std::string_view item : split(text.value_or(""), ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

/// A value of an object that may be malformed, as text; empty if there is none. It never throws.
inline std::string tf_peek(const Json& object, std::initializer_list<std::string_view> path) {
  const Json* at = &object;
  for (const std::string_view key : path) at = &member_of(*at, key);
  return at->is_structured() ? std::string() : Cursor(*at, {}).text();
}

/// Whether `text` is a quantity equal to `observed`, however either is spelt.
inline bool tf_same_quantity(const Json& observed, const Json& text) {
  try {
    return !observed.is_null() && Cursor(observed, {}).quantity() == Cursor(text, {}).quantity();
  } catch (const Error&) {
    return false;
  }
}

/// The pool that a GPUNode or a claim is labelled with; empty if none.
inline std::string tf_pool_of(const kube::Meta& meta, const tensor_fusion::Keys& keys) {
  for (const auto& [key, value] : meta.labels) {
    if (key.starts_with(keys.pool_prefix) && value == "true") return key.substr(keys.pool_prefix.size());
  }
  return {};
}

/// The SchedulingConfigTemplate of a pool. Null if it names none, or that one is missing.
inline const Json* tf_template_of(const Json& pool, const Snapshot& observed) {
  const std::string name = tf_peek(pool, {"spec", "schedulingConfigTemplate"});
  return name.empty() ? nullptr : observed.find("SchedulingConfigTemplate", {"", name});
}

/// The finding for a pool that names a template which is missing.
inline std::optional<Finding> tf_missing_template(const Json& pool, const Snapshot& observed) {
  const std::string name = tf_peek(pool, {"spec", "schedulingConfigTemplate"});
  if (name.empty() || tf_template_of(pool, observed) != nullptr) return std::nullopt;
  return finding("missing", {peek_label("GPUPool", pool), "spec.schedulingConfigTemplate"},
                 quote(name) + " is not a SchedulingConfigTemplate, so the default mode applies");
}

/// One of a field's fixed words; the first if it is absent. @throws Error for any other.
inline std::string tf_word(const Cursor& field, std::initializer_list<std::string_view> words) {
  std::string text = field.text();
  if (text.empty()) return std::string(*words.begin());
  if (std::ranges::find(words, text) == words.end()) throw field.expected("one of " + join(words, ", "));
  return text;
}

/// `spec.placement.mode` of a SchedulingConfigTemplate.
inline std::string tf_placement_mode(const TfObject& config) {
  return tf_word(config["spec"]["placement"]["mode"], {"NodeCompactGPULowLoad", "CompactFirst", "LowLoadFirst"});
}

}  // namespace gpualloc::detail
