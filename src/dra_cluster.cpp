#include <gpualloc/cluster/impl/dra.ipp>
