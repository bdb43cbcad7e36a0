# A mapping in a ConfigMap, mounted into an injected Pod. The sidecar reads it at start-up,
# so restart the Deployment after a change. Try the mapping with a2a-sidecar check first:
# admission cannot see inside a ConfigMap, and a sidecar that refuses it holds up its Pod.
#
#   kubectl create secret generic faq-callers --from-literal=A2A_AUTH_API_KEYS="billing=$(openssl rand -hex 24)"
#
# With the webhook installed, apply this file as it is. Without it:
#
#   kubectl create secret generic faq-a2a-peers --from-literal=A2A_PEER_SECRET="$(openssl rand -hex 24)"
#   a2a-injector inject -f kubernetes.yaml --image registry.example.com/a2a-sidecar:0.1.0 | kubectl apply -f -
apiVersion: v1
kind: ConfigMap
metadata:
  name: faq-mapping
data:
  mapping.yaml: |
    card:
      name: FAQ agent
    request:
      path: /ask
      body:
        question: ${ $text }
    rules:
      - text: ${ .answer }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: faq
spec:
  selector:
    matchLabels:
      app: faq
  template:
    metadata:
      labels:
        app: faq
        a2a-sidecar/inject: "true"
      annotations:
        a2a-sidecar/files-configmap: faq-mapping
        a2a-sidecar/adapter: /etc/a2a-sidecar/faq-mapping/mapping.yaml
        a2a-sidecar/auth-mode: api_key
        a2a-sidecar/settings-secret: faq-callers
    spec:
      containers:
        - name: agent
          image: registry.example.com/faq:1.0.0
          ports:
            - name: http
              containerPort: 8000
