apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "a2a-injector.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "a2a-injector.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "a2a-injector.labels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- with pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "a2a-injector.selector" . | nindent 14 }}
      containers:
        - name: injector
          image: {{ include "a2a-injector.image" . | quote }}
          command: [/usr/local/bin/a2a-injector, serve]
          args:
            - --listen=:8443
            - --tls-cert-file=/etc/a2a-injector/tls.crt
            - --tls-key-file=/etc/a2a-injector/tls.key
            - {{ printf "--image=%s" (include "a2a-injector.image" .) | quote }}
            - --auth-mode={{ .Values.authMode }}
            {{- range $name, $value := .Values.defaults }}
            {{- /* JSON keeps a large number from becoming 1e+06. The kubelet expands $(NAME). */}}
            - {{ printf "--default=%s=%s" $name (ternary $value (toJson $value) (kindIs "string" $value)) | replace "$" "$$" | quote }}
            {{- end }}
            {{- range .Values.workloads }}
            - --workload={{ .namespace }}/{{ .name }}={{ .port | default 8420 }}
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {scheme: HTTPS, path: /livez, port: https}
            periodSeconds: 5
          livenessProbe:
            httpGet: {scheme: HTTPS, path: /livez, port: https}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tls, mountPath: /etc/a2a-injector, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: {{ include "a2a-injector.tlsSecret" . | quote }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "a2a-injector.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "a2a-injector.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "a2a-injector.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "a2a-injector.selector" . | nindent 6 }}
