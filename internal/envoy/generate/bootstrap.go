package main

import (
	"time"

	bootstrap "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpoint "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	extproc "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	router "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	manager "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	override "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/override_host/v3"
	roundrobin "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/round_robin/v3"
	upstream "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	metadata "github.com/envoyproxy/go-control-plane/envoy/type/metadata/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/a2a-sidecar/a2a-sidecar/internal/envoy"
)

const (
	replicas   = "a2a_replicas"
	processors = "a2a_processors"
	// maxCalls replaces Envoy's default of 1,024, which open streams soon use up.
	maxCalls = 65536
)

// These stand for the values of a deployment.
var (
	listenSlot     = address("listen.invalid")
	replicasSlot   = endpoints("replicas.invalid")
	processorsSlot = endpoints("processors.invalid")
	bufferSlot     = wrapperspb.UInt32(123456789)
)

func configuration() *bootstrap.Bootstrap {
	roundRobin := policy("round_robin", &roundrobin.RoundRobin{})
	toOwner := policy("override_host", &override.OverrideHost{
		OverrideHostSources: []*override.OverrideHost_OverrideHostSource{{Metadata: &metadata.MetadataKey{
			Key:  envoy.MetadataNamespace,
			Path: []*metadata.MetadataKey_PathSegment{{Segment: &metadata.MetadataKey_PathSegment_Key{Key: envoy.MetadataKey}}},
		}}},
		FallbackPolicy: roundRobin,
	})
	return &bootstrap.Bootstrap{StaticResources: &bootstrap.Bootstrap_StaticResources{
		Listeners: []*listener.Listener{{
			Name: "a2a", Address: listenSlot, PerConnectionBufferLimitBytes: bufferSlot,
			FilterChains: []*listener.FilterChain{{Filters: []*listener.Filter{{
				Name: "envoy.filters.network.http_connection_manager", ConfigType: &listener.Filter_TypedConfig{TypedConfig: pack(connectionManager())},
			}}}},
		}},
		Clusters: []*cluster.Cluster{sidecars(replicas, replicasSlot, toOwner), sidecars(processors, processorsSlot, roundRobin)},
	}}
}

func connectionManager() *manager.HttpConnectionManager {
	action := &route.RouteAction{
		ClusterSpecifier: &route.RouteAction_Cluster{Cluster: replicas},
		Timeout:          durationpb.New(0), // It would cover a whole stream.
		// Only what no replica has seen is sent again.
		RetryPolicy: &route.RetryPolicy{RetryOn: "connect-failure,refused-stream", NumRetries: wrapperspb.UInt32(2)},
	}
	return &manager.HttpConnectionManager{
		StatPrefix: "a2a", UseRemoteAddress: wrapperspb.Bool(true),
		StreamIdleTimeout:    durationpb.New(time.Hour),                                       // gRPC streams have no heartbeat.
		Http2ProtocolOptions: &core.Http2ProtocolOptions{InitialStreamWindowSize: bufferSlot}, // The body buffer, on HTTP/2.
		RouteSpecifier: &manager.HttpConnectionManager_RouteConfig{RouteConfig: &route.RouteConfiguration{
			VirtualHosts: []*route.VirtualHost{{Name: "a2a", Domains: []string{"*"}, Routes: []*route.Route{{
				Match: &route.RouteMatch{PathSpecifier: &route.RouteMatch_Prefix{Prefix: "/"}}, Action: &route.Route_Route{Route: action},
			}}}},
		}},
		HttpFilters: []*manager.HttpFilter{httpFilter("ext_proc", processor()), httpFilter("router", &router.Router{})},
	}
}

