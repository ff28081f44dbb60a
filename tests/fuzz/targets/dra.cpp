// The objects of Dynamic Resource Allocation.

#include <algorithm>
#include <gpualloc/dra.hpp>

#include "../document.hpp"

namespace fuzz {
namespace {

/// `{"objects": [...], "claims": [...]}`. Both searches agree on what fits, and what is reserved breaks no rule.
bool check_claims(const Json& input) {
  const Json& listed = part(input, "claims");
  if (!listed.is_array()) return false;
  const auto& claims = listed.get_ref<const Json::array_t&>();
  dra::Allocator best({.search = {.budget = 100'000}});
  dra::Allocator first({.search = {.first_fit = true, .budget = 100'000}});
  best.sync(part(input, "objects"), now);
  first.sync(part(input, "objects"), now);
  const std::vector<Finding> before = best.findings();
  require_plain_findings(before);
  const std::vector<dra::NodeOutcome> outcomes = best.survey(claims);
  for (const dra::NodeOutcome& outcome : outcomes) {
    const dra::Verdict verdict = best.explain(claims, outcome.node);
    require(verdict.result == outcome.result, "explain agrees with survey");
    require_plain(verdict.message);
    const dra::Outcome other = first.explain(claims, outcome.node).result;
    require(other == outcome.result || other == dra::Outcome::undecided || outcome.result == dra::Outcome::undecided,
            "first fit has the same result");
  }
  const auto allocated = [](const Json& claim) { return part(claim, "status").contains("allocation"); };
  if (!before.empty() || std::ranges::any_of(claims, allocated)) return true;
  for (const dra::NodeOutcome& outcome : outcomes) {
    if (best.allocate(claims, outcome.node, now))
      require(best.findings().empty(), "nothing is held twice or overdrawn");
  }
  return true;
}

const Registration claims_target("dra", on_document<check_claims>);

}  // namespace
}  // namespace fuzz
