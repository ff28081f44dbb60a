#include <gpualloc/reports/impl/plans.ipp>
