package native

import (
	"bytes"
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

var byteOrderMark = []byte("\uFEFF")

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
		source, err := jsonSource(ctx, response)
		if err != nil {
			yield(nil, err)
			return
		}
		decoder := jsontext.NewDecoder(source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for {
			value, err := decoder.ReadValue()
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(nil, unreadable(response, withoutContent(err)))
				return
			}
			if !yield(value, nil) {
				return
			}
			if stream, ok := source.(*meteredReader); ok {
				stream.held = len(decoder.UnreadBuffer())
			}
		}
	}
}

// jsonSource reads a reply of known length whole, since a decoder works on such a buffer in place.
func jsonSource(ctx context.Context, response *http.Response) (io.Reader, error) {
	if response.ContentLength < 0 || response.ContentLength > MaxReplyBytes {
		return &meteredReader{ctx: ctx, source: unicode.UTF8BOM.NewDecoder().Reader(response.Body), what: "a JSON value"}, nil
	}
	body, err := ReadBody(ctx, response)
	return bytes.NewBuffer(bytes.TrimPrefix(body, byteOrderMark)), err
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
