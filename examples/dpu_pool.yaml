# Two DPU clusters and one address space, for `gpualloc ipam -f` and `gpualloc plan -f`.
apiVersion: provisioning.dpu.nvidia.com/v1alpha1
kind: DPUCluster
metadata: {namespace: dpu, name: east}
---
apiVersion: provisioning.dpu.nvidia.com/v1alpha1
kind: DPUCluster
metadata: {namespace: dpu, name: west}
---
apiVersion: svc.dpu.nvidia.com/v1alpha1
kind: DPUServiceIPAM
metadata:
  namespace: dpf-operator-system
  name: pool
  finalizers: [svc.dpu.nvidia.com/dpuserviceipam]
spec:
  network: {network: 10.0.0.0/20, prefixSize: 24, gatewayIndex: 1, subnetsPerDPUCluster: 4}
