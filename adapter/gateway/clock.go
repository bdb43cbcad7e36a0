package gateway

import (
	"sync"
	"time"
)

// clock measures how long the agent has kept a subscription waiting. It is stopped while
// the subscription waits for the sidecar's memory instead.
type clock struct {
	mu sync.Mutex
	// started is when the clock last began to run, and zero while it is stopped.
	started time.Time
	earlier time.Duration
}

func (c *clock) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started = time.Now()
}

func (c *clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.earlier += time.Since(c.started)
	c.started = time.Time{}
}

func (c *clock) elapsed() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.started.IsZero() {
		return c.earlier
	}
	return c.earlier + time.Since(c.started)
}
