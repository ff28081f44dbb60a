#pragma once

#include <gpualloc/dra/detail/books.hpp>
#include <gpualloc/dra/keys.hpp>
#include <optional>
#include <utility>

namespace gpualloc::dra::detail {

inline Kind resource_kind(std::string name, bool namespaced) {
  Kind kind{std::string(keys::group), std::move(name), namespaced};
  kind.shape.members.push_back({"spec"});
  return kind;
}

inline std::string label_of(std::string_view kind, const Owner& id) { return object_label(kind, id.ns(), id.name()); }

/// `sentence` names the object already.
inline void note_unread(std::string_view kind, const std::string& sentence, const Arrival& at) {
  if (sentence.empty()) return;
  at.findings.push_back({sentence.ends_with("not supported") ? "unsupported" : "unreadable",
                         printable(label_of(kind, at.id)),
                         {},
                         sentence});
}

inline void note_selector(std::string_view kind, const Program& selector, const Arrival& at) {
  if (const auto& failure = selector.failure()) {
    at.findings.push_back(finding(failure->unsupported ? "unsupported" : "unreadable",
                                  {label_of(kind, at.id), "selectors"},
                                  concat(quote(selector.on_one_line()), ": ", failure->message)));
  }
}

inline void note_spec(std::string_view kind, const ClaimSpec& spec, const Arrival& at) {
  note_unread(kind, spec.unread, at);
  for (const Request& request : spec.requests) {
    for (const Alternative& alternative : request.alternatives) {
      for (const std::string& text : alternative.criteria.selectors) note_selector(kind, Program(text), at);
    }
  }
}

/// An object that may take any device away, or why it could not be read.
template <class Object>
struct Attempted {
  std::optional<Object> object{};
  std::optional<Error> flaw{};

