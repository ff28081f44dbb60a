# Two half-used cards, and a pod that needs most of one. Try `gpualloc explain ml/train --fix -f` on this file.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: n1
      annotations: {hami.io/node-nvidia-register: "GPU-1,10,16000,100,NVIDIA-T4,0,true:"}
    status:
      allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "10"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: n2
      annotations: {hami.io/node-nvidia-register: "GPU-2,10,16000,100,NVIDIA-T4,0,true:"}
    status:
      allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "10"}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {namespace: ml, name: chat}
    spec: {minAvailable: 1, selector: {matchLabels: {app: chat}}}
    status: {disruptionsAllowed: 0}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ml
      name: embed-0
      uid: embed-0
      labels: {app: embed}
      annotations: {hami.io/vgpu-node: n1, hami.io/vgpu-devices-allocated: "GPU-1,NVIDIA,6000,0:;"}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: embed, uid: embed, controller: true}]
    spec:
      nodeName: n1
      schedulerName: hami-scheduler
      containers: [{name: main, resources: {limits: {nvidia.com/gpu: "1", nvidia.com/gpumem: "6000"}}}]
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ml
      name: chat-0
      uid: chat-0
      labels: {app: chat}
      annotations: {hami.io/vgpu-node: n2, hami.io/vgpu-devices-allocated: "GPU-2,NVIDIA,8000,0:;"}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: chat, uid: chat, controller: true}]
    spec:
      nodeName: n2
      schedulerName: hami-scheduler
      containers: [{name: main, resources: {limits: {nvidia.com/gpu: "1", nvidia.com/gpumem: "8000"}}}]
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: ml, name: train, uid: train}
    spec:
      schedulerName: hami-scheduler
      containers: [{name: main, resources: {limits: {nvidia.com/gpu: "1", nvidia.com/gpumem: "12000"}}}]
    status: {phase: Pending}
