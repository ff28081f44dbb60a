#pragma once

#include <gpualloc/core/note.hpp>
#include <gpualloc/kube/detail/scheduling.hpp>
#include <gpualloc/tensor_fusion/indices.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc {
namespace detail {

/// No object records when an index was given, so this is when its holder was bound, or else created.
inline std::optional<Time> starting_since(const Owner& pod, const Json& pods) {
  std::optional<Time> time;
  for_each_object(pods, [&](const Json& object, const std::string& kind) {
    if (kind != "Pod" || peek_meta(object, "name") != pod.name()) return;
    const std::string label = peek_label("pod", object, "default");
    if (label != object_label("pod", pod.ns(), pod.name())) return;
    time = Scheduling::read(Cursor(object, {label})).since;
    if (!time) time = parse_rfc3339(peek_meta(object, "creationTimestamp"));
  });
  return time;
}

inline std::optional<Note> index_note(const kube::Pod& pod, std::uint32_t claimed, const Json& pods,
                                      std::string_view domain) {
  tensor_fusion::Indices indices(domain);
  indices.sync(pods, Time());
  const std::vector<Owner> holders = indices.locks().holders(pod.node_name, claimed);
  if (holders.empty()) return std::nullopt;
  const std::string index = concat("index ", claimed, " on node ", printable(pod.node_name));
  for (const Owner& holder : holders) {
    if (holder.is(pod.owner())) continue;
    return Note{"index", concat("it needs ", index, ", held by ", pod_label(holder), ", which has been starting",
                                since(starting_since(holder, pods)))};
  }
  return Note{"index", concat("it holds ", index, ", and has been starting", since(starting_since(pod.owner(), pods)))};
}

}  // namespace detail

namespace tensor_fusion {

/// TensorFusion's part of why a stored pod is not running: a `missed-webhook`, that it `awaits-gpus`, and who holds
/// the `index` that it needs. `pods` is a listing with at least the workers that are starting on its node.
/// @throws Error if the pod or its claim is malformed.
inline std::vector<Note> pod_state(const kube::Pod& pod, const Json& pods, const Keys& keys = Keys()) {
  std::vector<Note> notes;
  if (pod.stopped()) return notes;
  if (pod.meta.label(keys.host_port) == "auto" && !pod.meta.annotation(keys.port_number))
    notes.push_back(
        {"missed-webhook", "it asks for a host port and was given none; check the webhook and create the pod again"});
  if (pod.phase == "Running" || !detail::is_tf_worker(pod.meta, keys)) return notes;
  if (pod.meta.annotation(keys.gpu_pool) && !detail::tf_held_gpus(pod.meta, keys))
    notes.push_back({"awaits-gpus", "TensorFusion has given it no GPUs yet"});
  const auto claimed = decode_claim(pod, keys);
  if (!claimed)
    notes.push_back(
        {"missed-webhook", "it is a worker with no index claim; check the webhook and create the pod again"});
  if (!claimed || pod.node_name.empty()) return notes;
  if (auto note = detail::index_note(pod, *claimed, pods, keys.domain)) notes.push_back(*std::move(note));
  return notes;
}

}  // namespace tensor_fusion
}  // namespace gpualloc
