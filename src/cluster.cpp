#include <gpualloc/cluster/impl/cluster.ipp>
#include <gpualloc/cluster/impl/report.ipp>
