#include "allocator.hpp"

#include <gpualloc/cluster/extender.hpp>
#include <gpualloc/vendors/hami.hpp>
#include <set>

#include "log.hpp"

namespace extender {

struct Allocator::Parts {
  Parts(gpualloc::Config config, bool winner_only)
      : cluster(std::move(config)), verbs(cluster, {.winner_only = winner_only, .fence = true}) {}
  gpualloc::Cluster cluster;
  gpualloc::Extender verbs;
};

Allocator::Allocator(const Json& config, bool lenient, bool winner_only) {
  using gpualloc::hami::UnknownKeys;
  parts_ = std::make_unique<Parts>(gpualloc::hami::config(config, lenient ? UnknownKeys::warn : UnknownKeys::refuse),
                                   winner_only);
  for (const gpualloc::Finding& warning : parts_->cluster.config().warnings) log(warning.message);
}
Allocator::~Allocator() = default;

std::string Allocator::scheduler_name() const { return parts_->cluster.config().scheduler_name; }
std::vector<std::string> Allocator::managed_resources() const { return parts_->verbs.managed_resources(); }

void Allocator::sync(const std::string& kind, const Json& pages, Time listed_at) {
  parts_->cluster.sync(pages, now(), {.kinds = std::vector{kind}, .at = listed_at});
}
void Allocator::apply(const Json& event) { parts_->cluster.apply(event, now()); }
std::vector<Action> Allocator::expire() { return parts_->cluster.expire(now()); }

Json Allocator::review(const Json& request) const {
  return gpualloc::review(request, {[&](const Json& pod, const gpualloc::AdmissionOptions& options) {
                            return parts_->cluster.admit(pod, options);
                          }});
}

Allocator::Filtered Allocator::filter(std::string_view request) {
  gpualloc::FilterNews news;
  std::string answer = parts_->verbs.filter(request, now(), &news);
  return {std::move(answer), std::move(news.events), news.lacks_room};
}
std::string Allocator::prioritize(std::string_view request) const { return parts_->verbs.prioritize(request); }
std::string Allocator::preempt(std::string_view request) const { return parts_->verbs.preempt(request); }

Allocator::Decision Allocator::bind(std::string_view request) {
  gpualloc::BindAnswer answer = parts_->verbs.bind(request, now());
  return {std::move(answer.writes), std::move(answer.response), answer.reason == gpualloc::Reason::taken, answer.retry};
}

std::optional<Action> Allocator::abandon(const Json& arguments, const Json& node) {
  return parts_->verbs.abandon(arguments, node);
}

std::optional<std::string> Allocator::make_room(const Json& pod) {
  const gpualloc::RoomPlan plan = parts_->cluster.plan_preemption(pod);
  // The API server would refuse the evictions that break a budget, and the others would be in vain.
  const bool evicts = plan.complete && plan.violations == 0 && plan.steps.size() > 1;
  return evicts && parts_->cluster.hold(plan, now()) ? std::optional(plan.message) : std::nullopt;
}

Json Allocator::usage() const { return parts_->cluster.usage(); }

Json Allocator::quotas(std::vector<std::string> namespaces) const {
  const gpualloc::Cluster& cluster = parts_->cluster;
  for (const Json& row : cluster.usage_by_namespace()) namespaces.push_back(row.at("namespace"));
  Json rows = Json::array();
  for (const std::string& ns : std::set(namespaces.begin(), namespaces.end())) {
    const auto add = [&](const std::string& resource, std::int64_t used, std::optional<std::int64_t> limit,
                         std::int64_t unit) {
      if (resource.empty() || (used == 0 && !limit)) return;
      rows.push_back(Json::object_t{
          {"namespace", ns}, {"resource", resource}, {"used", used}, {"limit", limit ? Json(*limit / unit) : Json()}});
    };
    for (const gpualloc::Vendor& vendor : cluster.config().vendors) {
      const gpualloc::VendorDescription& own = vendor.description();
      const gpualloc::Quota quota = cluster.fleet().quota(ns, own.word);
      const gpualloc::Amounts used = cluster.fleet().used(ns, own.word);
      add(own.memory_resource, used.memory, quota.memory, own.memory_unit);
      add(own.cores_resource, used.cores, quota.cores, 1);
    }
  }
  return rows;
}

}  // namespace extender
