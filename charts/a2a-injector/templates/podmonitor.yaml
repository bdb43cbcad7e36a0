{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}-sidecars
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) .Values.podMonitor.labels (include "a2a-injector.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels:
      a2a-sidecar/inject: "true"
  podMetricsEndpoints:
    - {port: a2a-admin, path: /metrics, interval: {{ .Values.podMonitor.interval | quote }}}
{{- end }}
