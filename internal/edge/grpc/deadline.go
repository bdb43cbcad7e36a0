package grpc

import (
	"context"
	"net/http"
	"time"
)

var timeoutUnits = map[string]string{"H": "h", "M": "m", "S": "s", "m": "ms", "u": "us", "n": "ns"}

// timeoutOf reports false if a call has no timeout, or one that is garbled or centuries long.
func timeoutOf(r *http.Request) (timeout time.Duration, ok bool) {
	text := r.Header.Get("Grpc-Timeout")
	if text == "" {
		return 0, false
	}
	digits, unit := text[:len(text)-1], text[len(text)-1:]
	timeout, err := time.ParseDuration(digits + timeoutUnits[unit])
	return timeout, err == nil
}

// hangUpAfter ends a call as its caller would. With a deadline in the context instead, the
// store or a peer would be blamed for being slow.
func hangUpAfter(timeout time.Duration, r *http.Request) (*http.Request, *time.Timer) {
	ctx, hangUp := context.WithCancel(r.Context())
	return r.WithContext(ctx), time.AfterFunc(timeout, hangUp)
}
