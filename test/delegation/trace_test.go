package delegation

import (
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestTheCallersTraceRunsOnToTheChildUnderAClientSpan(t *testing.T) {
	t.Parallel()
	var spans sync.Map
	receiver, _ := harness.Serve(t, "127.0.0.1:0", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &export); err != nil || strings.Contains(string(body), "private words") {
			t.Errorf("the export is broken (%v) or holds the message", err)
		}
		for _, resource := range export.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					spans.Store(span.Name, span)
				}
			}
		}
	}))
	exported := func(name string) (span *traces.Span) {
		harness.Eventually(t, name+" is exported", func() bool {
			value, _ := spans.Load(name)
			span, _ = value.(*traces.Span)
			return span != nil
		})
		return span
	}
	agent, b := harness.Pair(t, nil) // With traces off, B hands its agent the traceparent that it got.
	a := startParent(t, b.URL, harness.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": receiver, "OTEL_BSP_SCHEDULE_DELAY": "20"})

	a.As("traceparent", traceparent).Send("private words") // The relay drops the trace.
	client := exported("a2a.delegate")
	expect(t, "the kind", client.Kind, traces.Span_SPAN_KIND_CLIENT)
	expect(t, "the parent", hex.EncodeToString(client.ParentSpanId), hex.EncodeToString(exported("a2a.turn").SpanId))
	expect(t, "the child's traceparent", agent.Calls()[0].Header.Get("Traceparent"), "00-"+traceID+"-"+hex.EncodeToString(client.SpanId)+"-01")
}

func TestTheCallersTraceRunsOnWithTracesOff(t *testing.T) {
	t.Parallel()
	agent, b := harness.Pair(t, nil)
	startParent(t, b.URL, nil).As("traceparent", traceparent).Send("hello")
	expect(t, "the child's traceparent", agent.Calls()[0].Header.Get("Traceparent"), traceparent)
}
