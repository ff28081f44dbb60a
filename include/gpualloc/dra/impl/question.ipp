#pragma once

#include <gpualloc/dra/detail/judge.hpp>
#include <gpualloc/dra/detail/question.hpp>
#include <gpualloc/dra/detail/reasons.hpp>
#include <gpualloc/dra/detail/results.hpp>
#include <utility>

namespace gpualloc::dra::detail {

GPUALLOC_DECL Question::Question(const Inventory& inventory, std::vector<AskedClaim> claims,
                                 const SearchOptions& options)
    : claims_(std::move(claims)) {
  require_few_claims(claims_.size());
  std::vector<AskedClaim> open;
  for (const AskedClaim& claim : claims_) {
    if (!claim.allocation) open.push_back(claim);
  }
  if (!open.empty()) doubt_ = inventory.doubt();
  judge_ = std::make_unique<Judge>(inventory, std::move(open), options);
}

GPUALLOC_DECL Question::~Question() = default;

GPUALLOC_DECL const AskedClaim* Question::barring(const NodeView& node) const {
  for (const AskedClaim& claim : claims_) {
    const bool is_local = claim.allocation && claim.allocation->nodes;
    if (!claim.obstacle.empty() || (is_local && !claim.allocation->nodes->matches(node.labels, node.name)))
      return &claim;
  }
  return nullptr;
}

GPUALLOC_DECL Ruling Question::rule(const NodeView& node, const Overlay& overlay) {
  if (const AskedClaim* claim = barring(node)) {
    return {.result = Outcome::unfit,
            .cause = claim->obstacle.empty() ? Cause::elsewhere : Cause::unusable,
            .ask = static_cast<std::uint32_t>(claim - claims_.data())};
  }
  const Ruling ruling = judge_->rule(node, overlay);
  return ruling.result == Outcome::allocated && !doubt_.empty() ? Ruling{Outcome::undecided, Cause::unreadable}
                                                                : ruling;
}

GPUALLOC_DECL bool Question::fails_on(const NodeView& node, const Overlay& overlay) {
  return judge_->may_fail(node) && rule(node, overlay).result == Outcome::error;
}

GPUALLOC_DECL std::string Question::lack(const NodeView& node, const Overlay& overlay) {
  const Ruling ruling = rule(node, overlay);
  if (ruling.cause == Cause::unusable) return concat("a claim that it can use (", claims_[ruling.ask].obstacle, ')');
  if (ruling.cause == Cause::elsewhere)
    return "nodes that reach the devices of claim " + printable(claims_[ruling.ask].name);
  return describe_lack(judge_->asks(), ruling, node, overlay);
}

GPUALLOC_DECL Verdict Question::explain(const NodeView& node, const Overlay& overlay) {
  const Ruling ruling = rule(node, overlay);
  Verdict verdict{ruling.result, std::string(to_string(ruling.cause)), judge_->objection(), ruling.score};
  if (const AskedClaim* claim = barring(node)) verdict.message = describe_bar(*claim);
  if (ruling.cause == Cause::unreadable) verdict.message = "any device may be taken, because of " + doubt_;
  if (!verdict.message.empty()) return verdict;
  const Asks& asks = judge_->asks();
  for (const Ask& ask : asks.all) verdict.reasons.push_back(Sieve(asks, ask, node, overlay).reasons());
  if (ruling.result != Outcome::allocated) {
    verdict.message = describe(*judge_, ruling, node, overlay, verdict.reasons);
    return verdict;
  }
  const std::vector<Choice> choices = judge_->choose(node, overlay);
  std::vector<Json> made = allocations_json(asks, choices, node);
  std::size_t devices = choices.size();
  auto next = made.begin();
  for (const AskedClaim& claim : claims_) {
    verdict.allocations.push_back(claim.allocation ? Json(claim.allocation->written) : std::move(*next++));
    if (claim.allocation) devices += claim.allocation->results.size();
  }
  verdict.message = concat("allocated ", counted(devices, "device"));
  // Kubernetes' own allocator may stop at such a device, so it is told even though others serve.
  for (const RequestReasons& reasons : verdict.reasons) {
    const auto failing = std::ranges::find(reasons.rejections, "selector-error", &Rejection::check);
    if (failing == reasons.rejections.end()) continue;
    verdict.message += concat("; request ", printable(reasons.request), " passed over ", failing->message);
  }
  return verdict;
}

GPUALLOC_DECL std::vector<Held> Question::pick(const NodeView& node, const Overlay& overlay) {
  std::vector<Held> results;
  if (rule(node, overlay).result != Outcome::allocated) return results;
  for (const Choice& choice : judge_->choose(node, overlay)) results.push_back(held_by(choice));
  return results;
}

}  // namespace gpualloc::dra::detail
