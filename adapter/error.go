package adapter

import (
	"context"
	"fmt"
	"time"
)

// The kinds of [Error] on which the sidecar acts.
const (
	// Unreachable is an agent that is down. With NotSent, the turn is offered again.
	Unreachable = "unreachable"
	// Busy is an agent that refused for now. With NotSent, the turn is offered again.
	Busy = "busy"
	// TooLarge is a reply beyond the limits, of which the caller is told.
	TooLarge = "too_large"
)

// Error is a failed turn, told in a way that is safe to log.
type Error struct {
	// Kind is a short fixed label, such as "unreachable" or "status".
	Kind string
	// Status is the agent's HTTP status, if it sent one.
	Status int
	// RequestID finds the call in the agent's own log.
	RequestID string
	// Body is the agent's own text. It may echo input, so it is logged only at debug level.
	Body string
	// NotSent is true only if the agent provably never took the turn. The caller
	// may then send the same message again.
	NotSent bool
	// RetryAfter is the pause that a [Busy] agent asked for, or zero.
	RetryAfter time.Duration
	// Linger is set if Run's context ended while the agent is known to work on. It returns
	// when the agent has finished that turn or when its own context ends, and then hangs up.
	// The sidecar calls it once, and meanwhile holds back the conversation's next turn.
	Linger func(ctx context.Context)
	// Err is the cause. Its text must hold neither credentials nor message content.
	Err error
}

func (e *Error) Error() string {
	switch {
	case e.Err != nil:
		return fmt.Sprintf("%s: %v", e.Kind, e.Err)
	case e.Status != 0:
		return fmt.Sprintf("%s: HTTP %d", e.Kind, e.Status)
	default:
		return e.Kind
	}
}

func (e *Error) Unwrap() error { return e.Err }
