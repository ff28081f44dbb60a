#include "allocator.hpp"

#include <gpualloc/cluster/extender.hpp>
#include <gpualloc/vendors/hami.hpp>

namespace extender {

struct Allocator::Parts {
  explicit Parts(const Json& config) : cluster(gpualloc::hami::config(config)) {}
  gpualloc::Cluster cluster;
  gpualloc::Extender verbs{cluster};
};

Allocator::Allocator(const Json& config) : parts_(std::make_unique<Parts>(config)) {}
Allocator::~Allocator() = default;

void Allocator::sync(const std::string& kind, const Json& pages, Time listed_at) {
  parts_->cluster.sync(pages, now(), {.kinds = std::vector{kind}, .at = listed_at});
}
void Allocator::apply(const Json& event) { parts_->cluster.apply(event, now()); }
std::vector<Action> Allocator::expire() { return parts_->cluster.expire(now()); }

Json Allocator::filter(const Json& arguments) { return parts_->verbs.filter(arguments, now()); }
Json Allocator::prioritize(const Json& arguments) const { return parts_->verbs.prioritize(arguments); }

Allocator::Decision Allocator::bind(const Json& arguments) {
  gpualloc::BindAnswer answer = parts_->verbs.bind(arguments, now());
  return {std::move(answer.writes), std::move(answer.response), answer.reason == gpualloc::Reason::taken, answer.retry};
}

std::optional<Action> Allocator::abandon(const Json& arguments, const Json& node) {
  return parts_->verbs.abandon(arguments, node);
}

Json Allocator::usage() const { return parts_->cluster.usage(); }

}  // namespace extender