  template <class Read>
  static Attempted of(Read read) {
    try {
      return {read()};
    } catch (const Error& error) {
      return {.flaw = error};
    }
  }
};

GPUALLOC_DECL Inventory& Books::edit() {
  if (inventory_.use_count() > 1) inventory_ = inventory_->clone();
  settled_ = false;
  return *inventory_;
}

GPUALLOC_DECL void Books::settle() {
  if (!listing_ && !std::exchange(settled_, true)) inventory_->settle();
}

GPUALLOC_DECL void Books::set_listing(bool lasts) {
  listing_ = lasts;
  settle();
}

GPUALLOC_DECL void Books::put_node(const std::string& name, const TextMap& labels) {
  const auto known = inventory_->nodes().find(name);
  if (known != inventory_->nodes().end() && known->second.labels == labels) return;
  edit().put_node(name, labels);
  settle();
}

GPUALLOC_DECL void Books::erase_node(std::string_view name) {
  if (inventory_->nodes().contains(name)) edit().erase_node(name);
  settle();
}

GPUALLOC_DECL std::size_t Books::release(const Owner& claim, Stage stage) {
  return holdings_.release(claim, at_stage(stage),
                           [&](const Holdings::Holding& one) { edit().release(*one.second.value); });
}

GPUALLOC_DECL void Books::reserve(const Owner& claim, std::shared_ptr<const Allocation> allocation, Time deadline) {
  if (Holdings::Holding* own = holdings_.find(claim, any_holding)) return holdings_.renew(*own, claim, deadline);
  edit().hold(claim, allocation);
  holdings_.reserve(claim, std::move(allocation), deadline);
  settle();
}

GPUALLOC_DECL bool Books::cancel(const Owner& claim) {
  const bool ended = release(claim, Stage::reserved) > 0;
  settle();
  return ended;
}

GPUALLOC_DECL void Books::expire(Time now) {
  holdings_.expire(now, [&](const Holdings::Holding& one) { edit().release(*one.second.value); });
  settle();
}

/// A stored allocation takes the place of the claim's reservation, whichever devices it has.
GPUALLOC_DECL void Books::see(Claim claim, const Owner& id) {
  if (const auto before = claims_.find(id); before != claims_.end()) {
    release(before->first, Stage::confirmed);
    claims_.erase(before);
  }
  if (claim.allocation) {
    release(id, Stage::reserved);
    holdings_.restore(id, claim.allocation);
    edit().hold(id, claim.allocation);
  } else if (Holdings::Holding* reserved = holdings_.find(id, any_holding)) {
    holdings_.adopt_uid(*reserved, id);
  }
  claims_.emplace(id, std::move(claim));
}

/// A reservation without the UID is for a later claim of that name.
GPUALLOC_DECL std::string Books::forget(const Departure& claim) {
  const Holdings::Holding* reserved = holdings_.find(claim.id, at_stage(Stage::reserved));
  if (reserved != nullptr && !claim.missed && reserved->first.uid() == claim.id.uid())
    release(claim.id, Stage::reserved);
  const Claim* known = stored(claim.id);
  if (known == nullptr) return {};
  const std::size_t devices = known->allocation ? known->allocation->results.size() : 0;
  release(claim.id, Stage::confirmed);
  claims_.erase(claim.id);
  return devices == 0 ? std::string() : counted(devices, "device");
}

GPUALLOC_DECL FollowedKind Books::claims_row() {
  Kind kind = resource_kind("ResourceClaim", true);
  kind.requirement = allocates_ ? Requirement::fresh_listing : Requirement::nothing;
  kind.shape.widen({"", {{"metadata", {{"finalizers"}}}, {"status", {{"allocation"}, {"reservedFor"}}}}});
  const auto clear_doubt = [this](const Owner& id) {
    if (!inventory_->doubt().empty()) edit().erase_unread(label_of("resourceclaim", id));
  };
  return followed(
      std::move(kind),
      [keep = allocates_](const Json& object) {
        return Attempted<Claim>::of([&] { return read_claim(object, keep); });
      },
      [this, clear_doubt](Attempted<Claim>& claim, const Arrival& at) {
        if (claim.flaw) {  // An allocation never changes, so one that is known still holds.
          at.findings.push_back(finding("unreadable", *claim.flaw));
          const Claim* known = stored(at.id);
          if (known == nullptr || !known->allocation)
            edit().put_unread(label_of("resourceclaim", at.id), claim.flaw->what());
        } else {
          if (!claim.object->allocation) note_spec("resourceclaim", *claim.object->spec, at);
          clear_doubt(at.id);
          see(*std::move(claim.object), at.id);
        }
        settle();
      },
      [this, clear_doubt](const Departure& at) {
        clear_doubt(at.id);
        std::string freed = forget(at);
        settle();
        return freed;
      });
}

GPUALLOC_DECL FollowedKind Books::rules_row() {
  return followed(
      resource_kind("DeviceTaintRule", false),
      [](const Json& object) { return Attempted<TaintRule>::of([&] { return read_taint_rule(object); }); },
      [this](Attempted<TaintRule>& rule, const Arrival& at) {
        if (rule.flaw) {
          at.findings.push_back(finding("unreadable", *rule.flaw));
          edit().put_unread(label_of("devicetaintrule", at.id), rule.flaw->what());
        } else {
          edit().erase_unread(label_of("devicetaintrule", at.id));
          edit().put(*std::move(rule.object));
        }
        settle();
      },
      [this](const Departure& at) {
        edit().erase_unread(label_of("devicetaintrule", at.id));
        edit().erase_rule(at.id.name());
        settle();
      });
}

GPUALLOC_DECL std::vector<FollowedKind> Books::rows() {
  std::vector<FollowedKind> all;
  all.push_back(followed(
      resource_kind("DeviceClass", false), &read_class,
      [this](DeviceClass& one, const Arrival& at) {
        note_unread("deviceclass", one.unread, at);
        for (const Program& selector : one.selectors) note_selector("deviceclass", selector, at);
        edit().put(std::move(one));
        settle();
      },
      [this](const Departure& at) {
        edit().erase_class(at.id.name());
        settle();
      }));
  all.push_back(followed(
      resource_kind("ResourceSlice", false), &read_slice,
      [this](Slice& slice, const Arrival& at) {
        note_unread("resourceslice", slice.unread, at);
        edit().put(std::move(slice));
        settle();
      },
      [this](const Departure& at) {
        edit().erase_slice(at.id.name());
        settle();
      }));
  all.push_back(rules_row());
  all.push_back(claims_row());
  if (allocates_) return all;
  all.push_back(followed(
      resource_kind("ResourceClaimTemplate", true), &read_claim_template,
      [this](ClaimTemplate& one, const Arrival& at) {
        note_spec("resourceclaimtemplate", *one.spec, at);
        templates_.insert_or_assign(at.id, std::move(one.spec));
      },
      [this](const Departure& at) { templates_.erase(at.id); }));
  return all;
}

GPUALLOC_DECL const Claim* Books::stored(const Owner& claim) const {
  const auto at = claims_.find(claim);
  return at != claims_.end() && at->first.is(claim) ? &at->second : nullptr;
}

GPUALLOC_DECL std::shared_ptr<const ClaimSpec> Books::template_named(const Owner& name) const {
  const auto at = templates_.find(name);
  return at == templates_.end() ? nullptr : at->second;
}

GPUALLOC_DECL std::shared_ptr<const Allocation> Books::held_by(const Owner& claim) const {
  const Holdings::Holding* holding = holdings_.find(claim, any_holding);
  return holding == nullptr ? nullptr : holding->second.value;
}

GPUALLOC_DECL std::vector<Finding> Books::findings() const {
  std::vector<Finding> found;
  for (const auto& [id, pool] : inventory_->pools()) pool.add_findings(found);
  return found;
}

}  // namespace gpualloc::dra::detail
