# Envoy Gateway 1.5 or later, in front of examples/kubernetes/orders.yaml. Add this
# annotation to that Pod template:  a2a-sidecar/ext-proc-listen: ":8423"
#
# This file has not been run on Envoy Gateway. See docs/load-balancers.md.
apiVersion: v1
kind: Service
metadata:
  name: orders-envoy
spec:
  selector:
    app: orders
  ports:
    - {name: a2a, port: 8420, appProtocol: kubernetes.io/h2c}
    - {name: ext-proc, port: 8423, appProtocol: kubernetes.io/h2c}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: orders
spec:
  gatewayClassName: eg
  listeners:
    - {name: http, protocol: HTTP, port: 80}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: orders
spec:
  parentRefs:
    - name: orders
  rules:
    - backendRefs:
        - {name: orders-envoy, port: 8420}
      timeouts:
        request: 0s # Any other value would cut streams off.
---
# Asks a sidecar who owns each call.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata:
  name: orders
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: orders}
  extProc:
    - backendRefs:
        - {name: orders-envoy, port: 8423}
      failOpen: true
      messageTimeout: 1s
      processingMode:
        request:
          body: Buffered
---
# Sends the call there, if that is one of the Service's endpoints.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: orders
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: orders}
  loadBalancer:
    type: RoundRobin
    endpointOverride:
      extractFrom:
        - header: a2a-endpoint
  circuitBreaker:
    maxParallelRequests: 65536 # Each open stream counts.
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: orders
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: orders}
  # Both sizes must exceed A2A_MAX_BODY_BYTES, or large requests fail.
  connection:
    bufferLimit: 9Mi
  http2:
    initialStreamWindowSize: 9Mi
    initialConnectionWindowSize: 9Mi
  timeout:
    http:
      streamIdleTimeout: 1h # gRPC streams have no heartbeat.
  headers:
    earlyRequestHeaders:
      remove: [a2a-endpoint] # A caller must not pick a Pod while the processor is away.
