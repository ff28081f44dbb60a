#include <gpualloc/reports/impl/simulate.ipp>
