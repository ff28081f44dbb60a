apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {{ include "gpualloc.labels" . }}}
  template:
    metadata:
      labels:
        {{- include "gpualloc.labels" . | fromYaml | toYaml | nindent 8 }}
        hami.io/webhook: ignore
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
    spec:
      serviceAccountName: {{ include "gpualloc.name" . }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {{ include "gpualloc.labels" . }}}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        - name: managed-resources
          image: {{ include "gpualloc.image" . }}
          args:
            {{- include "gpualloc.configArguments" . | nindent 12 }}
            - --print-scheduler-config=/etc/gpualloc/scheduler.yaml
            - --output=/etc/scheduler/scheduler.yaml
          securityContext: {{ include "gpualloc.restricted" . }}
          volumeMounts:
            {{- include "gpualloc.configMounts" . | nindent 12 }}
            - {name: scheduler, mountPath: /etc/scheduler}
      containers:
        - name: extender
          image: {{ include "gpualloc.image" . }}
          # The scheduler's verbs stay on loopback, where only this pod reaches them.
          args:
            {{- include "gpualloc.configArguments" . | nindent 12 }}
            - --port=8888
            - {{ print "--public-address=" .Values.listenAddress | quote }}
            - --metrics-port=9395
            - --webhook-port=9443
            - --tls-cert-file=/etc/tls/tls.crt
            - --tls-key-file=/etc/tls/tls.key
            - --namespace={{ .Release.Namespace }}
            - --lease={{ .Values.schedulerName }}-extender
            - --scheduler-lease={{ .Values.schedulerName }}
            - --lease-seconds={{ .Values.leaseSeconds }}
            - --winner-only={{ .Values.winnerOnly }}
            - --preempt={{ .Values.preempt }}
            - --events={{ .Values.events }}
            {{- with .Values.nodeLabelSelector }}
            {{- $terms := list }}
            {{- range $key, $value := . }}{{ $terms = append $terms (printf "%s=%v" $key $value) }}{{ end }}
            - --node-label-selector={{ join "," $terms }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9395}
            - {name: webhook, containerPort: 9443}
          livenessProbe: {httpGet: {path: /healthz, port: 9395}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /listed, port: 9395}, timeoutSeconds: 5, periodSeconds: 5}
          # The webhook answers until the Service has dropped this pod.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ include "gpualloc.restricted" . }}
          volumeMounts:
            {{- include "gpualloc.configMounts" . | nindent 12 }}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
        - name: kube-scheduler
          {{- $tagged := regexMatch ":[^/]+$" .Values.schedulerImage }}
          {{- $version := regexFind "^v[0-9]+\\.[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version }}
          image: {{ $tagged | ternary .Values.schedulerImage (print .Values.schedulerImage ":" $version) | quote }}
          command: [kube-scheduler]
          args: [--config=/etc/scheduler/scheduler.yaml, --secure-port=0]
          # This is the extender's port: a scheduler whose extender is down must let go of its Lease.
          livenessProbe: {httpGet: {path: /healthz, port: 9395}, timeoutSeconds: 5}
          resources: {{ toJson .Values.schedulerResources }}
          securityContext: {{ include "gpualloc.restricted" . }}
          volumeMounts:
            - {name: scheduler, mountPath: /etc/scheduler, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ include "gpualloc.name" . }}}}
        {{- with .Values.deviceConfigMap }}
        - {name: devices, configMap: {name: {{ quote . }}}}
        {{- end }}
        - {name: tls, secret: {secretName: {{ include "gpualloc.name" . }}}}
        - {name: scheduler, emptyDir: {}}
