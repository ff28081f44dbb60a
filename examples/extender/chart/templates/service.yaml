apiVersion: v1
kind: Service
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
spec:
  selector: {{ include "gpualloc.labels" . }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: monitor, port: 31993, targetPort: metrics}
{{- if .Values.metrics.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
spec:
  selector: {matchLabels: {{ include "gpualloc.labels" . }}}
  # The metrics have labels of their own for a pod and its namespace.
  endpoints: [{port: monitor, honorLabels: true}]
{{- end }}
