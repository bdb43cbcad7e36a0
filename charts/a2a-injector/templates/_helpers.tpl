{{- define "a2a-injector.selector" -}}
app.kubernetes.io/name: a2a-injector
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "a2a-injector.labels" -}}
{{ include "a2a-injector.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "a2a-injector.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "a2a-injector.labels" . | nindent 2 }}
{{- end }}

{{- define "a2a-injector.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "a2a-injector.host" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "a2a-injector.tlsSecret" -}}
{{- if eq .Values.certificate.source "secret" -}}
{{ required "certificate.secretName is required when certificate.source is secret" .Values.certificate.secretName }}
{{- else -}}
{{ .Release.Name }}-tls
{{- end }}
{{- end }}

{{/* What both webhooks share. It takes the root context and the CA in base64. */}}
{{- define "a2a-injector.call" -}}
{{- $webhook := .root.Values.webhook -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ $webhook.timeoutSeconds }}
clientConfig:
  {{- with .ca }}
  caBundle: {{ . }}
  {{- end }}
  {{- if $webhook.url }}
  url: {{ printf "%s/inject" $webhook.url | quote }}
  {{- else }}
  service:
    name: {{ .root.Release.Name | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
    path: /inject
  {{- end }}
{{- with $webhook.excludedNamespaces }}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson . }}}
{{- end }}
{{- end }}
