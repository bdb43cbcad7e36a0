// Package wait is a sleep that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For reports false if the context ends before the time has passed.
func For(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
