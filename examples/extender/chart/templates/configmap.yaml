apiVersion: v1
kind: ConfigMap
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
data:
  changes.yaml: |
    {{- mergeOverwrite (deepCopy .Values.config) (dict "scheduler" (dict "name" .Values.schedulerName)) | toYaml | nindent 4 }}
  # The init container adds the managedResources.
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection: {qps: {{ .Values.schedulerQPS }}, burst: {{ mul 2 .Values.schedulerQPS }}}
    leaderElection:
      leaderElect: true
      resourceNamespace: {{ .Release.Namespace }}
      resourceName: {{ .Values.schedulerName }}
      leaseDuration: {{ .Values.leaseSeconds }}s
      renewDeadline: {{ div (mul .Values.leaseSeconds 2000) 3 }}ms
      retryPeriod: {{ mul .Values.leaseSeconds 125 }}ms
    percentageOfNodesToScore: 100
    profiles: [{schedulerName: {{ .Values.schedulerName }}}]
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        {{- if not .Values.winnerOnly }}
        prioritizeVerb: prioritize
        {{- end }}
        preemptVerb: preempt
        bindVerb: bind
        weight: 10
        nodeCacheCapable: true
        httpTimeout: 30s
        ignorable: false
