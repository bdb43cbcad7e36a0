package adapter

import "fmt"

// TooLarge is the one [Error.Kind] of which the caller is told.
const TooLarge = "too_large"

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
	// NotSent is true only if the turn provably never reached the agent. The caller
	// may then send the same message again.
	NotSent bool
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
