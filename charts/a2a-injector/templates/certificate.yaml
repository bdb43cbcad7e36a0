{{- if eq .Values.certificate.source "cert-manager" }}
{{- if not .Values.certificate.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "a2a-injector.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "a2a-injector.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "a2a-injector.tlsSecret" . | quote }}
  commonName: a2a-injector
  dnsNames:
    - {{ include "a2a-injector.host" . }}
  issuerRef:
    {{- .Values.certificate.issuerRef | default (dict "name" .Release.Name) | toYaml | nindent 4 }}
  {{- if not .Values.certificate.issuerRef }}
  # A self-signed certificate is its own CA, so each renewal leaves a gap until the webhook has loaded it.
  duration: 87600h
  {{- end }}
{{- end }}
