#pragma once

#include <gpualloc/kube/detail/objects.hpp>
#include <gpualloc/kube/detail/shape.hpp>
#include <iosfwd>

namespace gpualloc::detail {

/// `walk_listing` for a stream of UTF-8 JSON. It builds one object at a time, with only the members that `shapes`
/// names.
/// @throws Error if it is empty or malformed.
GPUALLOC_DECL void read_stream(std::istream& input, const Shapes& shapes, ListingCheck& check,
                               const ItemVisitor& visit);

}  // namespace gpualloc::detail

#ifndef GPUALLOC_SEPARATE_COMPILATION
#include <gpualloc/kube/impl/read_stream.ipp>
#endif
