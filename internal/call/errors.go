package call

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc/codes"
)

// Kinds of refusal that A2A has no error for. The first two are worth retrying.
var (
	ErrOverloaded  = errors.New("overloaded")
	ErrUnavailable = errors.New("unavailable")
	ErrTooLarge    = errors.New("request too large")
	ErrNotJSON     = errors.New("request is not JSON")
)

// Errorf makes an error whose text is meant for the caller.
func Errorf(kind error, format string, args ...any) error {
	return a2a.NewError(kind, fmt.Sprintf(format, args...))
}

// Kind is how one kind of error appears on each binding.
type Kind struct {
	Err     error
	Reason  string
	JSONRPC int
	HTTP    int
	GRPC    codes.Code
	// Transport is true where JSON-RPC too answers with the HTTP status, rather than 200.
	Transport bool
}

// Retryable reports whether the same call may succeed later.
func (k Kind) Retryable() bool {
	return k.GRPC == codes.Unavailable || k.HTTP == http.StatusTooManyRequests
}

var kinds = []Kind{
	{a2a.ErrInternalError, "INTERNAL_ERROR", -32603, 500, codes.Internal, false},
	{a2a.ErrParseError, "PARSE_ERROR", -32700, 400, codes.InvalidArgument, false},
	{a2a.ErrInvalidRequest, "INVALID_REQUEST", -32600, 400, codes.InvalidArgument, false},
	{a2a.ErrMethodNotFound, "METHOD_NOT_FOUND", -32601, 404, codes.Unimplemented, false},
	{a2a.ErrInvalidParams, "INVALID_PARAMS", -32602, 400, codes.InvalidArgument, false},
	{a2a.ErrTaskNotFound, "TASK_NOT_FOUND", -32001, 404, codes.NotFound, false},
	{a2a.ErrTaskNotCancelable, "TASK_NOT_CANCELABLE", -32002, 400, codes.FailedPrecondition, false},
	{a2a.ErrPushNotificationNotSupported, "PUSH_NOTIFICATION_NOT_SUPPORTED", -32003, 400, codes.FailedPrecondition, false},
	{a2a.ErrUnsupportedOperation, "UNSUPPORTED_OPERATION", -32004, 400, codes.FailedPrecondition, false},
	{a2a.ErrUnsupportedContentType, "CONTENT_TYPE_NOT_SUPPORTED", -32005, 400, codes.InvalidArgument, false},
	{a2a.ErrExtendedCardNotConfigured, "EXTENDED_AGENT_CARD_NOT_CONFIGURED", -32007, 400, codes.FailedPrecondition, false},
	{a2a.ErrVersionNotSupported, "VERSION_NOT_SUPPORTED", -32009, 400, codes.FailedPrecondition, false},
	{a2a.ErrUnauthenticated, "UNAUTHENTICATED", -31401, 401, codes.Unauthenticated, true},
	{a2a.ErrUnauthorized, "UNAUTHORIZED", -31403, 403, codes.PermissionDenied, true},
	{ErrOverloaded, "OVERLOADED", -32000, 429, codes.ResourceExhausted, true},
	{ErrUnavailable, "UNAVAILABLE", -32000, 503, codes.Unavailable, true},
	{ErrTooLarge, "REQUEST_TOO_LARGE", -32600, 413, codes.ResourceExhausted, true},
	{ErrNotJSON, "REQUEST_NOT_JSON", -32600, 415, codes.InvalidArgument, true},
	{context.Canceled, "CANCELLED", -32603, 499, codes.Canceled, false},
}

// Classify returns an error's kind and the text that a caller may read. An error that
// was not made for callers is logged, and they learn only that it was internal.
func Classify(err error) (Kind, string) {
	if deliberate, ok := errors.AsType[*a2a.Error](err); ok {
		for _, kind := range kinds {
			if errors.Is(err, kind.Err) {
				return kind, deliberate.Error()
			}
		}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return KindOf("CANCELLED"), "the call was canceled"
	}
	slog.Error("call failed", "error", err)
	return kinds[0], "internal error"
}

// KindOf returns the kind with the given reason, or else the internal one.
func KindOf(reason string) Kind {
	for _, kind := range kinds {
		if kind.Reason == reason {
			return kind
		}
	}
	return kinds[0]
}
