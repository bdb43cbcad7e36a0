package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// readBody reads a request's message, whose size is -1 if unknown. A large one takes its
// share of the bytes in flight until the request ends.
func (e *edge) readBody(r *http.Request, source io.Reader, size int64) ([]byte, error) {
	limit := int64(e.config.MaxBodyBytes)
	var (
		body bytes.Buffer
		err  error
	)
	if size <= limit {
		_, err = body.ReadFrom(io.LimitReader(source, min(limit, task.SmallBytes)+1))
	}
	if err == nil && body.Len() > task.SmallBytes {
		if size < 0 {
			size = limit
		}
		share, refusal := e.inFlight.Take(size)
		if refusal != nil {
			return nil, refusal
		}
		_, err = body.ReadFrom(io.LimitReader(source, limit+1-int64(body.Len())))
		used := min(share, int64(body.Len()))
		e.inFlight.GiveBack(share - used)
		context.AfterFunc(r.Context(), func() { e.inFlight.GiveBack(used) })
	}

	switch {
	case max(size, int64(body.Len())) > limit:
		telemetry.Refusals.WithLabelValues("body_size").Inc()
		return nil, call.Errorf(call.ErrTooLarge, "the request is larger than %d bytes (A2A_MAX_BODY_BYTES)", limit)
	case err != nil:
		return nil, bodyFailure(err)
	}
	return body.Bytes(), nil
}

func bodyFailure(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		telemetry.Refusals.WithLabelValues("slow_client").Inc()
		return call.Errorf(a2a.ErrInvalidRequest, "the body did not arrive in time (A2A_CLIENT_TIMEOUT_SECONDS)")
	}
	return call.Errorf(a2a.ErrInvalidRequest, "the body was cut short or is garbled")
}
