{{- $name := include "gpualloc.name" . }}
{{- $account := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
---
# What the extender needs beside kube-scheduler's own rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}, labels: {{ include "gpualloc.labels" . }}}
rules:
  # Nodes are patched for the lock and the handshake; pods for their label, and to call off a Binding.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [patch]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  {{- if .Values.preempt }}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  {{- end }}
{{- range $suffix, $role := dict "extender" $name "kube" "system:kube-scheduler" "volume" "system:volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}-{{ $suffix }}, labels: {{ include "gpualloc.labels" $ }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects: {{ $account }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
rules:
  # system:kube-scheduler already allows creating a Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .Values.schedulerName }}, {{ .Values.schedulerName }}-extender]
    verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ $account }}
