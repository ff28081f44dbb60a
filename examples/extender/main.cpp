// A scheduler extender for kube-scheduler, with its admission webhook. docs/extender.md says how to run it.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <thread>

#include "files.hpp"
#include "log.hpp"
#include "routes.hpp"

namespace extender {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> stop_asked = false;

std::string host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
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

Allocator make_allocator(const Options& options) {
  Json config = options["--config"].empty() ? Json() : read_yaml(options["--config"]);
  if (const Json changes = options["--config-changes"].empty() ? Json() : read_yaml(options["--config-changes"]);
      !changes.is_null())
    config.merge_patch(changes);
  return {config, options.one_of("--unknown-keys", {"refuse", "warn"}) == "warn", options.is_on("--winner-only")};
}

void print_scheduler_config(const Options& options) {
  const std::string text =
      with_managed_resources(options["--print-scheduler-config"], make_allocator(options).managed_resources());
  if (!(std::ofstream(options["--output"]) << text << '\n' << std::flush))
    throw gpualloc::Error({options["--output"]}, "cannot be written");
}

Events::Level event_level(const Options& options) {
  const std::string& level = options.one_of("--events", {"all", "warnings", "none"});
  if (level == "all") return Events::Level::all;
  return level == "warnings" ? Events::Level::warnings : Events::Level::none;
}

[[noreturn]] void run(const Options& options) {
  const Controller::Settings settings{.ns = options["--namespace"],
                                      .lease = options["--lease"],
                                      .scheduler_lease = options["--scheduler-lease"],
                                      .host = host_name(),
                                      .lock_wait = std::chrono::seconds(options.number("--lock-wait-seconds", 0, 3600)),
                                      .preempts = options.is_on("--preempt")};
  const gpualloc::Election election(settings.ns, settings.lease,
                                    settings.host + '_' + std::to_string(std::random_device()()),
                                    std::chrono::seconds(options.number("--lease-seconds", 1, 86400)));
  Api api(options["--kubeconfig"].empty() ? Credentials::in_cluster(options["--service-account"])
                                          : Credentials::from_kubeconfig(options["--kubeconfig"]),
          options.number("--page-size", 1, 100'000), options["--node-label-selector"]);
  Allocator allocator = make_allocator(options);
  Events events(api, allocator.scheduler_name(), event_level(options));
  Controller controller(api, allocator, events, election, settings);
  const std::vector<std::function<void()>> ports = open_ports(options, controller);

  std::signal(SIGPIPE, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stop_asked = true; });
  for (const auto& serve : ports) repeat(serve);
  repeat([&] { events.send(); });
  repeat([&] { controller.maintain(); });
  for (const std::string& kind : controller.kinds()) {
    repeat([&controller, kind, version = std::string()]() mutable { controller.follow(kind, version); });
  }
  while (!stop_asked) {
    attempt([&] { controller.elect(); });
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
    std::cout << extender::Options::help();
    return 0;
  }
  try {
    const extender::Options options(words);
    if (options["--print-scheduler-config"].empty()) extender::run(options);
    extender::print_scheduler_config(options);
    return 0;
  } catch (const std::exception& problem) {
    std::cerr << "example_extender: " << problem.what() << '\n';
    return 2;
  }
}
