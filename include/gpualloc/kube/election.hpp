#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <gpualloc/kube/action.hpp>
#include <gpualloc/kube/detail/cursor.hpp>
#include <optional>
#include <string>
#include <utility>

namespace gpualloc {

/// One replica's part in electing a leader through a Lease. Every `period()`, read the Lease, pass it to `step`, make
/// the write that comes back, and `confirm` it if it succeeded. Ask `leading` before each decision.
///
/// A replica takes the Lease once it has itself seen it unchanged for its whole duration, and leads for two thirds of
/// that from each renewal. So clocks need not agree, but they must not jump. A Lease fences nothing: a write that a
/// leader has begun can land after its term. Not thread-safe.
class Election {
 public:
  /// No two running replicas may share an `identity`.
  /// @throws Error if a text is empty, or `duration` is not a whole number of seconds from 1 to 86400.
  Election(std::string ns, std::string name, std::string identity, Duration duration = std::chrono::seconds(15))
      : ns_(std::move(ns)), name_(std::move(name)), identity_(std::move(identity)), duration_(duration) {
    if (ns_.empty()) throw Error({"election", "namespace"}, "is empty");
    if (name_.empty()) throw Error({"election", "name"}, "is empty");
    if (identity_.empty()) throw Error({"election", "identity"}, "is empty");
    if (duration < second || duration > std::chrono::hours(24) || duration % second != Duration::zero()) {
      throw Error({"election", "duration"}, std::to_string(std::chrono::duration<double>(duration).count()) +
                                                " is not a whole number of seconds from 1 to 86400");
    }
  }

  /// How long to wait between steps.
  [[nodiscard]] Duration period() const noexcept { return duration_ / 8; }

  /// The write that takes or renews the Lease; none while another replica holds it. It fails with 409 if another
  /// replica is quicker. `lease` is the Lease as just read, or null if the answer was 404; `now` is after that read.
  /// @throws Error if `lease` is not a stored Lease.
  std::optional<Action> step(const Json& lease, Time now) {
    if (!lease.is_null()) see(read(lease), now);
    const bool ours = seen_.holder == identity_;
    if (!ours) until_ = Time::min();
    // Whoever held a Lease that has been deleted may not know that yet, so it is waited out too.
    if (!ours && !seen_.holder.empty() && now < detail::after(seen_at_, seen_.duration)) return std::nullopt;
    asked_at_ = now;
    Json spec = Json::object_t{
        {"holderIdentity", identity_}, {"leaseDurationSeconds", duration_ / second}, {"renewTime", micro_time(now)}};
    if (!ours || lease.is_null()) {
      spec["acquireTime"] = micro_time(now);
      spec["leaseTransitions"] = lease.is_null() ? 0 : std::min<std::int64_t>(seen_.transitions + 1, INT32_MAX);
    }
    return write(lease.is_null() ? Verb::create : Verb::patch, std::move(spec),
                 ours ? "renew the Lease" : "take the Lease");
  }

  /// The last step's write succeeded, and the API server answered with `lease`.
  /// @throws Error if that is not a stored Lease.
  void confirm(const Json& lease, Time now) {
    see(read(lease), now);
    if (!asked_at_ || seen_.holder != identity_) return;
    if (!leading(now)) ++term_;
    until_ = detail::after(*std::exchange(asked_at_, std::nullopt), duration_ * 2 / 3);
  }

  [[nodiscard]] bool leading(Time now) const noexcept { return now < until_; }

  /// Grows each time this replica begins to lead, from 1. Another may have led between two terms, so list again.
  [[nodiscard]] std::int64_t term() const noexcept { return term_; }

  /// Stops leading, and returns the write that lets another replica take over at once, if this one holds the Lease.
  std::optional<Action> resign() {
    until_ = Time::min();
    asked_at_.reset();
    if (seen_.holder != identity_) return std::nullopt;
    return write(Verb::patch, Json::object_t{{"holderIdentity", ""}}, "give up the Lease");
  }

 private:
  static constexpr Duration second = std::chrono::seconds(1);

  struct Record {
    std::string version{};
    std::string holder{};
    Duration duration{};
    std::int64_t transitions = 0;
  };

  [[nodiscard]] Record read(const Json& lease) const {
    const std::string label = detail::concat("lease ", ns_, '/', name_);
    const detail::Cursor root(lease, {label});
    if (root["kind"].text("Lease") != "Lease") throw root["kind"].expected("Lease");
    return {root["metadata"]["resourceVersion"].required().text(), root["spec"]["holderIdentity"].text(),
            second * root["spec"]["leaseDurationSeconds"].integer(duration_ / second, 0, INT32_MAX),
            root["spec"]["leaseTransitions"].integer(0, 0, INT32_MAX)};
  }

  void see(Record record, Time now) {
    if (record.version != seen_.version) seen_at_ = now;
    seen_ = std::move(record);
  }

  /// The API server takes exactly six decimals.
  static std::string micro_time(Time time) {
    const auto micros = (time - std::chrono::floor<std::chrono::seconds>(time)) / std::chrono::microseconds(1);
    return detail::concat(detail::format_civil(time, 'T'), '.', std::to_string(1'000'000 + micros).substr(1), 'Z');
  }

  [[nodiscard]] Action write(Verb verb, Json spec, std::string reason) const {
    Action action{.verb = verb, .api_version = "coordination.k8s.io/v1", .kind = "Lease", .ns = ns_, .name = name_};
    action.body = Json::object_t{{"apiVersion", action.api_version},
                                 {"kind", action.kind},
                                 {"metadata", Json::object_t{{"namespace", ns_}, {"name", name_}}},
                                 {"spec", std::move(spec)}};
    if (verb == Verb::patch) action.body["metadata"]["resourceVersion"] = seen_.version;
    action.precondition = detail::precondition_in(action.body["metadata"]);
    action.reason = std::move(reason);
    return action;
  }

  std::string ns_;
  std::string name_;
  std::string identity_;
  Duration duration_;
  Record seen_;
  Time seen_at_{};                // When `seen_` was first seen.
  std::optional<Time> asked_at_;  // When the write that awaits `confirm` was decided.
  Time until_ = Time::min();
  std::int64_t term_ = 0;
};

}  // namespace gpualloc
