package mapping

import (
	"context"
	"iter"
	"net/http"
	"strings"

	"github.com/a2a-sidecar/a2a-sidecar/adapter/native"
)

const (
	formatSSE    = "sse"
	formatJSON   = "json"
	formatNDJSON = "ndjson"
	formatText   = "text"
)

// event is a whole reply, or one piece of a stream.
type event struct {
	name string
	// data is valid only until the next event is read.
	data []byte
	// status is that of an HTTP error, and otherwise zero.
	status int
}

func formatOf(response *http.Response) string {
	switch contentType := strings.ToLower(response.Header.Get("Content-Type")); {
	case strings.HasPrefix(contentType, "text/event-stream"):
		return formatSSE
	case strings.Contains(contentType, "json"):
		return formatJSON
	default:
		return formatText
	}
}

func events(ctx context.Context, response *http.Response, format string) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		switch format {
		case formatSSE:
			for sent, err := range native.Events(ctx, response) {
				if !yield(event{name: sent.Type, data: sent.Data}, err) {
					return
				}
			}
		case formatText:
			body, err := native.ReadBody(ctx, response)
			yield(event{data: body}, err)
		default:
			for value, err := range native.Values(ctx, response) {
				if !yield(event{data: value}, err) {
					return
				}
			}
		}
	}
}
