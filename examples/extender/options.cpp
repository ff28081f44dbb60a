#include "options.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <gpualloc/core/error.hpp>
#include <string_view>

namespace extender {
namespace {

struct Option {
  std::string_view name;
  std::string_view value;  // What the help calls it. A switch has none.
  std::string_view otherwise;
  std::string_view meaning;
};

constexpr auto all_options = std::to_array<Option>({
    {"--kubeconfig", "FILE", "", "default: $KUBECONFIG, or else the pod's service account"},
    {"--service-account", "DIR", "/var/run/secrets/kubernetes.io/serviceaccount", "where that is mounted"},
    {"--config", "FILE", "", "HAMi's device configuration, as YAML or JSON; default: that of HAMi's chart"},
    {"--config-changes", "FILE", "", "is laid over it"},
    {"--unknown-keys", "refuse|warn", "refuse", "in either file"},
    {"--node-label-selector", "K=V,...", "", "only these nodes are read"},
    {"--winner-only", "", "false", "filter passes only the best node, as HAMi's does"},
    {"--preempt", "", "false", "evict lower-priority pods for a pod that lacks only devices"},
    {"--events", "all|warnings|none", "all", "the Events to record on pods"},
    {"--address", "ADDRESS", "127.0.0.1", "for the scheduler's verbs; whoever reaches them can bind pods"},
    {"--port", "PORT", "8888", "for the verbs, the probes and the metrics"},
    {"--max-body-mib", "N", "64", "the largest request for a verb"},
    {"--public-address", "ADDRESS", "127.0.0.1", "for the next two ports"},
    {"--metrics-port", "PORT", "0", "for the probes and the metrics alone; 0 is none"},
    {"--webhook-port", "PORT", "0", "for the admission webhook, over TLS; 0 is none"},
    {"--tls-cert-file", "FILE", "", "the webhook's certificate; a new one is used as soon as it is there"},
    {"--tls-key-file", "FILE", "", "its key"},
    {"--namespace", "NAME", "gpualloc", "of the Leases"},
    {"--lease", "NAME", "gpualloc-extender", "by which the replicas elect a leader"},
    {"--scheduler-lease", "NAME", "", "lead only while the kube-scheduler of this host name holds that Lease"},
    {"--lease-seconds", "N", "15", "until a silent leader is replaced"},
    {"--lock-wait-seconds", "N", "10", "how long a bind waits for a locked node"},
    {"--page-size", "N", "500", "objects in each page of a listing"},
    {"--print-scheduler-config", "FILE", "", "print that file with its extender's managedResources set, and exit"},
    {"--output", "FILE", "/dev/stdout", "where to print it"},
});

}  // namespace

Options::Options(const std::vector<std::string>& words) {
  for (const Option& option : all_options) values_.emplace(option.name, option.otherwise);
  if (const char* file = std::getenv("KUBECONFIG")) values_["--kubeconfig"] = file;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::size_t equals = words[at].find('=');
    const std::string name = words[at].substr(0, equals);
    const auto* const option = std::ranges::find(all_options, name, &Option::name);
    if (option == all_options.end()) throw gpualloc::Error({name}, "is not an option; see --help");
    if (equals != std::string::npos) {
      values_[name] = words[at].substr(equals + 1);
    } else if (option->value.empty()) {
      values_[name] = "true";
    } else if (++at < words.size()) {
      values_[name] = words[at];
    } else {
      throw gpualloc::Error({name}, "needs a value");
    }
  }
}

std::string Options::help() {
  std::string text = "Usage: example_extender [--OPTION VALUE]...\n";
  for (const Option& option : all_options) {
    std::string line = "  ";
    line.append(option.name).append(" ").append(option.value).resize(34, ' ');
    line += option.meaning;
    if (!option.value.empty() && !option.otherwise.empty()) line.append("; default: ").append(option.otherwise);
    text += line + '\n';
  }
  return text;
}

int Options::number(const std::string& name, int least, int most) const {
  const std::string& text = values_.at(name);
  int value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status == std::errc() && end == text.data() + text.size() && value >= least && value <= most) return value;
  throw gpualloc::Error({name, text}, "is not a number from " + std::to_string(least) + " to " + std::to_string(most));
}

const std::string& Options::one_of(const std::string& name, const std::vector<std::string>& choices) const {
  const std::string& text = values_.at(name);
  if (std::ranges::count(choices, text) > 0) return text;
  std::string listed;
  for (const std::string& choice : choices) listed += (listed.empty() ? "" : " or ") + choice;
  throw gpualloc::Error({name, text}, "is not " + listed);
}

}  // namespace extender
