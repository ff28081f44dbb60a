#include <gpualloc/kube/impl/snapshot.ipp>
