# The extender alone, for a kube-scheduler that you already run; chart/ has everything.
# kubectl apply -f manifests.yaml, after naming your image below.
apiVersion: v1
kind: Namespace
metadata: {name: gpualloc}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpualloc-extender, namespace: gpualloc}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpualloc-extender}
rules:
  # Nodes are patched for the lock and the handshake; pods for their label, and to call off a Binding.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpualloc-extender}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpualloc-extender}
subjects: [{kind: ServiceAccount, name: gpualloc-extender, namespace: gpualloc}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpualloc-extender, namespace: gpualloc}
rules:
  # RBAC cannot limit create to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [gpualloc-extender], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpualloc-extender, namespace: gpualloc}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpualloc-extender}
subjects: [{kind: ServiceAccount, name: gpualloc-extender, namespace: gpualloc}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpualloc-extender, namespace: gpualloc}
spec:
  replicas: 2
  # Only the leader is ever ready, so an update must not wait for the others.
  strategy: {rollingUpdate: {maxUnavailable: 100%}}
  selector: {matchLabels: {app: gpualloc-extender}}
  template:
    metadata: {labels: {app: gpualloc-extender}}
    spec:
      serviceAccountName: gpualloc-extender
      containers:
        - name: extender
          image: gpualloc-extender  # Yours, with example_extender as its entry point.
          args: [--address=0.0.0.0]
          ports: [{name: http, containerPort: 8888}]
          livenessProbe: {httpGet: {path: /healthz, port: http}}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 1, failureThreshold: 1}
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata: {name: gpualloc-extender, namespace: gpualloc}
spec:
  selector: {app: gpualloc-extender}
  ports: [{name: http, port: 8888, targetPort: http}]
---
# Whoever reaches the port can bind pods. Give this label to your kube-scheduler's pods, and add a rule for Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: gpualloc-extender, namespace: gpualloc}
spec:
  podSelector: {matchLabels: {app: gpualloc-extender}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app: gpualloc-scheduler}}}]
      ports: [{port: http}]
