#include <gpualloc/dra/impl/allocator.ipp>
#include <gpualloc/dra/impl/books.ipp>
#include <gpualloc/dra/impl/inventory.ipp>
#include <gpualloc/dra/impl/pool.ipp>
#include <gpualloc/dra/impl/read_claims.ipp>
#include <gpualloc/dra/impl/read_slices.ipp>
#include <gpualloc/dra/impl/selector.ipp>
#include <gpualloc/dra/impl/verdict.ipp>
