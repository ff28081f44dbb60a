#pragma once

#include <algorithm>
#include <gpualloc/dra/detail/search/problem.hpp>
#include <optional>
#include <span>
#include <vector>

namespace gpualloc::dra::detail::search {

/// `count` picks among some candidates, each at most `copies` times.
struct Need {
  Id count = 0;
  Id copies = 1;
  std::span<const Id> candidates{};
};

/// Proves needs impossible by looking at one kind of resource at a time: by its sum, and by matching picks to the
/// resources of that kind. It assumes that nothing has been taken of the resources that the candidates draw on.
class Bounds {
 public:
  Bounds(const Problem& problem, Budget& budget) : problem_(problem), budget_(budget) {}

  /// A kind of resource of which there is too little.
  std::optional<Resource> shortage(std::span<const Need> needs) {
    if (bins_.empty()) sort_into_kinds();
    for (std::vector<Edge>& edges : edges_of_kind_) edges.clear();
    for (Id need = 0; need < needs.size(); ++need) {
      if (needs[need].count > 0) add_edges(need, needs[need].candidates);
    }
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
      if (!has_enough(needs, edges_of_kind_[kind])) return kinds_[kind];
    }
    return std::nullopt;
  }

 private:
  struct Edge {
    Id need;
    Id candidate;
    Id resource;
    Id used;
    Amount amount;
  };
  /// A need, less what its candidates that draw on nothing of this kind could supply.
  struct Row {
    std::span<Edge> edges;
    Id count;
    Id copies;
    Amount least;
  };
  struct Bin {
    Id kind = 0;
    Id room = 0;
    Amount least = 0;
    std::size_t round = 0;
    std::size_t visit = 0;
    std::vector<Edge*> picks{};
  };

  void sort_into_kinds() {
    bins_.resize(problem_.resources.size());
    for (std::size_t resource = 0; resource < bins_.size(); ++resource) {
      const auto known = std::ranges::find(kinds_, problem_.resources[resource]);
      bins_[resource].kind = to_id(static_cast<std::size_t>(known - kinds_.begin()));
      if (known == kinds_.end()) kinds_.push_back(problem_.resources[resource]);
    }
    edges_of_kind_.resize(kinds_.size());
  }

  void add_edges(Id need, std::span<const Id> candidates) {
    for (const Id candidate : candidates) {
      budget_.spend(problem_.demands_of(candidate).size());
      for (const Demand& demand : problem_.demands_of(candidate)) {
        std::vector<Edge>& edges = edges_of_kind_[bins_[demand.resource].kind];
        const bool second_of_its_kind =
            !edges.empty() && edges.back().need == need && edges.back().candidate == candidate;
        if (!second_of_its_kind) edges.push_back({need, candidate, demand.resource, 0, demand.amount});
      }
    }
  }

  bool has_enough(std::span<const Need> needs, std::span<Edge> edges) {
    rows_.clear();
    row_of_need_.resize(needs.size());
    for (std::size_t first = 0, end = 0; first < edges.size(); first = end) {
      const Need& need = needs[edges[first].need];
      Amount least = edges[first].amount;
      for (; end < edges.size() && edges[end].need == edges[first].need; ++end)
        least = std::min(least, edges[end].amount);
      const Id elsewhere = to_id(need.candidates.size() - (end - first)) * need.copies;
      if (elsewhere >= need.count) continue;
      const Row row{edges.subspan(first, end - first), need.count - elsewhere, need.copies, least};
      rows_.insert(std::ranges::upper_bound(rows_, least, std::greater<>(), &Row::least), row);
    }
    for (std::size_t row = 0; row < rows_.size(); ++row) row_of_need_[rows_[row].edges[0].need] = row;
    // Small demands make a resource seem roomy, so the larger ones are also tried without them.
    for (std::size_t count = 1; count <= rows_.size(); ++count) {
      if (count < rows_.size() && rows_[count].least == rows_[count - 1].least) continue;
      if (!can_serve(std::span(rows_).first(count))) return false;
    }
    return true;
  }

  bool can_serve(std::span<const Row> rows) {
    ++round_;
    Amount spare = 0;
    for (const Row& row : rows) {
      budget_.spend(row.edges.size());
      spare -= row.least * row.count;
      for (Edge& edge : row.edges) {
        edge.used = 0;
        Bin& bin = bins_[edge.resource];
        if (bin.round != round_) {
          spare += problem_.left[edge.resource];
          bin.round = round_;
          bin.picks.clear();
        } else if (bin.least <= edge.amount) {
          continue;
        }
        bin.least = edge.amount;
        bin.room = static_cast<Id>(std::min<Amount>(problem_.left[edge.resource] / edge.amount, INT32_MAX));
      }
    }
    if (spare < 0) return false;
    for (const Row& row : rows) {
      for (Id pick = 0; pick < row.count; ++pick) {
        ++visit_;
        if (!augment(row)) return false;
      }
    }
    return true;
  }

  /// Finds one more pick for a row, moving those of others if it must.
  bool augment(const Row& row) {
    budget_.spend(1 + (row.edges.size() / 4));
    for (Edge& edge : row.edges) {
      Bin& bin = bins_[edge.resource];
      if (edge.used == row.copies || bin.picks.size() == bin.room) continue;
      ++edge.used;
      bin.picks.push_back(&edge);
      return true;
    }
    for (Edge& edge : row.edges) {
      Bin& bin = bins_[edge.resource];
      if (edge.used == row.copies || bin.visit == visit_) continue;
      bin.visit = visit_;
      for (Edge*& pick : bin.picks) {
        if (pick->need == edge.need || !augment(rows_[row_of_need_[pick->need]])) continue;
        --pick->used;
        ++edge.used;
        pick = &edge;
        return true;
      }
    }
    return false;
  }

  const Problem& problem_;
  Budget& budget_;
  std::vector<Resource> kinds_;
  std::vector<Bin> bins_;  // One for each resource.
  std::vector<std::vector<Edge>> edges_of_kind_;
  std::vector<Row> rows_;  // Those with the largest demands first.
  std::vector<std::size_t> row_of_need_;
  std::size_t round_ = 0;
  std::size_t visit_ = 0;
};

}  // namespace gpualloc::dra::detail::search
