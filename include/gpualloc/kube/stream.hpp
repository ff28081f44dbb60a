#pragma once

#include <concepts>
#include <gpualloc/kube/detail/read_stream.hpp>
#include <gpualloc/kube/follower.hpp>
#include <istream>
#include <span>
#include <vector>

namespace gpualloc {
namespace detail {

/// Gives new followers their first listing from one stream. `also`, if given, sees every object, with the members that
/// the followers or `shapes` name.
inline Extent load_stream(std::span<Follower* const> followers, std::istream& input, Time now,
                          const ItemVisitor& also = {}, Shapes shapes = {}) {
  std::vector<Listing> listings;
  for (Follower* follower : followers) {
    shapes.widen(follower->shapes());
    listings.push_back(follower->begin_load(now));
  }
  ListingCheck check;
  read_stream(input, shapes, check, [&](const Item& item) {
    for (Listing& listing : listings) listing.add(item.object, item.type);
    if (also) also(item);
  });
  Extent extent = check.finish();
  for (Listing& listing : listings) listing.finish(extent);
  return extent;
}

}  // namespace detail

/// Gives a new follower its first listing from a stream of UTF-8 JSON, without ever holding the listing whole:
/// `auto cluster = load(Cluster(hami::config()), file, now);`. The stream holds what `sync` takes, once or several
/// times in a row. The writes that are due come from the next `expire`.
/// @throws Error if it is malformed or incomplete.
template <std::derived_from<Follower> T>
T load(T follower, std::istream& input, Time now) {
  Follower* const only = &follower;
  detail::load_stream({&only, 1}, input, now);
  return follower;
}

}  // namespace gpualloc
