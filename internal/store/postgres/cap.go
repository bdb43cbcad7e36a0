package postgres

import (
	"context"
	"errors"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// admit lets new work into a full store only as far as the rule of eviction allows.
func (s *Store) admit(ctx context.Context, change store.Change) error {
	if !change.NewWork || !s.full.Load() {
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
	l := &ledger{ctx: ctx, store: s}
	if err := l.read(); err != nil {
		return err
	}
	return store.MakeRoom(l, s.options.MaxBytes, change, added)
}

// keepWithinCap evicts in batches, so that what it has done stays done if its time runs out.
func (s *Store) keepWithinCap(ctx context.Context) error {
	l, maxBytes := &ledger{ctx: ctx, store: s}, s.options.MaxBytes
	if err := l.read(); err != nil {
		return err
	}
	if l.usage.Bytes > maxBytes {
		// The extra makes room for a while.
		if err := store.Shrink(l, maxBytes, maxBytes-maxBytes/20); err != nil {
			return err
		}
	}
	s.full.Store(l.usage.Bytes > maxBytes)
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
