#include <gpualloc/vendors/impl/hami.ipp>
