#pragma once

#include <gpualloc/core/config.hpp>
#include <gpualloc/dra/detail/inventory.hpp>
#include <gpualloc/dra/detail/ruling.hpp>
#include <memory>
#include <vector>

namespace gpualloc::dra::detail {

class Judge;

inline void require_few_claims(std::size_t count) {
  constexpr std::size_t most = 256;
  if (count > most) throw Error({"claims"}, concat(count, " are more than the limit of ", most));
}

/// The claims of one pod, prepared for any number of nodes. It learns as it goes, so it is not thread-safe, and the
/// inventory must not change while it lives.
class Question {
 public:
  /// @throws Error if there are more than 256 claims.
  GPUALLOC_DECL Question(const Inventory& inventory, std::vector<AskedClaim> claims, const SearchOptions& options = {});
  Question(const Question&) = delete;
  Question& operator=(const Question&) = delete;
  GPUALLOC_DECL ~Question();

  GPUALLOC_DECL Ruling rule(const NodeView& node, const Overlay& overlay);
  GPUALLOC_DECL Verdict explain(const NodeView& node, const Overlay& overlay);

  /// What completes "for lack of ...", for a node where the claims do not fit. It has no amounts.
  GPUALLOC_DECL std::string lack(const NodeView& node, const Overlay& overlay);

  /// What `explain` would newly allocate; nothing if the claims do not fit.
  GPUALLOC_DECL std::vector<Held> pick(const NodeView& node, const Overlay& overlay);

  /// Whether the ruling is `error`, for a cause that other nodes need not share. It is quicker than `rule`.
  GPUALLOC_DECL bool fails_on(const NodeView& node, const Overlay& overlay);

 private:
  /// A claim that keeps the pod off the node whatever is free there, or null.
  [[nodiscard]] GPUALLOC_DECL const AskedClaim* barring(const NodeView& node) const;

  std::vector<AskedClaim> claims_;
  std::string doubt_;
  std::unique_ptr<Judge> judge_;  // Of those that are not allocated.
};

}  // namespace gpualloc::dra::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/dra/impl/question.ipp>
#endif
