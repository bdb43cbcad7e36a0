package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// Whatever the agent streams, a caller gets at most one flow, which is ours, with payloads that can be encoded.
func FuzzEvents(f *testing.F) {
	f.Add("event: flow.start\ndata: {\"message_id\":\"old\"}\n\nevent: flow.end\ndata: {}\n\nevent: connected\ndata: {}\n\n" +
		": keepalive\n\nid: 9\nevent: flow.start\ndata: {\"message_id\":\"ours\"}\n\nevent: step\ndata: {\"a\":\"\ndata: \"}\n\nevent: flow.start\ndata: {}\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		s, emitted := &subscription{connected: make(chan struct{}), responded: make(chan struct{})}, 0
		s.relay(t.Context(), &http.Response{Body: io.NopCloser(strings.NewReader(stream))}, "ours", func(event adapter.Event) {
			milestone, _ := event.(adapter.Milestone)
			_, err := wire.Marshal(milestone.Payload)
			if emitted++; err != nil || !strings.Contains(stream, "ours") || (milestone.Name == "flow.start") != (emitted == 1) {
				t.Fatalf("event %d is %s with %q, which encodes with the error %v", emitted, milestone.Name, milestone.Payload, err)
			}
		})
	})
}
