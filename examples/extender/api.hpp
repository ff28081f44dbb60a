#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <gpualloc/kube/action.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "credentials.hpp"

namespace httplib {
class Client;
struct Request;
}  // namespace httplib

namespace extender {

struct Reply {
  int status = 0;         ///< 0 if no answer came.
  gpualloc::Json body{};  ///< Null unless `ok()`.
  std::string problem{};
  std::int64_t retry_after = 0;  ///< Seconds.

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
  /// Whether a write is known not to have happened. After a timeout or a 5xx it may yet.
  [[nodiscard]] bool refused() const { return status >= 400 && status < 500; }
  /// The object, or null after a 404. @throws std::runtime_error after any other failure.
  [[nodiscard]] gpualloc::Json found() const;
  /// The object. @throws std::runtime_error after any failure.
  [[nodiscard]] gpualloc::Json value() const;
};

/// The API server, over verified TLS. A request waits out a `Retry-After`. Threads may share it.
class Api {
 public:
  /// Only the nodes that match `node_selector` are listed and watched.
  /// @throws gpualloc::Error if the credentials are malformed.
  Api(Credentials credentials, int page_size, std::string node_selector);
  ~Api();

  Reply get(const std::string& kind, const std::string& ns, const std::string& name);
  /// Makes a `create` or a `patch`.
  Reply write(const gpualloc::Action& action);
  /// Every page of one listing. @throws std::runtime_error if one fails; list again from the start.
  gpualloc::Json list(const std::string& kind);
  /// Passes on the events after `version`, and advances that, until the watch ends. False if the version has expired.
  /// @throws std::runtime_error if the watch fails; call it again.
  bool watch(const std::string& kind, std::string& version, const std::function<void(const gpualloc::Json&)>& on_event);

 private:
  using Clock = std::chrono::steady_clock;
  struct Idle {
    std::unique_ptr<httplib::Client> client;
    Clock::time_point since;
  };

  [[nodiscard]] std::unique_ptr<httplib::Client> connect() const;
  [[nodiscard]] std::string selector_of(const std::string& kind) const { return kind == "Node" ? node_selector_ : ""; }
  Reply send(const httplib::Request& request);
  Reply send_once(httplib::Request request);

  Credentials credentials_;
  int page_size_;
  std::string node_selector_;
  std::mutex mutex_;
  std::vector<Idle> idle_;
};

}  // namespace extender
