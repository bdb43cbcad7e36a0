//go:build servers && linux

package memory

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// agent speaks the gateway protocol and OpenAI's. It answers "BYTES WHEN" with so many bytes,
// "now" or once it is released. Unlike the scripted agent it keeps nothing, so that the
// test's own memory stays small.
type agent struct {
	released chan struct{}
}

var filler = strings.Repeat("x", 64<<10)

func startAgent(t *testing.T) (url string, release func()) {
	a := agent{released: make(chan struct{})}
	url, _ = harness.Serve(t, "127.0.0.1:0", a)
	return url, func() { close(a.released) }
}

func (a agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.HasPrefix(r.URL.Path, "/gateway/events/"):
		fmt.Fprint(w, "event: connected\ndata: {}\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case r.Method == http.MethodGet:
		fmt.Fprint(w, `{"default_agent_id":"a","agents":[{"agent_id":"a"}]}`)
	default:
		a.answer(w, r)
	}
}

func (a agent) answer(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Payload  struct{ Message string }
		Messages []struct{ Content string }
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	text, isChat := request.Payload.Message, len(request.Messages) > 0
	if isChat {
		text = request.Messages[len(request.Messages)-1].Content
	}
	size, when := 0, ""
	_, _ = fmt.Sscan(text[:min(len(text), 20)], &size, &when)
	if when != "now" {
		select {
		case <-a.released:
		case <-r.Context().Done():
			return
		}
	}

	if isChat {
		w.Header().Set("Content-Type", "text/event-stream")
		writeFiller(w, size, `data: {"choices":[{"delta":{"content":"`, "\"}}]}\n\n")
		fmt.Fprint(w, "data: [DONE]\n\n")
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(size+len(`{"text":""}`)))
	fmt.Fprint(w, `{"text":"`)
	writeFiller(w, size, "", "")
	fmt.Fprint(w, `"}`)
}

func writeFiller(w io.Writer, size int, before, after string) {
	for ; size > 0; size -= len(filler) {
		for _, piece := range []string{before, filler[:min(size, len(filler))], after} {
			_, _ = io.WriteString(w, piece)
		}
	}
}
