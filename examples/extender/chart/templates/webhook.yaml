{{- $name := include "gpualloc.name" . }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $authority := "" }}
{{- if .Values.webhook.certManager }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}
  commonName: {{ $name }}
  dnsNames: [{{ $host }}]
  issuerRef: {name: {{ $name }}}
{{- else }}
{{- /* An upgrade keeps the certificate, since running pods would get a new one later than the API server. */}}
{{- $files := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $files }}
{{- $signer := genCA $name 3650 }}
{{- $signed := genSignedCert $name nil (list $host) 3650 $signer }}
{{- $files = dict "ca.crt" (b64enc $signer.Cert) "tls.crt" (b64enc $signed.Cert) "tls.key" (b64enc $signed.Key) }}
{{- end }}
{{- $authority = get $files "ca.crt" }}
apiVersion: v1
kind: Secret
metadata: {{- include "gpualloc.metadata" . | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $files }}
{{- end }}
---
{{- $ignored := dict "key" "hami.io/webhook" "operator" "NotIn" "values" (list "ignore") }}
{{- $namespaces := prepend .Values.webhook.namespaceExpressions $ignored }}
{{- with .Values.webhook.excludedNamespaces }}
{{- $namespaces = append $namespaces (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" .) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{ include "gpualloc.labels" . }}
  {{- if .Values.webhook.certManager }}
  annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}}
  {{- end }}
webhooks:
  - name: pods.gpualloc.io
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, path: /webhook}
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: 10
    # Admitting a pod twice changes nothing more, so a container that a later webhook adds is seen too.
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector: {matchExpressions: {{ toJson $namespaces }}}
    objectSelector: {matchExpressions: {{ prepend .Values.webhook.objectExpressions $ignored | toJson }}}
