# A node with one card and a forgotten lock, and two pods that together hold more than the card has.
apiVersion: v1
kind: Node
metadata:
  name: n1
  annotations:
    hami.io/node-nvidia-register: "GPU-0,10,16000,100,NVIDIA-T4,0,true:"
    hami.io/mutex.lock: "2026-01-05T10:20:43Z,ml,train-7"
---
apiVersion: v1
kind: Pod
metadata:
  name: train-0
  namespace: ml
  annotations: {hami.io/vgpu-node: n1, hami.io/vgpu-devices-allocated: "GPU-0,NVIDIA,9000,0:;"}
spec: {nodeName: n1, containers: [{name: main, image: example.com/train:1}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: train-1
  namespace: ml
  annotations: {hami.io/vgpu-node: n1, hami.io/vgpu-devices-allocated: "GPU-0,NVIDIA,9000,0:;"}
spec: {nodeName: n1, containers: [{name: main, image: example.com/train:1}]}
