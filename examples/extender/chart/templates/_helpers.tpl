{{- define "gpualloc.name" -}}
{{ .Release.Name }}-scheduler
{{- end }}

{{- define "gpualloc.metadata" -}}
name: {{ include "gpualloc.name" . }}
namespace: {{ .Release.Namespace }}
labels: {{ include "gpualloc.labels" . }}
{{- end }}

{{- define "gpualloc.labels" -}}
{app.kubernetes.io/name: gpualloc, app.kubernetes.io/instance: {{ quote .Release.Name }}}
{{- end }}

{{- define "gpualloc.image" -}}
{{ required "set image to one that you built from examples/extender/Dockerfile" .Values.image | quote }}
{{- end }}

{{/* Both the container that prints the managed resources and the extender take these, so the two agree. */}}
{{- define "gpualloc.configArguments" -}}
- --config-changes=/etc/gpualloc/changes.yaml
{{- if .Values.deviceConfigMap }}
- --config=/etc/hami/device-config.yaml
- --unknown-keys=warn
{{- end }}
{{- end }}

{{- define "gpualloc.configMounts" -}}
- {name: config, mountPath: /etc/gpualloc, readOnly: true}
{{- if .Values.deviceConfigMap }}
- {name: devices, mountPath: /etc/hami, readOnly: true}
{{- end }}
{{- end }}

{{- define "gpualloc.restricted" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}
