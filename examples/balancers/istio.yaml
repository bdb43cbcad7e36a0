# An Istio gateway in front of examples/kubernetes/orders.yaml. Add this annotation to
# that Pod template:  a2a-sidecar/ext-proc-listen: ":8423"
#
# istiod needs PILOT_ENABLE_PERSISTENT_SESSION_FILTER=true. The gateway serves this agent
# alone, because the filter buffers every request that passes through it. Replace the
# namespace "default" in cluster_name with yours.
#
# This file has not been run on Istio. See docs/load-balancers.md.
apiVersion: v1
kind: Service
metadata:
  name: orders-istio
  labels:
    istio.io/persistent-session-header: a2a-endpoint-base64
spec:
  selector:
    app: orders
  ports:
    - {name: http2-a2a, port: 8420}
---
apiVersion: v1
kind: Service
metadata:
  name: orders-ext-proc
spec:
  selector:
    app: orders
  ports:
    - {name: grpc-ext-proc, port: 8423}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: orders
spec:
  gatewayClassName: istio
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
        - {name: orders-istio, port: 8420}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: orders
spec:
  workloadSelector:
    labels:
      gateway.networking.k8s.io/gateway-name: orders
  configPatches:
    # The buffer must exceed A2A_MAX_BODY_BYTES, or large requests fail.
    - applyTo: LISTENER
      match:
        context: GATEWAY
      patch:
        operation: MERGE
        value:
          per_connection_buffer_limit_bytes: 9437184
    # Callers neither pick a Pod nor learn its address.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter:
                name: envoy.filters.http.stateful_session
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.header_mutation
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
            mutations:
              request_mutations:
                - remove: a2a-endpoint-base64
              response_mutations:
                - remove: a2a-endpoint-base64
    # Asks a sidecar who owns each call. The session filter, which comes next, sends it there.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter:
                name: envoy.filters.http.stateful_session
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.ext_proc
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
            grpc_service:
              envoy_grpc:
                cluster_name: outbound|8423||orders-ext-proc.default.svc.cluster.local
                authority: orders-ext-proc
            failure_mode_allow: true
            message_timeout: 1s
            processing_mode:
              request_header_mode: SEND
              request_body_mode: BUFFERED
              response_header_mode: SKIP
