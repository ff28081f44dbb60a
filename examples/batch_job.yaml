apiVersion: batch/v1
kind: Job
metadata:
  name: batch
  namespace: ml
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/batch:1
          resources:
            limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: 1, nvidia.com/gpumem: 40000}
