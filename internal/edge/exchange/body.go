package exchange

import (
	"errors"
	"io"
	"os"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/httpio"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

const (
	// leastDiscarded is how much of a refused body is read, however low the limit for a body is.
	leastDiscarded = 32 << 20
	// usualValues are covered by the limit on open calls.
	usualValues = 64
)

// Read reads a request's message, whose size is -1 if unknown, into the call's memory.
func (x *Exchange) Read(source io.Reader, size int64) ([]byte, error) {
	body, err := httpio.ReadAll(source, size, int64(x.server.Config.MaxBodyBytes), x.caller.Share)
	if err != nil {
		return nil, x.ReadFailure(err)
	}
	return body, nil
}

// PayForValues takes the result of checking a request's bounds, and claims the most memory that decoding it may take.
func (x *Exchange) PayForValues(values int, excess error) error {
	if excess != nil {
		return call.Errorf(a2a.ErrInvalidRequest, "the request %v", excess)
	}
	if values <= usualValues {
		return nil
	}
	share := x.caller.Share
	before := share.Size()
	err := share.GrowOrRefuse(values * task.ValueOverhead)
	x.paidForValues = share.Size() - before
	return err
}

// refundValues keeps only what a decoded request turns out to need. Data, for one, stays JSON text.
func (x *Exchange) refundValues(request *a2a.SendMessageRequest) {
	if x.paidForValues > 0 {
		needed := task.Overhead(request.Message) + len(request.Metadata)*task.ValueOverhead
		x.caller.Share.Shrink(max(x.paidForValues-needed, 0))
	}
}

// ReadFailure words an error from reading a request.
func (x *Exchange) ReadFailure(err error) error {
	refusals := x.server.Metrics.Refusals
	switch {
	case errors.Is(err, budget.ErrNoRoom):
		return err
	case errors.Is(err, httpio.ErrTooLarge):
		refusals.WithLabelValues("body_size").Inc()
		return call.Errorf(call.ErrTooLarge, "the request is larger than %d bytes (A2A_MAX_BODY_BYTES)", x.server.Config.MaxBodyBytes)
	case errors.Is(err, os.ErrDeadlineExceeded):
		refusals.WithLabelValues("slow_client").Inc()
		return call.Errorf(a2a.ErrInvalidRequest, "the body did not arrive in time (A2A_CLIENT_TIMEOUT_SECONDS)")
	default:
		return call.Errorf(a2a.ErrInvalidRequest, "the body was cut short or is garbled")
	}
}

// discardBody lets a refusal be heard. Many HTTP/1 clients send all of a request before
// they read, and would otherwise see only a broken pipe.
func (x *Exchange) discardBody() {
	r, most := x.Request, max(4*int64(x.server.Config.MaxBodyBytes), leastDiscarded)
	waitsForLeave := r.Header.Get("Expect") != "" // Reading would tell it to send.
	switch {
	case r.ProtoMajor > 1:
		_ = r.Body.Close() // HTTP/2 would otherwise buffer the body for as long as the refusal is not read.
	case r.ContentLength <= most && !waitsForLeave:
		_, _ = io.CopyN(io.Discard, r.Body, most) // The request's time limit still applies.
	}
}
