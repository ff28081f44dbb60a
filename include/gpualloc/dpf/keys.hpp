#pragma once

#include <string_view>

namespace gpualloc::dpf {

inline constexpr std::string_view api_version = "svc.dpu.nvidia.com/v1alpha1";
inline constexpr std::string_view pool_api_version = "nv-ipam.nvidia.com/v1alpha1";
/// The only namespace in which DPF admits a DPUServiceIPAM.
inline constexpr std::string_view operator_namespace = "dpf-operator-system";

inline constexpr std::string_view chain_finalizer = "svc.dpu.nvidia.com/dpuservicechain";
inline constexpr std::string_view interface_finalizer = "svc.dpu.nvidia.com/dpuserviceinterface";
inline constexpr std::string_view ipam_finalizer = "svc.dpu.nvidia.com/dpuserviceipam";
inline constexpr std::string_view nad_finalizer = "svc.dpu.nvidia.com/dpuservicenad";

/// On a pool or a NetworkAttachmentDefinition: the parent that owns it.
inline constexpr std::string_view ipam_name_label = "dpu.nvidia.com/dpuserviceipam-name";
inline constexpr std::string_view ipam_namespace_label = "dpu.nvidia.com/dpuserviceipam-namespace";
inline constexpr std::string_view nad_name_label = "dpu.nvidia.com/dpuservicenad-name";
inline constexpr std::string_view nad_namespace_label = "dpu.nvidia.com/dpuservicenad-namespace";
/// On the template of an interface with a virtual network.
inline constexpr std::string_view provisioner_label = "vpc.dpu.nvidia.com/provisioner";

/// On a DPUServiceIPAM: another name for its pools.
inline constexpr std::string_view pool_name_annotation = "svc.dpu.nvidia.com/dpuserviceipam-child-object-name-override";
/// On a DPUServiceNAD, with any value: use trusted scalable functions.
inline constexpr std::string_view trusted_sfs_annotation = "dpuservicenad.svc.dpu.nvidia.com/use-trusted-sfs";
/// On a NetworkAttachmentDefinition: one of the resources below, or empty.
inline constexpr std::string_view resource_name_annotation = "k8s.v1.cni.cncf.io/resourceName";

inline constexpr std::string_view sf_resource = "nvidia.com/bf_sf";
inline constexpr std::string_view trusted_sf_resource = "nvidia.com/bf_sf_trusted";
inline constexpr std::string_view vf_resource = "nvidia.com/bf_vf";

}  // namespace gpualloc::dpf
