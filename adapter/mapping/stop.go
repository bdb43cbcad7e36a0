package mapping

import (
	"context"
	"log/slog"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/tap"
)

const (
	// runIDGrace is how long a canceled turn reads on for what its stop call needs.
	runIDGrace  = 2 * time.Second
	noticeLimit = 3 * time.Second
)

// outlast returns the context for a turn's calls. A cancel that comes between the request
// and the agent's first event would otherwise leave a run that nothing can name.
func (r *run) outlast(turn context.Context) (wire context.Context, hangUp func()) {
	if r.stop == nil {
		return turn, func() {}
	}
	r.checkStoppable()
	var connected atomic.Bool
	wire, cancel := context.WithCancel(context.WithoutCancel(turn))
	release := context.AfterFunc(turn, func() {
		defer cancel()
		if connected.Load() {
			select {
			case <-r.stoppable:
			case <-wire.Done():
			case <-time.After(runIDGrace):
			}
		}
	})
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	return httptrace.WithClientTrace(wire, trace), func() { release(); cancel() }
}

func (r *run) checkStoppable() {
	select {
	case <-r.stoppable:
	default:
		if r.changed && r.canMake(r.stop) {
			close(r.stoppable)
		}
		r.changed = false
	}
}

// canMake reports whether there is such a call, and nothing is missing from its path.
func (r *run) canMake(c *call) bool {
	if c == nil {
		return false
	}
	s, cancel := r.scope(r.variables["$message"])
	defer cancel()
	wanted, err := holds(c.when, s)
	if wanted {
		_, wanted, err = c.target(s)
	}
	return wanted || err != nil // Making it logs the mistake.
}

// notify makes a stop or abandon call. The task has its outcome whatever comes of that.
func (r *run) notify(ctx context.Context, c *call) {
	if !r.canMake(c) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, noticeLimit)
	defer cancel()
	request, _, err := r.prepare(c)
	if err == nil {
		request.Probe = true
		tap.From(ctx).Sent(request.Method, request.Path, request.Body)
		_, err = r.client.Fetch(ctx, request)
	}
	if err != nil {
		slog.Warn("the agent was not told to stop, and may still be working", "mapping_line", c.line, "native_request_id", r.turn.ID, "error", err)
	}
}
