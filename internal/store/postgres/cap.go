package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// measureInterval spaces out the one query that reads all of a scope's rows.
const measureInterval = 30 * time.Second

// estimate is the usage as last measured, plus what this replica has written since.
// A row that every commit had to update would make the replicas queue for it.
type estimate struct {
	mu       sync.Mutex
	measured time.Time
	usage    store.Usage
	// full is true if eviction could not bring the store under its cap.
	full bool
	// hoarders are those who were then beyond their share with nothing left to evict.
	hoarders map[string]store.Holding
}

func (e *estimate) add(bytes int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.usage.Bytes += bytes
}

func (e *estimate) isDue(maxBytes int64) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Since(e.measured) >= measureInterval || e.usage.Bytes > maxBytes
}

func (e *estimate) reset(measured *ledger, maxBytes int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.measured = time.Now()
	e.usage = measured.usage
	e.full = e.usage.Bytes > maxBytes
	e.hoarders = map[string]store.Holding{}
	for principal, holding := range measured.holdings {
		if e.full && holding.Bytes-holding.Evictable > e.usage.Share(maxBytes) {
			e.hoarders[principal] = holding
		}
	}
}

// ledgerIfFull knows no one else to evict, since the last sweep has done that. It spares
// the database the adding up of a hoarder's rows for each refusal.
func (s *Store) ledgerIfFull(ctx context.Context, principal string) (l *ledger, full bool) {
	s.estimate.mu.Lock()
	defer s.estimate.mu.Unlock()
	if !s.estimate.full {
		return nil, false
	}
	l = s.newLedger(ctx)
	l.usage = s.estimate.usage
	if holding, ok := s.estimate.hoarders[principal]; ok {
		l.set(holding)
	}
	return l, true
}

// admit lets new work into a full store only as far as the rule of eviction allows.
func (s *Store) admit(ctx context.Context, change store.Change) error {
	l, full := s.ledgerIfFull(ctx, change.Principal())
	if !change.NewWork || !full {
		return nil
	}
	added := sizeOf(change)
	if task := change.Task; task != nil && task.Version > 1 {
		var replaced int64
		err := s.queryRow(ctx, []any{&replaced}, `SELECT `+taskSize+` FROM a2a_tasks WHERE scope = $1 AND id = $2`, task.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		added -= replaced
	}
	before := l.usage.Bytes
	err := store.MakeRoom(l, s.options.MaxBytes, change, added)
	s.estimate.add(l.usage.Bytes - before)
	return err
}

// keepWithinCap evicts in batches, so that what it has done stays done if its time runs out.
func (s *Store) keepWithinCap(ctx context.Context) error {
	l, maxBytes := s.newLedger(ctx), s.options.MaxBytes
	if err := l.measure(); err != nil {
		return err
	}
	if l.usage.Bytes > maxBytes {
		// The extra makes room for a while.
		if err := store.Shrink(l, maxBytes, maxBytes-maxBytes/20); err != nil {
			return err
		}
	}
	s.estimate.reset(l, maxBytes)
	s.options.Telemetry.Metrics.StoreBytes.Set(float64(l.usage.Bytes))
	return nil
}

func sizeOf(change store.Change) (bytes int64) {
	if change.Task != nil {
		bytes = int64(len(change.Task.Body)) + taskOverhead
	}
	for _, note := range change.Notes {
		bytes += int64(len(note.Value)) + noteOverhead
	}
	return bytes
}
