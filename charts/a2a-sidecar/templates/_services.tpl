{{/*
Generated from internal/kube/inject/services.go by go generate. Do not edit.

A workload's Service for its callers, and the one for its peers.
It takes workload, namespace, labels, port and peerPort.
*/}}
{{- define "a2a-sidecar.services" -}}
apiVersion: v1
kind: Service
metadata:
  {{- with .labels }}
  labels:
    {{- . | nindent 4 }}
  {{- end }}
  name: {{ .workload }}-a2a
  namespace: {{ .namespace | quote }}
spec:
  ports:
  - name: a2a
    port: {{ .port }}
    targetPort: {{ .port }}
  selector:
    a2a-sidecar/workload: {{ .workload | quote }}
---
apiVersion: v1
kind: Service
metadata:
  {{- with .labels }}
  labels:
    {{- . | nindent 4 }}
  {{- end }}
  name: {{ .workload }}-a2a-peers
  namespace: {{ .namespace | quote }}
spec:
  clusterIP: None
  ports:
  - name: tcp-peers
    port: {{ .peerPort }}
    targetPort: {{ .peerPort }}
  publishNotReadyAddresses: true
  selector:
    a2a-sidecar/workload: {{ .workload | quote }}
{{- end }}
