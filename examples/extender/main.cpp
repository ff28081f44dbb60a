// A scheduler extender for kube-scheduler. docs/extender.md says how to run it.

#include <httplib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <random>
#include <thread>

#include "controller.hpp"

namespace extender {
namespace {

using namespace std::chrono_literals;

constexpr const char* help_text = R"(Usage: example_extender [--OPTION VALUE]...
  --kubeconfig FILE      default: $KUBECONFIG, or else the pod's service account
  --service-account DIR  default: /var/run/secrets/kubernetes.io/serviceaccount
  --config FILE          HAMi's device configuration, as YAML or JSON; default: that of HAMi's chart
  --address ADDRESS      to listen on; default: 127.0.0.1
  --port PORT            default: 8888
  --namespace NAME       of the Lease; default: gpualloc
  --lease NAME           default: gpualloc-extender
  --lease-seconds N      default: 15
  --lock-wait-seconds N  how long a bind waits for a locked node; default: 10
  --page-size N          objects in each page of a listing; default: 500
)";

/// Binds wait in their threads, so some threads are kept for the other calls.
constexpr int server_threads = 256;
constexpr int most_binds = 224;

std::atomic<bool> stop_asked = false;

class Options {
 public:
  explicit Options(const std::vector<std::string>& words) {
    if (const char* file = std::getenv("KUBECONFIG")) values_["--kubeconfig"] = file;
    for (std::size_t at = 0; at < words.size(); ++at) {
      const std::size_t equals = words[at].find('=');
      const std::string name = words[at].substr(0, equals);
      if (!values_.contains(name)) throw gpualloc::Error({name}, "is not an option; see --help");
      if (equals == std::string::npos && at + 1 == words.size()) throw gpualloc::Error({name}, "needs a value");
      values_[name] = equals == std::string::npos ? words[++at] : words[at].substr(equals + 1);
    }
  }

  const std::string& operator[](const std::string& name) const { return values_.at(name); }

  [[nodiscard]] int number(const std::string& name, int least, int most) const {
    const std::string& text = values_.at(name);
    int value = 0;
    const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (status == std::errc() && end == text.data() + text.size() && value >= least && value <= most) return value;
    throw gpualloc::Error({name, text},
                          "is not a number from " + std::to_string(least) + " to " + std::to_string(most));
  }

 private:
  std::map<std::string, std::string> values_{{"--kubeconfig", ""},
                                             {"--service-account", "/var/run/secrets/kubernetes.io/serviceaccount"},
                                             {"--config", ""},
                                             {"--address", "127.0.0.1"},
                                             {"--port", "8888"},
                                             {"--namespace", "gpualloc"},
                                             {"--lease", "gpualloc-extender"},
                                             {"--lease-seconds", "15"},
                                             {"--lock-wait-seconds", "10"},
                                             {"--page-size", "500"}};
};

std::string own_identity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data() + ('_' + std::to_string(std::random_device()()));
}

bool attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const std::exception& problem) {
    log(problem.what());
    return false;
  }
}

/// Calls `step` for as long as the process lives, and waits longer after each failure in a row.
void repeat(std::function<void()> step) {
  std::thread([step = std::move(step)] {
    for (auto pause = 100ms;; std::this_thread::sleep_for(pause)) {
      pause = attempt(step) ? 100ms : std::min(pause * 2, 2000ms);
    }
  }).detach();
}

