{{ include "a2a-sidecar.objects" . }}
