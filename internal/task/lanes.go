package task

import (
	"context"
	"slices"
	"sync"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// ErrDraining refuses a new turn on a replica that is shutting down.
var ErrDraining = call.Errorf(call.ErrUnavailable, "this replica is shutting down; try again shortly")

// SmallBytes is the size up to which the number of requests and turns is bound enough.
const SmallBytes = 32 << 10

// lanes admits turns within the limits, and lines up those of one conversation.
type lanes struct {
	limits *Options

	mu        sync.Mutex
	bySession map[string][]*turn
	byOwner   map[string]int
	total     int
	// bytes is the size of the turns that are not small.
	bytes    int
	draining bool
	// idle is closed when total falls to zero.
	idle chan struct{}
}

func newLanes(limits *Options) *lanes {
	return &lanes{limits: limits, bySession: map[string][]*turn{}, byOwner: map[string]int{}}
}

// join admits a turn, which must later leave. Its start channel closes when it is first.
func (l *lanes) join(t *turn) (first bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ahead := len(l.bySession[t.Session])
	switch {
	case l.draining:
		telemetry.Refusals.WithLabelValues("draining").Inc()
		return false, ErrDraining
	case l.total >= l.limits.MaxTurns:
		return false, overloaded("turns", "%d turns are under way already (A2A_MAX_TURNS)", l.total)
	case t.owner != "" && l.byOwner[t.owner] >= l.limits.MaxTurnsPerOwner:
		return false, overloaded("turns_per_principal", "you have %d turns under way already (A2A_MAX_TURNS_PER_PRINCIPAL)", l.byOwner[t.owner])
	case t.weight() > 0 && l.bytes > 0 && l.bytes+t.weight() > l.limits.MaxTurnBytes:
		return false, overloaded("bytes_in_flight", "too many large turns are under way (A2A_MAX_BYTES_IN_FLIGHT)")
	case ahead > l.limits.MaxQueuedTurns:
		return false, overloaded("queued_turns", "%d turns of this conversation are waiting already (A2A_MAX_QUEUED_TURNS)", ahead-1)
	}

	if l.total++; l.total == 1 {
		l.idle = make(chan struct{})
	}
	l.byOwner[t.owner]++
	l.bytes += t.weight()
	l.bySession[t.Session] = append(l.bySession[t.Session], t)
	if ahead == 0 {
		close(t.start)
	}
	l.report()
	return ahead == 0, nil
}

// leave may be called more than once.
func (l *lanes) leave(t *turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lane := l.bySession[t.Session]
	place := slices.Index(lane, t)
	if place < 0 {
		return
	}
	if lane = slices.Delete(lane, place, place+1); len(lane) == 0 {
		delete(l.bySession, t.Session)
	} else if l.bySession[t.Session] = lane; place == 0 {
		close(lane[0].start)
	}
	if l.byOwner[t.owner]--; l.byOwner[t.owner] == 0 {
		delete(l.byOwner, t.owner)
	}
	l.bytes -= t.weight()
	if l.total--; l.total == 0 {
		close(l.idle)
	}
	l.report()
}

func (t *turn) weight() int {
	if t.size <= SmallBytes {
		return 0
	}
	return t.size
}

func (l *lanes) report() {
	telemetry.RunningTurns.Set(float64(len(l.bySession)))
	telemetry.QueuedTurns.Set(float64(l.total - len(l.bySession)))
}

func (l *lanes) busy(session string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.bySession[session]) > 0
}

func (l *lanes) setDraining(draining bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.draining = draining
}

func (l *lanes) isDraining() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.draining
}

func (l *lanes) awaitIdle(ctx context.Context) error {
	l.mu.Lock()
	total, idle := l.total, l.idle
	l.mu.Unlock()
	if total == 0 {
		return nil
	}
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// keyedLock lets one holder of each key in at a time.
type keyedLock struct{ held sync.Map }

func (k *keyedLock) lock(key string) (unlock func()) {
	mine := make(chan struct{})
	for {
		other, taken := k.held.LoadOrStore(key, mine)
		if !taken {
			return func() { k.held.Delete(key); close(mine) }
		}
		<-other.(chan struct{}) //nolint:forcetypeassert // Nothing else is stored.
	}
}
