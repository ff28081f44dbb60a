#pragma once

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <gpualloc/dra/detail/search/bounds.hpp>
#include <tuple>
#include <unordered_set>
#include <vector>

namespace gpualloc::dra::detail::search {

/// One candidate given to one request.
struct Pick {
  Id request;
  Id candidate;
};

/// The complete search, for wants whose alternatives and matching values are settled.
///
/// It walks the devices once, taking or skipping each. Devices that share resources, as the partitions of one GPU do,
/// stand together in a block. What can still be done depends only on the position, the counts still wanted and what is
/// left in the current block, so no such state is searched twice: that is what makes equal devices, equal GPUs and
/// equal requests cheap. Between blocks the bounds are checked.
class Exhaustive {
 public:
  Exhaustive(const Problem& problem, const Wants& wants, Stock& stock, Bounds& bounds, Budget& budget)
      : problem_(problem), stock_(stock), bounds_(bounds), budget_(budget) {
    group(wants);
    line_up();
  }

  /// Adds the picks, if there are any that serve every want. The stock is left as it was.
  bool solve(std::vector<Pick>& picks) && {
    if (!walk(0, false)) return false;
    for (const Entry& entry : entries_) {
      Group& group = groups_[entry.group];
      for (Id copy = 0; copy < entry.taken; ++copy) {  // Dealt in turn, so no request has a device twice.
        const Want& want = *group.wants[group.dealt++ % group.wants.size()];
        picks.push_back({want.request, want.candidates[entry.rank]});
        stock_.put_back(entry.candidate);
      }
    }
    return true;
  }

 private:
  /// Wants that are alike.
  struct Group {
    std::vector<const Want*> wants{};
    Id wanted = 0;
    std::vector<Id> candidates{};  // In the order of the walk.
    std::vector<std::size_t> positions{};
    std::size_t dealt = 0;
  };
  struct Entry {
    Id group;
    Id rank;  // Among the candidates of its wants.
    Id candidate;
    Id device;
    Id block = 0;
    Id later = 0;  // How many entries of its group follow.
    Id taken = 0;
  };
  struct Block {
    std::size_t first = 0;
    std::vector<Id> resources{};
  };
  using State = std::vector<std::uint64_t>;

  void group(const Wants& wants) {
    for (const Want& want : wants) {
      auto alike =
          std::ranges::find_if(groups_, [&](const Group& one) { return problem_.are_alike(*one.wants[0], want); });
      Group& group = alike == groups_.end() ? groups_.emplace_back() : *alike;
      group.wants.push_back(&want);
      group.wanted += want.count;
      wanted_ += want.count;
    }
  }

  void line_up() {
    Components sharing(problem_.devices.size(), problem_.resources.size());
    for (Id group = 0; group < groups_.size(); ++group) {
      const std::vector<Id>& candidates = groups_[group].wants[0]->candidates;
      for (Id rank = 0; rank < candidates.size(); ++rank) {
        const Id device = problem_.candidates[candidates[rank]].device;
        entries_.push_back({group, rank, candidates[rank], device});
        problem_.for_each_resource(candidates[rank], [&](Id resource) { sharing.touch(device, resource); });
      }
    }
    budget_.spend(4 * entries_.size());
    for (Entry& entry : entries_) entry.block = sharing.root(entry.device);
    // The preferred blocks first; within a block, what is hardest to fit.
    std::ranges::sort(entries_, {}, [&](const Entry& entry) {
      const UsableDevice& leader = problem_.devices[entry.block];
      const std::span<const Demand> demands = problem_.demands_of(entry.candidate);
      return std::tuple(leader.waits_for_binding, leader.size, entry.block, -problem_.devices[entry.device].size,
                        entry.device, demands.empty() ? 0 : -demands[0].amount, entry.group);
    });
    last_use_.assign(problem_.resources.size(), no_id);
    Id leader = no_id;
    for (std::size_t at = 0; at < entries_.size(); ++at) {
      Entry& entry = entries_[at];
      if (std::exchange(leader, entry.block) != entry.block) blocks_.push_back({at});
      entry.block = to_id(blocks_.size() - 1);
      problem_.for_each_resource(entry.candidate, [&](Id resource) {
        if (std::exchange(last_use_[resource], to_id(at)) == no_id) blocks_.back().resources.push_back(resource);
      });
      Group& group = groups_[entry.group];
      group.candidates.push_back(entry.candidate);
      group.positions.push_back(at);
      entry.later = to_id(group.wants[0]->candidates.size() - group.candidates.size());
    }
  }

  [[nodiscard]] bool can_take(const Entry& entry) const {
    const Group& group = groups_[entry.group];
    return group.wanted > 0 && entry.taken < group.wants.size() && stock_.fits(entry.candidate);
  }

  /// Goes on from the entry `from`, which has just been taken if `after_taking`.
  bool walk(std::size_t from, bool after_taking) {
    if (wanted_ == 0) return true;
    for (std::size_t at = from; at < entries_.size() && budget_.spend(2); ++at) {
      Entry& entry = entries_[at];
      if (at > from && entries_[at - 1].device != entry.device) {
        const bool new_block = blocks_[entry.block].first == at;
        if (new_block && has_room(blocks_[entry.block - 1], at)) return false;
        if ((std::exchange(after_taking, false) || new_block) && !is_new_state(at)) return false;
        if (new_block && !within_bounds(at)) return false;
      }
      Group& group = groups_[entry.group];
      if (can_take(entry)) {
        stock_.take(entry.candidate);
        ++entry.taken, --group.wanted, --wanted_;
        if (walk(at, true)) return true;
        --entry.taken, ++group.wanted, ++wanted_;
        stock_.put_back(entry.candidate);
      }
      if (entry.later * group.wants.size() < group.wanted) return false;
    }
    return false;
  }

  /// A block that is left with room was already tried fuller, which can only have been better.
  bool has_room(const Block& block, std::size_t end) {
    budget_.spend(end - block.first);
    const std::span<const Entry> entries = std::span(entries_).subspan(block.first, end - block.first);
    return std::ranges::any_of(entries, [&](const Entry& entry) { return can_take(entry); });
  }

  /// A state that comes a second time has failed, or the search would have ended.
  bool is_new_state(std::size_t at) {
    State state(1, at);
    for (const Group& group : groups_) state.push_back(group.wanted);
    for (const Id resource : blocks_[entries_[at].block].resources) {
      const Amount used = problem_.left[resource] - stock_.left(resource);
      if (used == 0 || last_use_[resource] < at) continue;
      state.insert(state.end(), {resource, static_cast<std::uint64_t>(used), static_cast<std::uint64_t>(used >> 64)});
    }
    budget_.spend(16 + state.size());
    return seen_.insert(std::move(state)).second;
  }

  bool within_bounds(std::size_t at) {
    needs_.clear();
    for (const Group& group : groups_) {
      const auto passed =
          static_cast<std::size_t>(std::ranges::lower_bound(group.positions, at) - group.positions.begin());
      needs_.push_back({group.wanted, to_id(group.wants.size()), std::span(group.candidates).subspan(passed)});
    }
    return !bounds_.shortage(needs_);
  }

  const Problem& problem_;
  Stock& stock_;
  Bounds& bounds_;
  Budget& budget_;
  std::vector<Group> groups_;
  Id wanted_ = 0;
  std::vector<Entry> entries_;
  std::vector<Block> blocks_;
  std::vector<Id> last_use_;  // The position of the last entry that draws on each resource.
  std::unordered_set<State, boost::hash<State>> seen_;
  std::vector<Need> needs_;
};

}  // namespace gpualloc::dra::detail::search
