#pragma once

#include <cstdint>
#include <gpualloc/ip/detail/grid.hpp>
#include <gpualloc/ip/layout.hpp>
#include <gpualloc/ip/range_set.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpualloc::detail {

/// `field` is a member of `IpLayout`.
template <class... Parts>
Error layout_error(std::string_view field, const Parts&... parts) {
  return {{{}, field}, concat(parts...)};
}

/// A layout that nv-ipam would accept: its grid, and what pods can use of each block.
template <class Family>
class Blocks {
 public:
  using Word = typename Family::Word;
  using Address = IpAddress<Family>;
  using Range = IpRange<Family>;
  using Set = IpRangeSet<Family>;

  /// @throws Error, with the name of a member of the layout as its field, and no object.
  explicit Blocks(const IpLayout<Family>& layout) : space_(layout.space), shared_(layout.block_size.has_value()) {
    if (space_.length < 0 || space_.length > space_.address.bits()) {
      throw layout_error("space", to_string(space_), " has no valid length");
    }
    if (shared_ == layout.prefix_size.has_value()) throw layout_error("block_size", "give either it or prefix_size");
    range_ = space_.range();
    shared_ ? cut_subnet(layout) : cut_network(layout);
    for (const Range& range : layout.excluded) {
      if (range.first.value <= range.last.value && contains(range)) continue;
      throw layout_error(concat("excluded[", &range - layout.excluded.data(), ']'), to_string(range),
                         range.last < range.first ? " ends before it starts" : " is not inside " + to_string(space_));
    }
    excluded_ = Set(layout.excluded);
  }

  [[nodiscard]] const IpPrefix<Family>& space() const noexcept { return space_; }
  [[nodiscard]] const Range& range() const noexcept { return range_; }
  [[nodiscard]] const Grid<Family>& grid() const noexcept { return grid_; }
  [[nodiscard]] const Set& excluded() const noexcept { return excluded_; }
  [[nodiscard]] const Set& statics() const noexcept { return statics_; }
  /// Whether this is subnet mode.
  [[nodiscard]] bool shared() const noexcept { return shared_; }
  [[nodiscard]] bool is_ipv4() const noexcept { return space_.address.is_ipv4(); }

  [[nodiscard]] bool contains(const Range& range) const noexcept {
    return range_.contains(range) && range.first.is_ipv4() == is_ipv4();
  }

  [[nodiscard]] std::optional<Address> gateway_of(const Range& block) const noexcept {
    return gateway_index_ ? Address{block.first.value + *gateway_index_} : gateway_;
  }

  /// Whether each block ends in a broadcast address.
  [[nodiscard]] bool has_broadcasts() const noexcept { return reserves_first() && is_ipv4(); }

  /// The addresses of a block that pods can get.
  [[nodiscard]] Set usable(const Range& block) const { return usable(block, gateway_of(block)); }
  [[nodiscard]] Set usable(const Range& block, const std::optional<Address>& gateway) const {
    return hosts(block, gateway) - excluded_;
  }

  /// The blocks that share an address with `open`.
  [[nodiscard]] Set touching(const Set& open) const {
    std::vector<Range> runs;
    for (const Range& range : open) {
      if (const auto run = grid_.touching(range)) runs.push_back(*run);
    }
    return Set(runs);
  }

  /// The blocks in which pods could get an address of `open`. Only those at the ends of a range need a closer look.
  [[nodiscard]] Set serving(const Set& open) const {
    if (gateway_index_ && grid_.block_size() == 1) return {};
    std::vector<Range> runs;
    for (const Range& range : gateway_ ? open - Set{Range{*gateway_, *gateway_}} : open) {
      const auto run = grid_.touching(range);
      if (!run) continue;
      if (const auto whole = grid_.inside(range)) runs.push_back(*whole);
      for (const Range& edge : {grid_.block_at(run->first), grid_.block_at(run->last)}) {
        if (!range.contains(edge) && !hosts(edge, gateway_of(edge)).intersecting(range).empty()) runs.push_back(edge);
      }
    }
    return Set(runs);
  }

 private:
  /// Prefixes of one or two addresses reserve nothing.
  [[nodiscard]] bool reserves_first() const noexcept { return !shared_ && grid_.block_size() > 2; }

