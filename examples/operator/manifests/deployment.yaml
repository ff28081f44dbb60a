# Needs an image that holds gpualloc, requirements.txt and this folder as /operator, and two Secrets.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpualloc-operator, namespace: gpualloc}
spec:
  replicas: 1 # A second would get its share of the Service's requests, and refuse them.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: gpualloc-operator}
  template:
    metadata:
      labels: {app: gpualloc-operator}
    spec:
      serviceAccountName: gpualloc-operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: gpualloc-operator:local
          command: [python, /operator/main.py, --tls=/tls, --listen=0.0.0.0, --dpu-kubeconfigs=/dpu-kubeconfigs]
          env:
            - {name: USER, value: operator} # kopf asks for the user's name, which the image may not know.
          ports:
            - {name: webhook, containerPort: 9443}
          readinessProbe:
            tcpSocket: {port: webhook}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: dpu-kubeconfigs, mountPath: /dpu-kubeconfigs, readOnly: true}
            - {name: tmp, mountPath: /tmp} # The client unpacks a kubeconfig's certificates here.
      volumes:
        - {name: tls, secret: {secretName: gpualloc-operator-tls}}
        - {name: dpu-kubeconfigs, secret: {secretName: gpualloc-dpu-kubeconfigs}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: gpualloc-operator, namespace: gpualloc}
spec:
  selector: {app: gpualloc-operator}
  ports:
    - {port: 443, targetPort: webhook}
