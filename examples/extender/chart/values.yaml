# Built from ../Dockerfile. None is published.
image: ""
imagePullSecrets: []
# Without a tag, the cluster's own version.
schedulerImage: registry.k8s.io/kube-scheduler

# What pods name, and also the name of kube-scheduler's Lease. In HAMi's namespace, this release therefore stands by
# for as long as HAMi's scheduler runs.
schedulerName: hami-scheduler
replicas: 1
leaseSeconds: 15

# A ConfigMap of this namespace that has device-config.yaml, such as hami-scheduler-device. Default: HAMi's defaults.
# It is read when a pod starts.
deviceConfigMap: ""
# Laid over that. These are the defaults of HAMi's flags.
config:
  scheduler:
    nodePolicy: binpack
    devicePolicy: spread
    claimDefaultScheduler: true
    enableAscend: false
    enableIluvatar: false

# As in HAMi, the best node by its devices wins. If false, kube-scheduler's own preferences have a say too.
winnerOnly: true
# Evict lower-priority pods for a pod that lacks only devices.
preempt: false
# Only nodes with all these labels are read.
nodeLabelSelector: {}
# all, warnings or none.
events: all
# Of kube-scheduler's requests to the API server.
schedulerQPS: 50

webhook:
  # Every new pod of the cluster is sent, so with Fail none can be created while no replica runs.
  failurePolicy: Ignore
  excludedNamespaces: []
  # More matchExpressions, beside the one for the label hami.io/webhook: ignore.
  namespaceExpressions: []
  objectExpressions: []
  # Have cert-manager issue and renew the certificate. Otherwise helm makes one, for ten years.
  certManager: false

metrics:
  serviceMonitor: false

# The address of the webhook's and the metrics' ports. For IPv6, "::".
listenAddress: 0.0.0.0
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
resources:
  requests: {cpu: 100m, memory: 128Mi}
schedulerResources:
  requests: {cpu: 100m, memory: 128Mi}
