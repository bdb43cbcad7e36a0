package store

import (
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const evictionLogInterval = 10 * time.Second

// Eviction is what one principal lost before its time.
type Eviction struct {
	Principal    string
	Tasks, Notes int
}

// EvictionLog counts evictions, and warns of them at a bounded rate.
type EvictionLog struct {
	Telemetry telemetry.Telemetry

	mu     sync.Mutex
	logged time.Time
	// first is the principal whom the next warning names. The others are only added up.
	first, others Eviction
}

// Add records an eviction that is durable.
func (l *EvictionLog) Add(eviction Eviction) {
	l.Telemetry.Metrics.Evictions.Add(float64(eviction.Tasks))
	l.mu.Lock()
	if l.first.Tasks+l.first.Notes == 0 {
		l.first.Principal = eviction.Principal
	}
	sum := &l.others
	if eviction.Principal == l.first.Principal {
		sum = &l.first
	}
	sum.Tasks += eviction.Tasks
	sum.Notes += eviction.Notes
	l.mu.Unlock()
	l.Flush()
}

// Flush warns of what was held back, if the last warning is old enough.
func (l *EvictionLog) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.first.Tasks+l.first.Notes == 0 || time.Since(l.logged) < evictionLogInterval {
		return
	}
	l.Telemetry.Log.Warn("evicted before their time, to make room in the store",
		"principal", l.first.Principal, "tasks", l.first.Tasks, "notes", l.first.Notes,
		"tasks_of_others", l.others.Tasks, "notes_of_others", l.others.Notes)
	l.logged = time.Now()
	l.first, l.others = Eviction{}, Eviction{}
}
