# For each DPU cluster: the account that its file in --dpu-kubeconfigs should use.
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpualloc-pools, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpualloc-pools}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, create]}
  - {apiGroups: [nv-ipam.nvidia.com], resources: [ippools, cidrpools], verbs: [list, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpualloc-pools}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpualloc-pools}
subjects: [{kind: ServiceAccount, name: gpualloc-pools, namespace: kube-system}]
