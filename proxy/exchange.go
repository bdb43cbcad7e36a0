package proxy

import (
	"bytes"
	"cmp"
	"mime"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/card"
	"github.com/a2a-sidecar/a2a-sidecar/internal/edge/dialect"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// framing is what differs between JSON-RPC and REST once a call has been read.
type framing interface {
	name() string
	contentType() string
	// A body is in pieces, so that a result is copied only once.
	result(encoded []byte) (body [][]byte)
	failure(kind call.Kind, message string) (status int, body [][]byte)
}

// exchange is one call on a JSON binding. Its fields fill in as the request is understood.
type exchange struct {
	*edge
	w       http.ResponseWriter
	r       *http.Request
	framing framing

	caller  *call.Caller
	method  *call.Method
	dialect dialect.Dialect
	// errorsInStream is for clients that can read nothing else.
	errorsInStream bool
	events         *eventStream
}

// begin admits the call and reads its body.
func (x *exchange) begin() (body []byte, err error) {
	if x.caller, err = x.admit(x.r); err != nil || x.r.ContentLength == 0 {
		return nil, err
	}
	if body, err = x.readBody(x.r, x.r.Body, x.r.ContentLength); err != nil {
		return nil, err
	}
	mediaType, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type"))
	if len(body) > 0 && mediaType != "application/json" && !strings.HasSuffix(mediaType, "+json") {
		return nil, call.Errorf(call.ErrNotJSON, "the Content-Type must be application/json, not %.100q", mediaType)
	}
	if err := wire.CheckJSON(body); err != nil {
		return nil, call.Errorf(a2a.ErrInvalidRequest, "the request %v", err)
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

// run calls the method and writes its result, its events or its error.
func (x *exchange) run(decode func(request any) error) {
	x.caller.Version = x.dialect.Version()
	ctx, span := telemetry.StartServerSpan(call.With(withRequest(x.r), x.caller), x.r.Header, x.method.Name)
	defer func() {
		if x.events != nil {
			x.events.close()
		}
	}()

	var kind call.Kind
	for result, err := range x.method.Invoke(ctx, x.edge, decode) {
		var encoded []byte
		if err == nil {
			encoded, err = x.encode(result)
		}
		if err != nil {
			kind = x.writeError(err)
			break
		}
		// In 0.3 a stream has one final event, and a pause is final.
		response, _ := result.(a2a.StreamResponse)
		if x.write(http.StatusOK, x.framing.result(encoded), x.method.Streams) != nil || x.caller.Version == a2av0.Version && dialect.Final(response.Event) {
			break
		}
	}
	observe(span, x.framing.name(), x.caller.Version, x.method.Name, kind)
}

// refuse answers a call that never reached its method.
func (x *exchange) refuse(err error) {
	method, version := "", a2a.ProtocolVersion("")
	if x.method != nil && x.dialect != nil {
		method, version = x.method.Name, x.dialect.Version()
	}
	observe(trace.SpanFromContext(x.r.Context()), x.framing.name(), version, method, x.writeError(err))
}

func (x *exchange) encode(result any) ([]byte, error) {
	if extended, ok := result.(*a2a.AgentCard); ok && x.caller.Version == a2av0.Version {
		return card.Union(extended)
	}
	return x.dialect.Encode(result)
}

func (x *exchange) writeError(err error) call.Kind {
	kind, message := call.Classify(err)
	status, body := x.framing.failure(kind, message)
	if x.events == nil && kind.Retryable() {
		x.w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusUnauthorized && x.auth.Challenge != "" {
		x.w.Header().Set("WWW-Authenticate", x.auth.Challenge)
	}
	_ = x.write(status, body, x.events != nil || x.errorsInStream && status == http.StatusOK) // The caller may be gone.
	return kind
}

func (x *exchange) write(status int, body [][]byte, asEvent bool) error {
	if x.events != nil {
		return x.events.send(body)
	}
	if x.caller != nil {
		responseHeaders(x.caller, x.w.Header().Set)
	}
	if asEvent {
		x.events = openEventStream(x.w, x.config.Heartbeat.Duration())
		return x.events.send(body)
	}
	return writeJSON(x.w, status, x.framing.contentType(), body)
}

// observe counts a call and ends its span. A zero kind is success.
func observe(span trace.Span, binding string, version a2a.ProtocolVersion, method string, kind call.Kind) {
	code := cmp.Or(kind.Reason, "OK")
	telemetry.Requests.WithLabelValues(binding, cmp.Or(string(version), "unknown"), cmp.Or(method, "unknown"), code).Inc()
	if span.IsRecording() {
		span.SetAttributes(attribute.String("a2a.binding", binding), attribute.String("a2a.version", string(version)), attribute.String("a2a.code", code))
		if kind.HTTP >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, code)
		}
	}
	span.End()
}

// errorInfo is the google.rpc.ErrorInfo that names an error's kind.
type errorInfo struct {
	Type   string `json:"@type"`
	Reason string `json:"reason"`
	Domain string `json:"domain"`
}

func detailsOf(kind call.Kind) []errorInfo {
	return []errorInfo{{"type.googleapis.com/google.rpc.ErrorInfo", kind.Reason, a2a.ProtocolDomain}}
}

func invalidParams(err error) error {
	if err == nil {
		return nil
	}
	return call.Errorf(a2a.ErrInvalidParams, "invalid params: %s", wire.Explain(err))
}
