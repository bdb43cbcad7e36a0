package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/native"
)

const eventStream = "text/event-stream"

var errTooLarge = &adapter.Error{Kind: adapter.TooLarge, Err: fmt.Errorf("the answer is larger than %d bytes", native.MaxReplyBytes)}

// transport carries the SDK's requests. It keeps only their paths and follows no
// redirect, so that neither a card nor a reply can lead to another origin.
type transport struct {
	base        *url.URL
	client      *native.Client
	credentials Credentials
}

func newTransport(options Options) (*transport, error) {
	base, err := url.Parse(strings.TrimSuffix(strings.TrimSuffix(options.URL, cardPath), legacyCardPath))
	if err != nil || base.Host == "" {
		return nil, errors.New("the agent's URL must be like http://orders:8420")
	}
	return &transport{base: base, client: native.New(origin(base), options.Header), credentials: options.Credentials}, nil
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

type headerKey struct{}

// withHeader has every request of a turn carry the caller's headers that the operator passes on.
func withHeader(ctx context.Context, header http.Header) context.Context {
	return context.WithValue(ctx, headerKey{}, header)
}

func (t *transport) do(ctx context.Context, request native.Request) (*http.Response, error) {
	header := http.Header{}
	passed, _ := ctx.Value(headerKey{}).(http.Header)
	maps.Copy(header, passed)
	maps.Copy(header, request.Header)
	request.Header = header
	if t.credentials == nil {
		return t.client.Do(ctx, request)
	}
	if err := t.credentials.Add(ctx, header); err != nil {
		return nil, &adapter.Error{Kind: "credentials", NotSent: true, Err: err}
	}
	response, err := t.client.Do(ctx, request)
	if native.HasStatus(err, http.StatusUnauthorized) {
		t.credentials.Refused()
	}
	return response, err
}

func (t *transport) get(ctx context.Context, path string) ([]byte, error) {
	response, err := t.do(ctx, native.Request{Method: http.MethodGet, Path: path, Repeatable: true})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return native.ReadBody(ctx, response)
}

func (t *transport) RoundTrip(r *http.Request) (response *http.Response, err error) {
	request := native.Request{Method: r.Method, Path: r.URL.RequestURI(), Header: r.Header}
	if r.Body != nil {
		defer r.Body.Close()
		if request.Body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	if response, err = t.do(r.Context(), request); err != nil {
		return nil, err
	}

	body := &reply{Closer: response.Body, lines: bufio.NewScanner(response.Body)}
	body.lines.Buffer(nil, native.MaxReplyBytes)
	kind := response.Header.Get("Content-Type")
	body.streams = strings.HasPrefix(kind, eventStream)
	if strings.Contains(r.Header.Get("Accept"), eventStream) && strings.Contains(kind, "json") {
		// Agents refuse a stream with plain JSON, which the SDK's 0.3 client would skip.
		response.Header.Set("Content-Type", eventStream)
		body.prefix = "data: "
	}
	response.Body = body
	return response, nil
}

// reply is a body on its way to the SDK, with a bound on its size, or on that of each
// event, and with its long integers masked.
type reply struct {
	io.Closer
	lines   *bufio.Scanner
	streams bool
	prefix  string
	size    int
	unread  []byte
}

func (r *reply) Read(into []byte) (int, error) {
	if len(r.unread) == 0 {
		if !r.lines.Scan() {
			if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
				return 0, errTooLarge
			}
			return 0, cmp.Or(r.lines.Err(), io.EOF)
		}
		line := r.lines.Bytes()
		if r.size += len(line) + 1; r.size > native.MaxReplyBytes {
			return 0, errTooLarge
		} else if r.streams && len(line) == 0 {
			r.size = 0
		}
		r.unread = append(appendMasked([]byte(r.prefix), line), '\n')
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
