package local

import (
	"context"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

func (s *Store) Sweep(ctx context.Context, cutoffs store.Cutoffs) error {
	s.evictions.Flush()
	if s.diskRefused.Swap(false) {
		s.evictForIdleNotes(ctx, cutoffs)
	}
	// Looking first spares an idle disk a sync on every sweep.
	due, err := read(s, func(from snapshot) (bool, error) {
		s.bytesInUse.Set(float64(readUsage(from).Bytes))
		return len(expired(from, cutoffs, 1)) > 0, nil
	})
	if !due || err != nil {
		return err
	}
	return s.update(ctx, write{urgency: cleanup}, func(l *ledger) error { return deleteExpired(l.table, cutoffs, l.limit) })
}

// evictForIdleNotes makes room on a full disk that expiry would not free for days, because
// it holds the memory of conversations whose tasks have expired already.
func (s *Store) evictForIdleNotes(ctx context.Context, cutoffs store.Cutoffs) {
	idleBytes, _ := read(s, func(from snapshot) (bytes int64, _ error) { // A failure is met again by the sweep.
		for _, place := range olderThan(from, noteClass, cutoffs.Finished, batch) {
			bytes += readHeader(from, noteClass.headerKeyAt(place)).holding().Bytes
		}
		return bytes, nil
	})
	if idleBytes > 0 {
		s.freeDisk(ctx, min(idleBytes, reserves[newWork]))
	}
}

func expired(from source, cutoffs store.Cutoffs, limit int) (found []listed) {
	look := func(c class, cutoff time.Time) {
		for _, place := range olderThan(from, c, cutoff, limit-len(found)) {
			found = append(found, listed{c, place})
		}
	}
	for _, c := range finishedClasses {
		look(c, cutoffs.Finished)
	}
	look(noteClass, cutoffs.Notes)
	look(tombstoneClass, cutoffs.Receipts)
	return found
}

func deleteExpired(t table, cutoffs store.Cutoffs, limit int) error {
	due := expired(t, cutoffs, limit)
	for _, old := range due {
		h, err := readIndexed(t, old.class, old.place)
		if err != nil {
			return err
		}
		if h.class == tombstoneClass || h.updated.Before(cutoffs.Receipts) {
			dropRecord(t, h)
		} else {
			retire(t, h)
		}
	}
	if len(due) == limit {
		return errUnfinished
	}
	return nil
}
