#include <gpualloc/tensor_fusion/impl/gpu_allocator.ipp>
