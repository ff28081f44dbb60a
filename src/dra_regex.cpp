#include <gpualloc/dra/impl/pattern.ipp>
