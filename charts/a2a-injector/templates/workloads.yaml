{{- range .Values.workloads }}
{{- $peers := printf "%s-a2a-peers" .name }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}-a2a
  namespace: {{ .namespace | quote }}
  labels:
    {{- include "a2a-injector.labels" $ | nindent 4 }}
spec:
  selector:
    a2a-sidecar/workload: {{ .name | quote }}
  ports:
    - {name: a2a, port: {{ .port | default 8420 }}, targetPort: {{ .port | default 8420 }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $peers }}
  namespace: {{ .namespace | quote }}
  labels:
    {{- include "a2a-injector.labels" $ | nindent 4 }}
spec:
  clusterIP: None
  # A draining replica is not ready, and still owns its tasks.
  publishNotReadyAddresses: true
  selector:
    a2a-sidecar/workload: {{ .name | quote }}
  ports:
    {{- $peerPort := get $.Values.defaults "peer-port" | default 8422 }}
    - {name: tcp-peers, port: {{ $peerPort }}, targetPort: {{ $peerPort }}}
{{- if dig "createSecret" true . }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $peers }}
  namespace: {{ .namespace | quote }}
  labels:
    {{- include "a2a-injector.labels" $ | nindent 4 }}
  annotations:
    # Injected Pods outlive the release, and need it whenever their sidecar restarts.
    helm.sh/resource-policy: keep
data:
  A2A_PEER_SECRET: {{ lookup "v1" "Secret" .namespace $peers | dig "data" "A2A_PEER_SECRET" (randAlphaNum 48 | b64enc) }}
{{- end }}
{{- end }}
