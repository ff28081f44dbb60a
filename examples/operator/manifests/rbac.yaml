# The operator's account, and all that it may do in the cluster that it runs in.
apiVersion: v1
kind: Namespace
metadata: {name: gpualloc}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpualloc-operator, namespace: gpualloc}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpualloc-operator}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]} # The patch hands over an index lock.
  - {apiGroups: [""], resources: [nodes, resourcequotas], verbs: [list, watch]}
  # The rest is for --dpu-kubeconfigs.
  - {apiGroups: [provisioning.dpu.nvidia.com], resources: [dpuclusters], verbs: [list, watch]}
  - {apiGroups: [svc.dpu.nvidia.com], resources: [dpuserviceipams], verbs: [list, watch, patch]}
  - {apiGroups: [svc.dpu.nvidia.com], resources: [dpuserviceipams/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpualloc-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpualloc-operator}
subjects: [{kind: ServiceAccount, name: gpualloc-operator, namespace: gpualloc}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpualloc-operator, namespace: gpualloc}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [gpualloc-operator], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpualloc-operator, namespace: gpualloc}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpualloc-operator}
subjects: [{kind: ServiceAccount, name: gpualloc-operator, namespace: gpualloc}]
---
# Made here, because a right to create cannot be limited to one name.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: gpualloc-operator, namespace: gpualloc}
