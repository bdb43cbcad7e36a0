package remote

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

// KindRefused is the kind of [adapter.Error] for a message that the agent would not take.
// Its Body is the reason that the agent gave to its caller.
const KindRefused = "refused"

// loggable moves what the agent said, which the SDK's errors quote, out of the error's text.
func loggable(err error) *adapter.Error {
	if known, ok := errors.AsType[*adapter.Error](err); ok {
		if reason := reasonIn(known.Body); known.Status == http.StatusBadRequest && reason != "" {
			return &adapter.Error{Kind: KindRefused, Status: known.Status, Body: reason}
		}
		return new(*known)
	}
	if isAny(err, a2a.ErrInvalidParams, a2a.ErrUnsupportedContentType, a2a.ErrUnsupportedOperation) {
		return &adapter.Error{Kind: KindRefused, Body: err.Error()}
	}
	if protocol, ok := errors.AsType[*a2a.Error](err); ok {
		return &adapter.Error{Kind: "protocol", Body: err.Error(), Err: protocol.Err}
	}
	if _, broke := errors.AsType[*net.OpError](err); broke || isAny(err, io.ErrUnexpectedEOF, context.Canceled, context.DeadlineExceeded) {
		return &adapter.Error{Kind: "connection", Body: err.Error(), Err: errors.New("it ended before the answer")}
	}
	if errors.Is(err, bufio.ErrTooLong) {
		return errTooLarge
	}
	return &adapter.Error{Kind: "reply", Body: err.Error(), Err: errors.New("it is not valid A2A")}
}

// reasonIn reads an error of HTTP+JSON, in either version.
func reasonIn(body string) string {
	var reply struct {
		Message string
		Error   struct{ Message string }
	}
	_ = json.Unmarshal([]byte(body), &reply)
	return cmp.Or(reply.Error.Message, reply.Message)
}

// isGone reports whether the agent says that it has no such task.
func isGone(err error) bool {
	return errors.Is(err, a2a.ErrTaskNotFound) || loggable(err).Status == http.StatusNotFound
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
