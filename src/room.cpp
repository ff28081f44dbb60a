#include <gpualloc/cluster/impl/room.ipp>