  /// A block without its gateway and reserved addresses.
  [[nodiscard]] Set hosts(const Range& block, const std::optional<Address>& gateway) const {
    const Address first{block.first.value + (reserves_first() ? 1U : 0U)};
    const Address last{block.last.value - (has_broadcasts() ? 1U : 0U)};
    const Set inner{Range{first, last}};
    return gateway ? inner - Set{Range{*gateway, *gateway}} : inner;
  }

  void cut_subnet(const IpLayout<Family>& layout) {
    if (layout.gateway_index) throw layout_error("gateway_index", "needs prefix_size");
    if (!layout.static_prefixes.empty()) throw layout_error("static_prefixes", "need prefix_size");
    if (space_.length > space_.address.bits() - 2) {
      throw layout_error("space", to_string(space_), " is too small: a shared subnet needs at least 4 addresses");
    }
    const Range room{{range_.first.value + 1}, {range_.last.value - (is_ipv4() ? 1U : 0U)}};
    const std::int64_t size = *layout.block_size;
    if (size < 1) throw layout_error("block_size", size, " is not 1 or more");
    if (static_cast<Uint128>(size - 1) > room.last.value - room.first.value) {
      throw layout_error("block_size", size, " is more addresses than ", to_string(space_), " has for hosts");
    }
    grid_ = {room, static_cast<Word>(size)};
    gateway_ = layout.gateway;
    if (gateway_ && !contains({*gateway_, *gateway_})) {
      throw layout_error("gateway", to_string(*gateway_), " is not inside ", to_string(space_));
    }
  }

  void cut_network(const IpLayout<Family>& layout) {
    if (layout.gateway) throw layout_error("gateway", "needs block_size; with prefix_size, give gateway_index");
    if (space_.has_host_bits()) throw host_bits("space", space_);
    const int bits = space_.address.bits();
    const int shortest = std::max(1, space_.length);
    if (*layout.prefix_size < shortest || *layout.prefix_size > bits) {
      throw layout_error("prefix_size", *layout.prefix_size, " is not from ", shortest, " to ", bits);
    }
    const int length = static_cast<int>(*layout.prefix_size);
    grid_ = {range_, Word{1} << (bits - length)};
    if (const auto index = layout.gateway_index) {
      const Word lowest = reserves_first() ? 1 : 0;
      const Word highest = grid_.block_size() - (has_broadcasts() ? 2U : 1U);
      if (*index < 0 || static_cast<Uint128>(*index) < lowest || static_cast<Uint128>(*index) > highest) {
        throw layout_error("gateway_index", *index, " is not the offset of a host address in a /", length);
      }
      gateway_index_ = static_cast<Word>(*index);
    }
    read_statics(layout, length);
  }

  void read_statics(const IpLayout<Family>& layout, int length) {
    std::map<Address, std::string_view> owners;
    std::vector<Range> ranges;
    for (const auto& [node, prefix] : layout.static_prefixes) {
      const std::string field = "static_prefixes." + node;
      if (prefix.length != length) throw layout_error(field, to_string(prefix), " is not a /", length);
      if (prefix.address.is_ipv4() != is_ipv4() || !range_.contains(prefix.address)) {
        throw layout_error(field, to_string(prefix), " is not inside ", to_string(space_));
      }
      if (prefix.has_host_bits()) throw host_bits(field, prefix);
      if (const auto [other, added] = owners.emplace(prefix.address, node); !added) {
        throw layout_error(field, to_string(prefix), " is also the prefix of ", quote(other->second));
      }
      ranges.push_back(prefix.range());
    }
    statics_ = Set(ranges);
  }

  static Error host_bits(std::string_view field, const IpPrefix<Family>& prefix) {
    return layout_error(field, to_string(prefix), " has host bits set; write ", to_string(prefix.range().first), '/',
                        prefix.length);
  }

  IpPrefix<Family> space_;
  Range range_;
  Grid<Family> grid_;
  std::optional<Address> gateway_;
  std::optional<Word> gateway_index_;
  Set excluded_;
  Set statics_;
  bool shared_;
};

}  // namespace gpualloc::detail
