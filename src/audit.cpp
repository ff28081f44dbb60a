#include <gpualloc/reports/impl/audit.ipp>
