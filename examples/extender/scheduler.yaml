# kube-scheduler --config scheduler.yaml: a second scheduler, for pods with `schedulerName: hami-scheduler`.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
percentageOfNodesToScore: 100  # The scheduler cannot see devices, so a sample might miss every node with room.
profiles: [{schedulerName: hami-scheduler}]
extenders:
  - urlPrefix: http://gpualloc-extender.gpualloc.svc:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt  # Without it, the scheduler evicts pods from nodes that have no device.
    bindVerb: bind
    weight: 10
    nodeCacheCapable: true
    httpTimeout: 30s
    ignorable: false  # If true, a pod is bound with no device whenever the extender is down.
    managedResources:  # example_extender --print-scheduler-config sets those of all your vendors.
      - {name: nvidia.com/gpu, ignoredByScheduler: true}
      - {name: nvidia.com/gpumem, ignoredByScheduler: true}
      - {name: nvidia.com/gpumem-percentage, ignoredByScheduler: true}
      - {name: nvidia.com/gpucores, ignoredByScheduler: true}
      - {name: iluvatar.ai/MR-V100-vgpu, ignoredByScheduler: true}
      - {name: iluvatar.ai/MR-V100.vMem, ignoredByScheduler: true}
      - {name: iluvatar.ai/MR-V100.vCore, ignoredByScheduler: true}
