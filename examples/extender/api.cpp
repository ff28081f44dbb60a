#include "api.hpp"

#include <httplib.h>

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "log.hpp"
#include "tls.hpp"

namespace extender {
namespace {

using gpualloc::Error;
using gpualloc::Json;

/// The server ends each watch after this long, so a longer silence means a dead connection.
constexpr int watch_seconds = 60;

/// How often a request is sent again after a `Retry-After`, and the longest wait that is kept.
constexpr int most_retries = 5;
constexpr std::int64_t longest_retry_seconds = 30;

std::string path_of(const std::string& kind, const std::string& ns = {}, const std::string& name = {}) {
  if (kind == "Binding" || kind == "Eviction")
    return path_of("Pod", ns, name) + (kind == "Binding" ? "/binding" : "/eviction");
  static const std::map<std::string, std::pair<std::string, std::string>> places{
      {"Event", {"/api/v1/", "events"}},
      {"Lease", {"/apis/coordination.k8s.io/v1/", "leases"}},
      {"Namespace", {"/api/v1/", "namespaces"}},
      {"Node", {"/api/v1/", "nodes"}},
      {"PersistentVolume", {"/api/v1/", "persistentvolumes"}},
      {"PersistentVolumeClaim", {"/api/v1/", "persistentvolumeclaims"}},
      {"Pod", {"/api/v1/", "pods"}},
      {"PodDisruptionBudget", {"/apis/policy/v1/", "poddisruptionbudgets"}},
      {"ResourceQuota", {"/api/v1/", "resourcequotas"}},
      {"StorageClass", {"/apis/storage.k8s.io/v1/", "storageclasses"}}};
  const auto& [group, plural] = places.at(kind);
  return group + (ns.empty() ? "" : "namespaces/" + ns + '/') + plural + (name.empty() ? "" : '/' + name);
}

/// Names come from callers and annotations. One that no object can have must not become part of a path.
bool can_exist(const std::string& kind, const std::string& ns, const std::string& name) {
  const auto is_name = [](const std::string& text) {
    return !text.empty() && text[0] != '.' &&
           text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string::npos;
  };
  return is_name(name) && (kind == "Node" || is_name(ns));
}

httplib::Request request_for(const char* method, const std::string& path, const httplib::Params& query = {}) {
  httplib::Request request;
  request.method = method;
  request.path = query.empty() ? path : httplib::append_query_params(path, query);
  return request;
}

}  // namespace

Json Reply::found() const { return status == 404 ? Json() : value(); }

Json Reply::value() const {
  if (!ok()) throw std::runtime_error(problem);
  return body;
}

Api::Api(Credentials credentials, int page_size, std::string node_selector)
    : credentials_(std::move(credentials)), page_size_(page_size), node_selector_(std::move(node_selector)) {
  std::string& server = credentials_.server;
  if (server.ends_with('/')) server.pop_back();
  if (!std::regex_match(server, std::regex(R"(https://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?)"))) {
    throw Error({"credentials", "server"}, Json(server).dump() + " is not https://HOST or https://HOST:PORT");
  }
  idle_.push_back({connect(), Clock::now()});
}

Api::~Api() = default;

std::unique_ptr<httplib::Client> Api::connect() const {
  auto client = std::make_unique<httplib::Client>(credentials_.server);
  client->enable_server_certificate_verification(true);
  if (!credentials_.authority.empty()) {
    client->set_ca_cert_path("", "/dev/null");  // With no path at all, httplib trusts the system's authorities too.
    for (const Certificate& one : read_certificates(credentials_.authority, "credentials: certificate-authority")) {
      X509_STORE_add_cert(SSL_CTX_get_cert_store(client->ssl_context()), one.get());
    }
  }
  if (!credentials_.certificate.empty())
    Identity(credentials_.certificate, credentials_.private_key, "credentials: client-certificate")
        .present(client->ssl_context());
  client->set_keep_alive(true);
  client->set_tcp_nodelay(true);
  client->set_url_encode(false);
  client->set_connection_timeout(5);
  return client;
}

/// A 429 was not carried out. After a 5xx only a read is sure to do no harm twice.
Reply Api::send(const httplib::Request& request) {
  for (int retries = 0;; ++retries) {
    Reply reply = send_once(request);
    const bool may_repeat = reply.status == 429 || (reply.status >= 500 && request.method == "GET");
    if (!may_repeat || reply.retry_after <= 0 || retries == most_retries) return reply;
    std::this_thread::sleep_for(std::chrono::seconds(std::min(reply.retry_after, longest_retry_seconds)));
  }
}

Reply Api::send_once(httplib::Request request) {
  if (const std::string token = credentials_.bearer_token(); !token.empty()) {
    request.set_header("Authorization", "Bearer " + token);
  }
  request.set_header("Accept", "application/json");
  request.set_header("User-Agent", "gpualloc-extender");
  std::unique_lock lock(mutex_);
  // httplib does not notice that the server has closed an idle TLS connection, as it does after 90 s.
  std::erase_if(idle_, [](const Idle& one) { return Clock::now() > one.since + std::chrono::seconds(30); });
  if (idle_.empty()) idle_.push_back({connect(), Clock::now()});
  std::unique_ptr<httplib::Client> client = std::move(idle_.back().client);
  idle_.pop_back();
  lock.unlock();

  client->set_read_timeout(request.content_receiver ? watch_seconds + 30 : 30);
  const httplib::Result answer = client->send(request);
  const std::string call = request.method + ' ' + request.path.substr(0, request.path.find('?')) + ": ";
  if (!answer) {
    lock.lock();
    idle_.clear();  // They are probably dead too.
    return {.problem = call + "no answer (" + httplib::to_string(answer.error()) + ')'};
  }
  Reply reply{.status = answer->status,
              .retry_after = std::strtoll(answer->get_header_value("Retry-After").c_str(), nullptr, 10)};
  Json body = Json::parse(answer->body, nullptr, false);
  if (reply.ok()) {
    reply.body = std::move(body);
  } else {
    reply.problem = call + std::to_string(reply.status) + (body.is_object() ? ' ' + body.value("message", "") : "");
  }
  lock.lock();
  idle_.push_back({std::move(client), Clock::now()});
  return reply;
}

Reply Api::get(const std::string& kind, const std::string& ns, const std::string& name) {
  if (!can_exist(kind, ns, name)) return {.status = 404, .problem = "no " + kind + " can have that name"};
  return send(request_for("GET", path_of(kind, ns, name)));
}

Reply Api::write(const gpualloc::Action& action) {
  if (!can_exist(action.kind, action.ns, action.name)) return get(action.kind, action.ns, action.name);
  const bool patch = action.verb == gpualloc::Verb::patch;
  const bool by_name = patch || action.kind == "Binding" || action.kind == "Eviction";
  auto request = request_for(patch ? "PATCH" : "POST", path_of(action.kind, action.ns, by_name ? action.name : ""));
  request.set_header("Content-Type", patch ? "application/merge-patch+json" : "application/json");
  request.body = dump(action.body);
  return action.kind == "Eviction" ? send_once(request) : send(request);  // Its 429 is a disruption budget's "no".
}

Json Api::list(const std::string& kind) {
  Json pages = Json::array();
  std::string next;
  do {
    const httplib::Params query{
        {"limit", std::to_string(page_size_)}, {"continue", next}, {"labelSelector", selector_of(kind)}};
    pages.push_back(send(request_for("GET", path_of(kind), query)).value());
    next = pages.back().at("metadata").value("continue", "");
  } while (!next.empty());
  return pages;
}

bool Api::watch(const std::string& kind, std::string& version, const std::function<void(const Json&)>& on_event) {
  auto request = request_for("GET", path_of(kind),
                             {{"watch", "1"},
                              {"resourceVersion", version},
                              {"allowWatchBookmarks", "true"},
                              {"labelSelector", selector_of(kind)},
                              {"timeoutSeconds", std::to_string(watch_seconds)}});
  std::string pending;
  bool expired = false;
  request.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
    pending.append(data, size);
    for (std::size_t end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
      const Json event = Json::parse(pending.substr(0, end), nullptr, false);
      pending.erase(0, end + 1);
      if (!event.contains("type")) continue;  // The body of an HTTP error, which the status reports.
      if (event["type"] == "ERROR") {
        expired = true;  // Most often 410. Whatever else it is, a new listing is safe.
      } else if (!expired) {
        on_event(event);
        version = event.at("object").at("metadata").at("resourceVersion").get<std::string>();
      }
    }
    return true;
  };
  const Reply reply = send(request);
  if (expired || reply.status == 410) return false;
  if (!reply.ok()) throw std::runtime_error(reply.problem);
  return true;
}

}  // namespace extender
