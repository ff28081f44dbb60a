#include <gpualloc/kube/impl/follower.ipp>
#include <gpualloc/kube/impl/objects.ipp>
#include <gpualloc/kube/impl/shape.ipp>
