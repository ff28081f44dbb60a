#pragma once

#include <algorithm>
#include <gpualloc/dra/allocator.hpp>
#include <gpualloc/dra/detail/books.hpp>
#include <gpualloc/dra/detail/question.hpp>
#include <gpualloc/dra/detail/writes.hpp>
#include <utility>

namespace gpualloc::dra {
namespace detail {

inline const NodeView& node_named(const Inventory& inventory, std::string_view name) {
  const auto at = inventory.nodes().find(name);
  if (at == inventory.nodes().end()) throw Error({"node"}, quote(name) + " is not among the Node objects");
  return at->second;
}

inline std::uint64_t version_of(const Claim& claim) {
  return to_integer<std::uint64_t>(claim.meta.resource_version).value_or(0);
}

/// Of the caller's copy of a claim and the stored one, the later tells its state. The spec is always the caller's.
inline void bring_up_to_date(Claim& given, const Claim& stored) {
  const bool unversioned = version_of(given) == 0 || version_of(stored) == 0;
  if (unversioned ? given.allocation && !stored.allocation : version_of(given) > version_of(stored)) return;
  std::shared_ptr<const ClaimSpec> spec = std::move(given.spec);
  given = stored;
  given.spec = std::move(spec);
}

}  // namespace detail

struct Allocator::Asked {
  std::vector<detail::Claim> claims{};
  std::vector<detail::AskedClaim> posed{};  // One for each.
  detail::Overlay overlay{};                // The allocations that the caller has seen before the watch.
};

GPUALLOC_DECL Allocator::Allocator(const AllocatorOptions& options)
    : options_(options), books_(std::make_unique<detail::Books>(true)) {
  if (options.search.budget < 1) {
    throw Error({"allocator", "budget"}, detail::concat(options.search.budget, " is not a number of steps above 0"));
  }
  if (options.reservation <= Duration::zero())
    throw Error({"allocator", "reservation"}, "must be longer than 0 seconds");
  detail::Books* const books = books_.get();
  follow(detail::followed(
      {"", "Node", false, detail::Requirement::nothing, detail::meta_shape()},
      [](const Json& object) { return detail::Cursor(object, {})["metadata"]["labels"].text_map(); },
      [books](const TextMap& labels, const detail::Arrival& at) { books->put_node(std::string(at.id.name()), labels); },
      [books](const detail::Departure& at) { books->erase_node(at.id.name()); }));
  for (detail::FollowedKind& row : books->rows()) follow(std::move(row));
}

GPUALLOC_DECL Allocator::Allocator(Allocator&& other) noexcept = default;
GPUALLOC_DECL Allocator& Allocator::operator=(Allocator&& other) noexcept = default;
GPUALLOC_DECL Allocator::~Allocator() = default;

GPUALLOC_DECL Allocator::Asked Allocator::read(std::span<const Json> claims, const std::optional<Owner>& pod) const {
  detail::require_few_claims(claims.size());
  Asked asked;
  for (const Json& object : claims) {
    detail::Claim claim = detail::read_asked_claim(object);
    detail::AskedClaim posed{.name = claim.meta.name, .spec = claim.spec};
    const auto is_taken = [&] {
      return std::ranges::find(asked.posed, posed.name, &detail::AskedClaim::name) != asked.posed.end();
    };
    if (posed.name.empty()) {
      posed.name = claim.meta.generate_name;
      if (posed.name.empty() || is_taken()) posed.name += detail::concat('#', asked.posed.size());
    } else {
      if (is_taken()) throw Error({claim.title()}, "is given twice");
      const Owner owner = detail::owner_of("resourceclaim", claim.meta);
      if (const detail::Claim* stored = books_->stored(owner)) detail::bring_up_to_date(claim, *stored);
      posed.allocation = books_->held_by(owner);
    }
    if (claim.allocation && (!posed.allocation || posed.allocation->results != claim.allocation->results)) {
      for (const detail::Held& result : claim.allocation->results) asked.overlay.take(*books_->inventory(), result);
      posed.allocation = claim.allocation;
    }
    posed.identity = detail::concat(claim.meta.ns, '/', posed.name, '/', claim.meta.uid);
    posed.obstacle =
        detail::obstacle_to(claim, claim.reserved_for.size() + (pod && !claim.is_reserved_for(*pod) ? 1 : 0));
    asked.posed.push_back(std::move(posed));
    asked.claims.push_back(std::move(claim));
  }
  return asked;
}

GPUALLOC_DECL Verdict Allocator::explain(std::span<const Json> claims, std::string_view node) const {
  Asked asked = read(claims, std::nullopt);
  const detail::Inventory& inventory = *books_->inventory();
  return detail::Question(inventory, std::move(asked.posed), options_.search)
      .explain(detail::node_named(inventory, node), asked.overlay);
}

GPUALLOC_DECL std::vector<NodeOutcome> Allocator::survey(std::span<const Json> claims) const {
  Asked asked = read(claims, std::nullopt);
  const detail::Inventory& inventory = *books_->inventory();
  detail::Question question(inventory, std::move(asked.posed), options_.search);
  std::vector<NodeOutcome> outcomes;
  outcomes.reserve(inventory.nodes().size());
  inventory.each_node([&](const detail::NodeView& node) {
    const detail::Ruling ruling = question.rule(node, asked.overlay);
    outcomes.push_back({node.name, ruling.result, ruling.score});
  });
  return outcomes;
}

GPUALLOC_DECL Result<Reservation> Allocator::allocate(std::span<const Json> claims, std::string_view node, Time now,
                                                      const std::optional<Owner>& pod) {
  const Asked asked = read(claims, pod);
  if (pod && pod->uid().empty())
    throw Error({detail::pod_label(*pod), "metadata.uid"}, "is missing, and reservedFor needs it");
  std::vector<Owner> owners;
  for (const detail::Claim& claim : asked.claims) {
    owners.push_back(detail::owner_of("resourceclaim", claim.meta));
    if (pod && pod->ns() != claim.meta.ns)
      throw Error({claim.title()}, "is not in the namespace of " + detail::pod_label(*pod));
  }
  const std::string who = asked.claims.empty() ? "claims" : detail::printable(asked.claims[0].title());
  if (auto refusal = unready(who)) return *std::move(refusal);
  for (const Owner& owner : owners) {
    if (owner.uid().empty() || !is_gone(owner, "ResourceClaim")) continue;
    return Refusal{Reason::not_held, detail::concat("resourceclaim ", to_string(owner), ": has been deleted")};
  }

  const detail::Inventory& inventory = *books_->inventory();
  Reservation made{detail::Question(inventory, asked.posed, options_.search)
                       .explain(detail::node_named(inventory, node), asked.overlay),
                   std::string(node)};
  if (made.result != Outcome::allocated) {
    return Refusal{Reason::no_fit, detail::concat(who, ": ", to_string(made.result), " on node ",
                                                  detail::printable(node), ": ", made.message)};
  }
  for (std::size_t at = 0; at < owners.size(); ++at) {
    const detail::Claim& claim = asked.claims[at];
    if (!claim.allocation) {
      books_->reserve(owners[at], detail::read_allocation({made.allocations[at], {}}, true),
                      detail::after(now, options_.reservation));
    } else if (const detail::Claim* stored = books_->stored(owners[at]); stored == nullptr || !stored->allocation) {
      learn(claims[at], "ResourceClaim", now);
    }
    detail::add_writes(claim, made.allocations[at], pod, made.actions);
  }
  return made;
}

GPUALLOC_DECL bool Allocator::cancel(const Owner& claim) { return books_->cancel(claim); }
GPUALLOC_DECL void Allocator::on_listing(bool begins, Time /*now*/) { books_->set_listing(begins); }
GPUALLOC_DECL void Allocator::on_expire(Time now) { books_->expire(now); }
GPUALLOC_DECL Follower::Findings Allocator::current_findings() const { return books_->findings(); }

GPUALLOC_DECL void to_json(Json& out, const Reservation& reservation) {
  to_json(out, static_cast<const Verdict&>(reservation));
  out["node"] = reservation.node;
  out["actions"] = reservation.actions;
}

}  // namespace gpualloc::dra
