#include <gpualloc/dpf/impl/chain_planner.ipp>
#include <gpualloc/dpf/impl/interface_planner.ipp>
#include <gpualloc/dpf/impl/ipam_planner.ipp>
#include <gpualloc/dpf/impl/nad_planner.ipp>
