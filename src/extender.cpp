#include <gpualloc/cluster/impl/extender.ipp>