func processor() *extproc.ExternalProcessor {
	return &extproc.ExternalProcessor{
		GrpcService:      &core.GrpcService{TargetSpecifier: &core.GrpcService_EnvoyGrpc_{EnvoyGrpc: &core.GrpcService_EnvoyGrpc{ClusterName: processors}}},
		FailureModeAllow: true, MessageTimeout: durationpb.New(time.Second),
		ProcessingMode: &extproc.ProcessingMode{
			RequestHeaderMode: extproc.ProcessingMode_SEND, RequestBodyMode: extproc.ProcessingMode_BUFFERED, ResponseHeaderMode: extproc.ProcessingMode_SKIP,
		},
		MetadataOptions: &extproc.MetadataOptions{ReceivingNamespaces: &extproc.MetadataOptions_MetadataNamespaces{Untyped: []string{envoy.MetadataNamespace}}},
	}
}

// sidecars checks /readyz itself, because discovery also lists replicas that are not ready.
func sidecars(name string, members *endpoint.LocalityLbEndpoints, balancing *cluster.LoadBalancingPolicy) *cluster.Cluster {
	http2 := &upstream.HttpProtocolOptions{UpstreamProtocolOptions: &upstream.HttpProtocolOptions_ExplicitHttpConfig_{
		ExplicitHttpConfig: &upstream.HttpProtocolOptions_ExplicitHttpConfig{
			ProtocolConfig: &upstream.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{Http2ProtocolOptions: &core.Http2ProtocolOptions{}},
		},
	}}
	return &cluster.Cluster{
		Name: name, ClusterDiscoveryType: &cluster.Cluster_Type{Type: cluster.Cluster_STRICT_DNS}, ConnectTimeout: durationpb.New(2 * time.Second),
		LoadAssignment:      &endpoint.ClusterLoadAssignment{ClusterName: name, Endpoints: []*endpoint.LocalityLbEndpoints{members}},
		LoadBalancingPolicy: balancing, IgnoreHealthOnHostRemoval: true,
		HealthChecks: []*core.HealthCheck{{
			Timeout: durationpb.New(2 * time.Second), Interval: durationpb.New(2 * time.Second), NoTrafficInterval: durationpb.New(2 * time.Second),
			HealthyThreshold: wrapperspb.UInt32(1), UnhealthyThreshold: wrapperspb.UInt32(2),
			HealthChecker: &core.HealthCheck_HttpHealthCheck_{HttpHealthCheck: &core.HealthCheck_HttpHealthCheck{Path: "/readyz"}},
		}},
		CircuitBreakers: &cluster.CircuitBreakers{Thresholds: []*cluster.CircuitBreakers_Thresholds{{
			MaxRequests: wrapperspb.UInt32(maxCalls), MaxPendingRequests: wrapperspb.UInt32(maxCalls),
		}}},
		TypedExtensionProtocolOptions: map[string]*anypb.Any{string(proto.MessageName(http2)): pack(http2)},
	}
}

func policy(name string, config proto.Message) *cluster.LoadBalancingPolicy {
	return &cluster.LoadBalancingPolicy{Policies: []*cluster.LoadBalancingPolicy_Policy{{
		TypedExtensionConfig: &core.TypedExtensionConfig{Name: "envoy.load_balancing_policies." + name, TypedConfig: pack(config)},
	}}}
}

func httpFilter(name string, config proto.Message) *manager.HttpFilter {
	return &manager.HttpFilter{Name: "envoy.filters.http." + name, ConfigType: &manager.HttpFilter_TypedConfig{TypedConfig: pack(config)}}
}

func address(host string) *core.Address {
	return &core.Address{Address: &core.Address_SocketAddress{SocketAddress: &core.SocketAddress{Address: host, PortSpecifier: &core.SocketAddress_PortValue{PortValue: 1}}}}
}

func endpoints(host string) *endpoint.LocalityLbEndpoints {
	return &endpoint.LocalityLbEndpoints{LbEndpoints: []*endpoint.LbEndpoint{{HostIdentifier: &endpoint.LbEndpoint_Endpoint{Endpoint: &endpoint.Endpoint{Address: address(host)}}}}}
}

func pack(message proto.Message) *anypb.Any { return must(anypb.New(message)) }
