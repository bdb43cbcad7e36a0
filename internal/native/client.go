// Package native is the HTTP and SSE client that adapters use to call their agent.
package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tmaxmax/go-sse"
	"go.opentelemetry.io/otel/propagation"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

// MaxReplyBytes bounds one reply or event from the agent.
const MaxReplyBytes = 16 << 20

const (
	maxErrorBytes = 4 << 10
	// Each running turn holds up to two connections. Large bodies bypass their buffers.
	bufferBytes = 1 << 10
	// uvicorn closes idle connections after 5 s, and a POST that meets a closing
	// connection cannot be retried.
	idleTimeout = 3 * time.Second
)

// Client calls one agent. It follows no redirect, so credentials stay with that agent.
type Client struct {
	base   string
	header http.Header
	single *retryablehttp.Client
	dialed *retryablehttp.Client
}

// New returns a client that sends header, such as credentials, with every request.
func New(baseURL string, header http.Header) *Client {
	shared := &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			IdleConnTimeout:     idleTimeout,
			MaxIdleConnsPerHost: 128,
			DisableCompression:  true,
			ReadBufferSize:      bufferBytes,
			WriteBufferSize:     bufferBytes,
		},
	}
	retrying := func(retries int) *retryablehttp.Client {
		return &retryablehttp.Client{
			HTTPClient: shared, RetryMax: retries, RetryWaitMin: 100 * time.Millisecond, RetryWaitMax: time.Second,
			Backoff: retryablehttp.DefaultBackoff, ErrorHandler: retryablehttp.PassthroughErrorHandler,
			CheckRetry: func(_ context.Context, _ *http.Response, err error) (bool, error) { return neverLeft(err), nil },
		}
	}
	return &Client{base: strings.TrimRight(baseURL, "/"), header: header, single: retrying(0), dialed: retrying(4)}
}

// Request is one call to the agent.
type Request struct {
	Method string
	// Path is appended to the agent's URL. It must be escaped, and may carry a query.
	Path   string
	Header http.Header
	// Body is sent as JSON unless Header names another content type.
	Body []byte
	// Probe reports a refused dial at once. Other calls redial for about 1.5 s.
	Probe bool
	// Last keeps other calls off this one's connection, which the agent may drop after a clean reply.
	Last bool
}

// Do returns a 2xx response, whose body the caller closes, or an [*adapter.Error].
// A request that may have arrived is never sent again.
func (c *Client) Do(ctx context.Context, request Request) (*http.Response, error) {
	var body any
	if request.Body != nil {
		body = request.Body
	}
	var connection net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { connection = info.Conn }})
	outgoing, err := retryablehttp.NewRequestWithContext(ctx, request.Method, c.base+request.Path, body)
	if err != nil {
		return nil, &adapter.Error{Kind: "request", NotSent: true, Err: withoutURL(err)}
	}
	if request.Body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	outgoing.Close = request.Last
	maps.Copy(outgoing.Header, request.Header)
	maps.Copy(outgoing.Header, c.header)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(outgoing.Header))
	if outgoing.Header["Idempotency-Key"] != nil || outgoing.Header["X-Idempotency-Key"] != nil {
		outgoing.GetBody = nil // With these, net/http would replay a POST that may have arrived.
	}

	client := c.dialed
	if request.Probe {
		client = c.single
	}
	response, err := client.Do(outgoing)
	requestID := outgoing.Header.Get("X-Request-Id")
	switch {
	case neverLeft(err):
		return nil, &adapter.Error{Kind: "unreachable", NotSent: true, Err: withoutURL(err)}
	case err != nil:
		return nil, &adapter.Error{Kind: "connection", RequestID: requestID, Err: withoutURL(err)}
	case response.StatusCode/100 != 2:
		defer response.Body.Close()
		if response.StatusCode == http.StatusInternalServerError && response.ProtoMajor == 1 {
			// After an exception, uvicorn drops the connection unannounced. A call that
			// cannot write a byte to it is moved to a new one, and not lost.
			_ = connection.SetWriteDeadline(time.Now())
		}
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		requestID = cmp.Or(response.Header.Get("X-Request-Id"), requestID)
		return nil, &adapter.Error{Kind: "status", Status: response.StatusCode, RequestID: requestID, Body: c.withoutCredentials(string(text))}
	}
	return response, nil
}

// withoutCredentials is for an agent that quotes the key which it refuses.
func (c *Client) withoutCredentials(text string) string {
	for _, values := range c.header {
		for _, value := range values {
			if words := strings.Fields(value); len(words) > 0 {
				text = strings.ReplaceAll(text, words[len(words)-1], "[redacted]")
			}
		}
	}
	return text
}

// Fetch is [Client.Do] for a reply that is read whole.
func (c *Client) Fetch(ctx context.Context, request Request) ([]byte, error) {
	response, err := c.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return ReadBody(response)
}

// ReadBody reads a reply of at most [MaxReplyBytes].
func ReadBody(response *http.Response) ([]byte, error) {
	var (
		body []byte
		err  error
	)
	if length := response.ContentLength; length >= 0 && length <= MaxReplyBytes {
		body = make([]byte, length)
		_, err = io.ReadFull(response.Body, body)
	} else if body, err = io.ReadAll(io.LimitReader(response.Body, MaxReplyBytes+1)); len(body) > MaxReplyBytes {
		return nil, &adapter.Error{Kind: adapter.TooLarge, Err: fmt.Errorf("the reply is larger than %d bytes", MaxReplyBytes)}
	}
	if err != nil {
		return nil, &adapter.Error{Kind: "reply", Status: response.StatusCode, RequestID: response.Header.Get("X-Request-Id"), Err: err}
	}
	return body, nil
}

// Events reads a stream of server-sent events, each of at most [MaxReplyBytes].
func Events(body io.Reader) iter.Seq2[sse.Event, error] {
	return sse.Read(body, &sse.ReadConfig{MaxEventSize: MaxReplyBytes})
}

// HasStatus reports whether err is the agent's answer with that HTTP status.
func HasStatus(err error, status int) bool {
	failure, ok := errors.AsType[*adapter.Error](err)
	return ok && failure.Status == status
}

func neverLeft(err error) bool {
	operation, ok := errors.AsType[*net.OpError](err)
	return ok && operation.Op == "dial"
}

// withoutURL keeps a path or query, which may hold a caller's text, out of the log.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
