#pragma once

#include <concepts>
#include <gpualloc/kube/detail/read_stream.hpp>
#include <gpualloc/kube/follower.hpp>
#include <istream>
#include <span>
#include <vector>

namespace gpualloc {
namespace detail {

inline ListingReader stream_reader(std::istream& input) {
  return [&input](const auto& shapes, auto& check, const auto& visit) { read_stream(input, shapes, check, visit); };
}

/// Gives new followers their first listing, which is read once. `also`, if given, sees every object, with the members
/// that the followers name.
inline void load_listing(std::span<Follower* const> followers, const ListingReader& read, Time now,
                         const ItemVisitor& also = {}) {
  std::vector<Listing> listings;
  Shapes shapes;
  for (Follower* follower : followers) {
    shapes.widen(follower->shapes());
    listings.push_back(follower->begin_load(now));
  }
  ListingCheck check;
  read(shapes, check, [&](const Item& item) {
    for (Listing& listing : listings) listing.add(item.object, item.type);
    if (also) also(item);
  });
  const Extent extent = check.finish();
  for (Listing& listing : listings) listing.finish(extent);
}

}  // namespace detail

/// Gives a new follower its first listing from a stream of UTF-8 JSON, without ever holding the listing whole:
/// `auto cluster = load(Cluster(hami::config()), file, now);`. The stream holds what `sync` takes, once or several
/// times in a row. The writes that are due come from the next `expire`.
/// @throws Error if it is malformed or incomplete.
template <std::derived_from<Follower> T>
T load(T follower, std::istream& input, Time now) {
  Follower* const only = &follower;
  detail::load_listing({&only, 1}, detail::stream_reader(input), now);
  return follower;
}

}  // namespace gpualloc
