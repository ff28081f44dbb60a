#include <gpualloc/dra/impl/program.ipp>
