#include "routes.hpp"

#include <httplib.h>
#include <sys/socket.h>

#include "log.hpp"
#include "tls.hpp"

namespace extender {
namespace {

using httplib::Response;

/// Binds wait in their threads, so some threads are kept for the other calls.
constexpr std::size_t verb_threads = 256;
constexpr int most_binds = 224;

/// The API server takes objects of up to 3 MiB, and a review may carry two.
constexpr std::size_t largest_review = std::size_t{8} << 20U;

/// httplib's own limit holds only for a body that states its length and is not compressed.
void post(httplib::Server& server, const std::string& path, std::size_t limit,
          std::function<void(const std::string&, Response&)> answer) {
  server.set_payload_max_length(limit);
  server.Post(path, [limit, answer = std::move(answer)](const httplib::Request& request, Response& response,
                                                        const httplib::ContentReader& read) {
    std::string body;
    const auto receive = [&](const char* data, std::size_t size) { return body.append(data, size).size() <= limit; };
    if (!request.is_multipart_form_data() && read(receive)) return answer(body, response);
    const bool too_long = body.size() > limit || response.status == 413;
    response.status = too_long ? 413 : 400;
    response.set_content(
        too_long ? "the body is over " + std::to_string(limit >> 20U) + " MiB\n" : "the body is not JSON\n",
        "text/plain");
  });
}

void add_verbs(httplib::Server& server, Controller& controller, std::size_t limit) {
  const auto verb = [&](const std::string& name, std::string (Controller::*call)(const std::string&)) {
    post(server, '/' + name, limit, [&controller, name, call](const std::string& body, Response& response) {
      static std::atomic<int> binds = 0;
      const int weight = name == "bind" ? 1 : 0;
      const bool crowded = binds.fetch_add(weight) >= most_binds;
      response.set_header("Content-Type", "application/json");
      try {
        if (crowded && weight == 1) throw std::runtime_error("too many binds are waiting");
        response.body = (controller.*call)(body);
      } catch (const std::exception& problem) {
        response.body = dump(Json::object_t{{"Error", problem.what()}});
        if (name == "prioritize" || name == "preempt") response.status = 400;  // Their answers have no room for it.
        if (name == "bind") log(std::string("bind: ") + problem.what());
      }
      binds -= weight;
    });
  };
  verb("filter", &Controller::filter);
  verb("prioritize", &Controller::prioritize);
  verb("preempt", &Controller::preempt);
  verb("bind", &Controller::bind);
}

void add_probes(httplib::Server& server, Controller& controller) {
  const auto probe = [&](const char* path, bool (Controller::*test)(), const char* otherwise) {
    server.Get(path, [&controller, test, otherwise](const auto&, Response& response) {
      response.status = (controller.*test)() ? 200 : 503;
      response.set_content(response.status == 200 ? "ok\n" : otherwise, "text/plain");
      if (response.status == 503) response.set_header("Retry-After", "1");
    });
  };
  server.Get("/healthz", [](const auto&, Response& response) { response.set_content("ok\n", "text/plain"); });
  probe("/readyz", &Controller::ready, "not the leader\n");
  probe("/listed", &Controller::listed, "still listing\n");
  server.Get("/metrics", [&](const auto&, Response& response) {
    response.set_content(controller.metrics(), "text/plain; version=0.0.4; charset=utf-8");
  });
}

void add_webhook(httplib::Server& server, Controller& controller) {
  post(server, "/webhook", largest_review, [&](const std::string& body, Response& response) {
    try {
      response.set_content(controller.review(body), "application/json");
    } catch (const gpualloc::Error& problem) {
      response.status = 400;
      response.set_content(problem.what() + std::string("\n"), "text/plain");
    }
  });
}

std::function<void()> listen_on(const std::shared_ptr<httplib::Server>& server, const std::string& address, int port,
                                std::size_t threads) {
  server->new_task_queue = [threads] { return new httplib::ThreadPool(threads); };
  server->set_tcp_nodelay(true);
  // httplib would let two processes share the port, and queues only five connections.
  const auto listener = std::make_shared<int>(-1);
  server->set_socket_options([listener](int socket) {
    const int yes = 1;
    setsockopt(*listener = socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  const std::string where = address + ':' + std::to_string(port);
  if (address.empty() || !server->bind_to_port(address, port) || listen(*listener, SOMAXCONN) != 0)
    throw gpualloc::Error({where}, "cannot be listened on");
  log("listening on " + where);
  return [server] { server->listen_after_bind(); };
}

/// It closes each connection after one call, so that a Service takes the very next to a new leader.
std::shared_ptr<httplib::Server> plain_server(Controller& controller) {
  auto server = std::make_shared<httplib::Server>();
  server->set_keep_alive_max_count(1);
  server->set_payload_max_length(0);
  add_probes(*server, controller);
  return server;
}

std::shared_ptr<httplib::Server> webhook_server(const Options& options, Controller& controller) {
  if (options["--tls-cert-file"].empty() || options["--tls-key-file"].empty())
    throw gpualloc::Error({"--webhook-port"}, "needs --tls-cert-file and --tls-key-file");
  static ReloadingIdentity identity(options["--tls-cert-file"], options["--tls-key-file"]);
  auto server = std::make_shared<httplib::SSLServer>([](SSL_CTX& context) {
    identity.serve(context);
    return true;
  });
  // The API server closes an idle connection after 90 s. If this side did, a review might be lost on it.
  server->set_keep_alive_timeout(100);
  server->set_keep_alive_max_count(1000);
  add_webhook(*server, controller);
  return server;
}

}  // namespace

std::vector<std::function<void()>> open_ports(const Options& options, Controller& controller) {
  const int port = options.number("--port", 1, 65535);
  const int metrics_port = options.number("--metrics-port", 0, 65535);
  const int webhook_port = options.number("--webhook-port", 0, 65535);
  const auto verbs = plain_server(controller);
  add_verbs(*verbs, controller, static_cast<std::size_t>(options.number("--max-body-mib", 1, 2047)) << 20U);

  const std::string& outside = options["--public-address"];
  std::vector<std::function<void()>> all;
  if (webhook_port != 0) all.push_back(listen_on(webhook_server(options, controller), outside, webhook_port, 256));
  if (metrics_port != 0) all.push_back(listen_on(plain_server(controller), outside, metrics_port, 8));
  all.push_back(listen_on(verbs, options["--address"], port, verb_threads));
  return all;
}

}  // namespace extender
