package observe

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// span is a collected span, with the service that sent it.
type span struct {
	*tracepb.Span
	service string
}

func (s span) id() string { return hex.EncodeToString(s.SpanId) }

func attribute(attributes []*commonpb.KeyValue, key string) string {
	for _, pair := range attributes {
		if pair.Key == key {
			return pair.Value.GetStringValue()
		}
	}
	return ""
}

// receiver takes OTLP over HTTP and gRPC on one port.
type receiver struct {
	collector.UnimplementedTraceServiceServer
	url string

	mu    sync.Mutex
	spans []span
	// text is all that was received, for searching.
	text string
}

func startReceiver(t *testing.T) *receiver {
	r, services := &receiver{}, grpc.NewServer()
	collector.RegisterTraceServiceServer(services, r)
	routes := http.NewServeMux()
	routes.Handle("/", services)
	routes.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		batch := &collector.ExportTraceServiceRequest{}
		if err := proto.Unmarshal(body, batch); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = r.Export(request.Context(), batch)
	})
	server := httptest.NewUnstartedServer(routes)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) Export(_ context.Context, batch *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text += prototext.Format(batch)
	for _, source := range batch.ResourceSpans {
		for _, scope := range source.ScopeSpans {
			for _, received := range scope.Spans {
				r.spans = append(r.spans, span{received, attribute(source.Resource.Attributes, "service.name")})
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func (r *receiver) received() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text
}

// child waits for the span of the caller's trace that has the parent, and checks what it is.
func (r *receiver) child(t *testing.T, parentID, service, name string) (found span) {
	t.Helper()
	harness.Eventually(t, "the span "+name+" of "+service+" has arrived", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		at := slices.IndexFunc(r.spans, func(s span) bool {
			return hex.EncodeToString(s.TraceId) == traceID && hex.EncodeToString(s.ParentSpanId) == parentID
		})
		if at >= 0 {
			found = r.spans[at]
		}
		return at >= 0
	})
	if found.service != service || found.Name != name {
		t.Fatalf("the child of %s is %s of %s, want %s of %s", parentID, found.Name, found.service, name, service)
	}
	return found
}
