#include <gpualloc/reports/impl/audit.ipp>
#include <gpualloc/reports/impl/cluster.ipp>
