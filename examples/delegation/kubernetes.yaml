# The concierge, which delegates to the orders agent of ../kubernetes/orders.yaml.
# docs/delegation.md has the commands, which create the Secrets first.
apiVersion: v1
kind: ConfigMap
metadata:
  name: concierge-files
data:
  delegates.yaml: |
    delegates:
      orders:
        url: http://orders-a2a:8420
        agent_id: pedidos
        headers:
          x-api-key: {file: /etc/a2a-sidecar/concierge-keys/orders}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: concierge
spec:
  selector:
    matchLabels: {app: concierge}
  template:
    metadata:
      labels:
        app: concierge
        a2a-sidecar/inject: "true"
      annotations:
        a2a-sidecar/card-name: Concierge
        a2a-sidecar/auth-mode: api_key
        a2a-sidecar/settings-secret: concierge-callers
        a2a-sidecar/delegates: /etc/a2a-sidecar/concierge-files/delegates.yaml
        a2a-sidecar/files-configmap: concierge-files
        a2a-sidecar/files-secret: concierge-keys # Mounted in the sidecar, and not in the agent.
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: agent
          image: registry.example.com/concierge:1.0.0 # docker build --target example-concierge
          ports: [{name: http, containerPort: 8000}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
