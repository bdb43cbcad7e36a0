# Generated for a2a-sidecar envoy-config. Envoy asks the replicas' ext_proc listeners
# who owns each call, and sends it there; other calls go round robin.
static_resources:
  clusters:
  - circuit_breakers:
      thresholds:
      - max_pending_requests: 65536
        max_requests: 65536
    connect_timeout: 2s
    health_checks:
    - healthy_threshold: 1
      http_health_check:
        path: /readyz
      interval: 2s
      no_traffic_interval: 2s
      timeout: 2s
      unhealthy_threshold: 2
    ignore_health_on_host_removal: true
    load_assignment:
      cluster_name: a2a_replicas
      endpoints:
      - lb_endpoints: ${replicas}
    load_balancing_policy:
      policies:
      - typed_extension_config:
          name: envoy.load_balancing_policies.override_host
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.load_balancing_policies.override_host.v3.OverrideHost
            fallback_policy:
              policies:
              - typed_extension_config:
                  name: envoy.load_balancing_policies.round_robin
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.load_balancing_policies.round_robin.v3.RoundRobin
            override_host_sources:
            - metadata:
                key: a2a_sidecar
                path:
                - key: endpoint
    name: a2a_replicas
    type: STRICT_DNS
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http2_protocol_options: {}
  - circuit_breakers:
      thresholds:
      - max_pending_requests: 65536
        max_requests: 65536
    connect_timeout: 2s
    health_checks:
    - healthy_threshold: 1
      http_health_check:
        path: /readyz
      interval: 2s
      no_traffic_interval: 2s
      timeout: 2s
      unhealthy_threshold: 2
    ignore_health_on_host_removal: true
    load_assignment:
      cluster_name: a2a_processors
      endpoints:
      - lb_endpoints: ${processors}
    load_balancing_policy:
      policies:
      - typed_extension_config:
          name: envoy.load_balancing_policies.round_robin
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.load_balancing_policies.round_robin.v3.RoundRobin
    name: a2a_processors
    type: STRICT_DNS
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http2_protocol_options: {}
  listeners:
  - address: ${listen}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          http_filters:
          - name: envoy.filters.http.ext_proc
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
              failure_mode_allow: true
              grpc_service:
                envoy_grpc:
                  cluster_name: a2a_processors
              message_timeout: 1s
              metadata_options:
                receiving_namespaces:
                  untyped:
                  - a2a_sidecar
              processing_mode:
                request_body_mode: BUFFERED
                request_header_mode: SEND
                response_header_mode: SKIP
          - name: envoy.filters.http.router
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
          http2_protocol_options:
            initial_stream_window_size: ${buffer_bytes}
          route_config:
            virtual_hosts:
            - domains:
              - '*'
              name: a2a
              routes:
              - match:
                  prefix: /
                route:
                  cluster: a2a_replicas
                  retry_policy:
                    num_retries: 2
                    retry_on: connect-failure,refused-stream
                  timeout: 0s
          stat_prefix: a2a
          stream_idle_timeout: 3600s
          use_remote_address: true
    name: a2a
    per_connection_buffer_limit_bytes: ${buffer_bytes}