void add_routes(httplib::Server& server, Controller& controller) {
  const auto verb = [&](const std::string& name, Json (Controller::*call)(const Json&)) {
    server.Post('/' + name, [&controller, name, call](const httplib::Request& request, httplib::Response& response) {
      static std::atomic<int> binds = 0;
      const int weight = name == "bind" ? 1 : 0;
      const bool crowded = binds.fetch_add(weight) >= most_binds;
      Json answer;
      try {
        if (crowded && weight == 1) throw std::runtime_error("too many binds are waiting");
        answer = (controller.*call)(gpualloc::parse_json(request.body, {"extender arguments"}));
      } catch (const std::exception& problem) {
        answer = Json::object_t{{"Error", problem.what()}};
        if (name == "prioritize") response.status = 400;  // Its answer has no room for an error.
        if (name == "bind") log(std::string("bind: ") + problem.what());
      }
      binds -= weight;
      response.set_content(answer.dump(-1, ' ', false, Json::error_handler_t::replace), "application/json");
    });
  };
  verb("filter", &Controller::filter);
  verb("prioritize", &Controller::prioritize);
  verb("bind", &Controller::bind);
  server.Get("/healthz", [](const auto&, httplib::Response& response) { response.set_content("ok\n", "text/plain"); });
  server.Get("/readyz", [&](const auto&, httplib::Response& response) {
    response.status = controller.ready() ? 200 : 503;
    response.set_content(response.status == 200 ? "ok\n" : "not the leader\n", "text/plain");
  });
  server.Get("/metrics", [&](const auto&, httplib::Response& response) {
    response.set_content(controller.metrics(), "text/plain; version=0.0.4; charset=utf-8");
  });
}

void open_port(httplib::Server& server, const std::string& address, int port) {
  server.new_task_queue = [] { return new httplib::ThreadPool(server_threads); };
  server.set_keep_alive_max_count(1);  // A Service then takes the very next call to a new leader.
  server.set_payload_max_length(std::size_t{64} << 20U);
  server.set_tcp_nodelay(true);
  // httplib would let two processes share the port, and queues only five connections.
  const auto listener = std::make_shared<int>(-1);
  server.set_socket_options([listener](int socket) {
    const int yes = 1;
    setsockopt(*listener = socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  if (address.empty() || !server.bind_to_port(address, port) || listen(*listener, SOMAXCONN) != 0) {
    throw gpualloc::Error({address + ':' + std::to_string(port)}, "cannot be listened on");
  }
}

[[noreturn]] void run(const Options& options) {
  const std::string& ns = options["--namespace"];
  const std::string& lease = options["--lease"];
  const gpualloc::Election election(ns, lease, own_identity(),
                                    std::chrono::seconds(options.number("--lease-seconds", 1, 86400)));
  const std::chrono::seconds lock_wait(options.number("--lock-wait-seconds", 0, 3600));
  const int port = options.number("--port", 1, 65535);
  Api api(options["--kubeconfig"].empty() ? Credentials::in_cluster(options["--service-account"])
                                          : Credentials::from_kubeconfig(options["--kubeconfig"]),
          options.number("--page-size", 1, 100'000));
  Controller controller(api, options["--config"].empty() ? Json() : read_yaml(options["--config"]), election,
                        lock_wait);
  httplib::Server server;
  add_routes(server, controller);
  open_port(server, options["--address"], port);
  log("listening on " + options["--address"] + ':' + std::to_string(port));

  std::signal(SIGPIPE, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stop_asked = true; });
  repeat([&] { server.listen_after_bind(); });
  repeat([&] { controller.maintain(); });
  for (const char* kind : {"Node", "Pod", "ResourceQuota"}) {
    repeat([&controller, kind, version = std::string()]() mutable { controller.follow(kind, version); });
  }
  while (!stop_asked) {
    attempt([&] { controller.elect(ns, lease); });
    for (auto waited = 0ms; waited < election.period() && !stop_asked; waited += 25ms)
      std::this_thread::sleep_for(25ms);
  }
  // Binds need no draining: the next leader calls off whatever is unfinished.
  std::_Exit(attempt([&] { controller.resign(); }) ? 0 : 1);
}

}  // namespace
}  // namespace extender

int main(int count, char** arguments) {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
    std::cout << extender::help_text;
    return 0;
  }
  try {
    extender::run(extender::Options(words));
  } catch (const std::exception& problem) {
    std::cerr << "example_extender: " << problem.what() << '\n';
    return 2;
  }
}
