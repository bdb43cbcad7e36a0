package budget

import (
	"slices"
	"sync"
	"time"
)

// Patience is how long a slow reader may hold memory that others are waiting for.
const Patience = 2 * time.Second

// InTheWay reports whether the share's principal is keeping others waiting: a principal
// who holds less, or its own accepted work.
func (s *Share) InTheWay() bool {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	held := b.heldBy(s.principal)
	return slices.ContainsFunc(b.waiters, func(w *waiter) bool {
		comesFirst := b.heldBy(w.share.principal) < held || w.accepted && w.share.principal == s.principal
		return comesFirst && time.Since(w.since) >= Patience/2
	})
}

// Watchdog cuts off a write to a slow reader whose principal is in the way.
type Watchdog struct {
	share *Share
	cut   func()

	mu      sync.Mutex
	timer   *time.Timer
	writing bool
}

// Watchdog returns a watchdog that calls cut, only ever between a Start and its Stop.
func (s *Share) Watchdog(cut func()) *Watchdog { return &Watchdog{share: s, cut: cut} }

// Start comes before a write.
func (d *Watchdog) Start() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writing = true
	if d.timer == nil {
		d.timer = time.AfterFunc(Patience, d.check)
	} else {
		d.timer.Reset(Patience)
	}
}

// Stop comes after the write.
func (d *Watchdog) Stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writing = false
	d.timer.Stop()
}

func (d *Watchdog) check() {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case !d.writing:
	case d.share.InTheWay():
		d.share.budget.metrics.DroppedSubscribers.Inc()
		d.cut()
	default:
		d.timer.Reset(Patience / 8)
	}
}
