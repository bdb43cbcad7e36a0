package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/a2a-sidecar/a2a-sidecar/internal/meter"
)

// MaxReplyBytes bounds one reply or event from the agent.
const MaxReplyBytes = 16 << 20

// stepBytes is the most that is charged ahead for a reply of unknown length.
const stepBytes = 32 << 10

// ReadBody reads a reply of at most [MaxReplyBytes].
func ReadBody(ctx context.Context, response *http.Response) ([]byte, error) {
	body, err := readAll(ctx, response)
	if err != nil {
		return nil, unreadable(response, err)
	}
	return body, nil
}

func readAll(ctx context.Context, response *http.Response) ([]byte, error) {
	switch {
	case response.ContentLength < 0:
		return io.ReadAll(&meteredReader{ctx: ctx, source: response.Body, what: "the reply"})
	case response.ContentLength > MaxReplyBytes:
		return nil, tooLarge("the reply")
	}
	if err := meter.Charge(ctx, int(response.ContentLength)); err != nil {
		return nil, err
	}
	body := make([]byte, response.ContentLength)
	_, err := io.ReadFull(response.Body, body)
	return body, err
}

// Values reads one JSON document and NDJSON alike, since agents label both application/json.
// A value has at most [MaxReplyBytes], and is valid only until the next is read.
func Values(ctx context.Context, response *http.Response) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		body := &meteredReader{ctx: ctx, source: unicode.UTF8BOM.NewDecoder().Reader(response.Body), what: "a JSON value"}
		err := body.peak.Reach(ctx, int(min(response.ContentLength, MaxReplyBytes)))
		decoder := jsontext.NewDecoder(body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for err == nil {
			var value jsontext.Value
			if value, err = decoder.ReadValue(); err == nil && !yield(value, nil) {
				return
			}
			body.held = len(decoder.UnreadBuffer())
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, unreadable(response, withoutContent(err)))
		}
	}
}

// withoutContent keeps the characters and names that a syntax error quotes out of the log.
func withoutContent(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return io.ErrUnexpectedEOF
	default:
		return fmt.Errorf("the reply is not JSON at byte %d", syntax.ByteOffset+1)
	}
}

// meteredReader charges for bytes before it reads them, and bounds how many are held.
type meteredReader struct {
	ctx    context.Context
	source io.Reader
	// what names the thing that is held, for the error when it is too large.
	what string
	// held is lowered by a consumer that has let go of what it read.
	held int
	peak meter.Peak
}

func (r *meteredReader) Read(into []byte) (int, error) {
	step := min(len(into), stepBytes, MaxReplyBytes+1-r.held)
	if err := r.peak.Reach(r.ctx, r.held+step); err != nil {
		return 0, err
	}
	n, err := r.source.Read(into[:step])
	if r.held += n; r.held > MaxReplyBytes {
		return 0, tooLarge(r.what)
	}
	return n, err
}
