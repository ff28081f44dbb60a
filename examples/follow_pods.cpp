// The calls of a controller that follows Kubernetes objects, with constants in place of its I/O.

#include <gpualloc/core/locked.hpp>
#include <gpualloc/tensor_fusion/host_ports.hpp>
#include <iostream>

using namespace gpualloc;

constexpr std::string_view listing = R"({"kind": "PodList", "metadata": {"resourceVersion": "7"}, "items": []})";
constexpr std::string_view request = R"({"request": {"uid": "1", "operation": "CREATE", "object": {
  "metadata": {"namespace": "ml", "name": "web",
               "labels": {"tensor-fusion.ai/host-port": "auto", "tensor-fusion.ai/port-name": "ssh"}},
  "spec": {"containers": [{"name": "main", "ports": [{"name": "ssh", "containerPort": 22}]}]}}}})";
constexpr std::string_view event = R"({"type": "ADDED", "object": {
  "metadata": {"namespace": "ml", "name": "other", "uid": "6f1c", "resourceVersion": "8"},
  "spec": {"containers": [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 42001}]}]}}})";

int main() {
  const auto now = [] { return Time(std::chrono::system_clock::now()); };
  Locked<tensor_fusion::HostPorts> ports;

  const Time asked = now();  // Before the list request is sent.
  ports->sync(parse_json(listing), now(), {.at = asked});

  ports->apply(parse_json(event), now());  // For each line of the watch.

  const Admitter admit = [&](const Json& pod, const AdmissionOptions& how) { return ports->admit(pod, now(), how); };
  std::cout << review(parse_json(request), {admit}) << '\n';  // The webhook's answer.

  ports->expire(now());  // Every few seconds.

  const std::size_t held = ports->ports().holdings().size();
  ports->expire(now() + default_reservation);  // The admitted pod was never stored.
  return held == 2 && ports->ports().holdings().size() == 1 ? 0 : 1;
}
