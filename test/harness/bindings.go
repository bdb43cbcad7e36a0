package harness

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	legacygrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	currentgrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Binding is one way to call a sidecar.
type Binding struct {
	Protocol a2a.TransportProtocol
	Version  a2a.ProtocolVersion
}

// Bindings are all that a sidecar serves.
var Bindings = []Binding{
	{a2a.TransportProtocolJSONRPC, a2a.Version}, {a2a.TransportProtocolHTTPJSON, a2a.Version}, {a2a.TransportProtocolGRPC, a2a.Version},
	{a2a.TransportProtocolJSONRPC, a2av0.Version}, {a2a.TransportProtocolHTTPJSON, a2av0.Version}, {a2a.TransportProtocolGRPC, a2av0.Version},
}

func (b Binding) String() string { return string(b.Protocol) + " " + string(b.Version) }

// Lists reports whether the binding has ListTasks.
func (b Binding) Lists() bool {
	return b.Version == a2a.Version || b.Protocol != a2a.TransportProtocolJSONRPC
}

// Dial returns the official client of a sidecar's base URL. It sends the header with every call.
func (b Binding) Dial(t testing.TB, url string, header Header) *a2aclient.Client {
	t.Helper()
	target := map[a2a.TransportProtocol]string{
		a2a.TransportProtocolJSONRPC: url + "/a2a", a2a.TransportProtocolHTTPJSON: url + "/a2a/rest", a2a.TransportProtocolGRPC: strings.TrimPrefix(url, "http://"),
	}[b.Protocol]
	// Without a card, the client assumes every capability.
	endpoint := &a2a.AgentInterface{URL: target, ProtocolBinding: b.Protocol, ProtocolVersion: b.Version}
	client, err := a2aclient.NewFromEndpoints(t.Context(), []*a2a.AgentInterface{endpoint}, ClientOptions(header)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Destroy() })
	return client
}

// ClientOptions give the official client every binding, and a header to send.
func ClientOptions(header Header) []a2aclient.FactoryOption {
	web := &http.Client{Transport: HTTP.Transport, Timeout: 2 * Patience}
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	return []a2aclient.FactoryOption{
		a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web), currentgrpc.WithGRPCTransport(plain),
		a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: web}), a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: web}),
		legacygrpc.WithGRPCTransport(plain), a2aclient.WithCallInterceptors(headerSetter{header: header}),
	}
}

type headerSetter struct {
	a2aclient.PassthroughInterceptor
	header Header
}

func (h headerSetter) Before(ctx context.Context, request *a2aclient.Request) (context.Context, any, error) {
	for name, value := range h.header {
		request.ServiceParams.Append(name, value)
	}
	return ctx, nil, nil
}
