package mapping

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/a2a-sidecar/a2a-sidecar/internal/native"
)

const (
	formatSSE    = "sse"
	formatJSON   = "json"
	formatNDJSON = "ndjson"
	formatText   = "text"
)

// event is a whole reply, or one piece of a stream.
type event struct {
	name, data string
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

func events(response *http.Response, format string) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		switch format {
		case formatSSE:
			for sent, err := range native.Events(response.Body) {
				if (sent.Type != "" || sent.Data != "" || err != nil) && !yield(event{name: sent.Type, data: sent.Data}, err) {
					return
				}
			}
		case formatText:
			body, err := native.ReadBody(response)
			yield(event{data: string(body)}, err)
		default:
			jsonValues(response.Body, yield)
		}
	}
}

// jsonValues reads one document and NDJSON alike, since agents label both application/json.
func jsonValues(body io.Reader, yield func(event, error) bool) {
	limited := &io.LimitedReader{R: unicode.UTF8BOM.NewDecoder().Reader(body)}
	for decoder := json.NewDecoder(limited); ; {
		limited.N = native.MaxReplyBytes
		var value json.RawMessage
		err := decoder.Decode(&value)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("the reply is not JSON at byte %d", syntax.Offset)
		} else if err != nil && limited.N <= 0 {
			err = tooLarge("a JSON value is larger than %d bytes", native.MaxReplyBytes)
		}
		if errors.Is(err, io.EOF) || !yield(event{data: string(value)}, err) || err != nil {
			return
		}
	}
}
