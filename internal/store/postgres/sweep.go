package postgres

import (
	"context"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	sweepBatch = 1000
	// measureInterval spaces out the one query that reads all of a scope's rows.
	measureInterval = 30 * time.Second
)

// sizes lists what counts toward the cap. A row is taken to cost 400 bytes beside its body.
const sizes = `
	SELECT id, NULL AS key, updated, octet_length(body) + 400 AS size, state = ANY($2) AS disposable FROM a2a_tasks WHERE scope = $1
	UNION ALL SELECT NULL, key, updated, octet_length(value) + 100, true FROM a2a_notes WHERE scope = $1`

// Sweep skips rows that another replica is deleting, and also keeps the scope within its cap.
func (s *Store) Sweep(ctx context.Context, finished, notes time.Time) error {
	for deleted := sweepBatch; deleted >= sweepBatch; {
		err := s.queryRow(ctx, &deleted, `
			WITH tasks AS (DELETE FROM a2a_tasks WHERE scope = $1 AND id IN (
				SELECT id FROM a2a_tasks WHERE scope = $1 AND state = ANY($2) AND updated < $3 LIMIT $5 FOR UPDATE SKIP LOCKED) RETURNING 1
			), notes AS (DELETE FROM a2a_notes WHERE scope = $1 AND key IN (
				SELECT key FROM a2a_notes WHERE scope = $1 AND updated < $4 LIMIT $5 FOR UPDATE SKIP LOCKED) RETURNING 1)
			SELECT (SELECT count(*) FROM tasks) + (SELECT count(*) FROM notes)`, store.FinishedStates, finished, notes, sweepBatch)
		if err != nil {
			return err
		}
	}
	// Between measurements, this replica counts only what it writes itself.
	if time.Since(s.measured) < measureInterval && s.size.Load() <= s.maxBytes {
		return nil
	}
	s.measured = time.Now()
	if _, err := s.pool.Exec(ctx, `DELETE FROM a2a_leases WHERE renewed < now() - $1::interval`, 10*leaseTerm); err != nil {
		return err
	}
	size, err := s.measure(ctx)
	if err == nil && size > s.maxBytes {
		if err = s.evict(ctx, size-s.maxBytes+s.maxBytes/20); err == nil { // The extra makes room for a while.
			size, err = s.measure(ctx)
		}
	}
	if err == nil {
		s.size.Store(size)
		s.full.Store(size > s.maxBytes)
		telemetry.StoreBytes.Set(float64(size))
	}
	return err
}

func (s *Store) measure(ctx context.Context) (size int64, err error) {
	err = s.queryRow(ctx, &size, `SELECT coalesce(sum(size), 0) FROM (`+sizes+`) sizes`, store.FinishedStates)
	return size, err
}

// evict deletes the oldest finished tasks and notes, up to the given number of bytes.
func (s *Store) evict(ctx context.Context, bytes int64) error {
	var evicted int
	err := s.queryRow(ctx, &evicted, `
		WITH oldest AS (
			SELECT id, key, updated FROM (SELECT *, sum(size) OVER (ORDER BY updated, id, key) - size AS before FROM (`+sizes+`) sizes WHERE disposable) aged
			WHERE before < $3
		), tasks AS (DELETE FROM a2a_tasks WHERE scope = $1 AND id IN (SELECT id FROM oldest) RETURNING 1
		), notes AS (DELETE FROM a2a_notes WHERE scope = $1 AND (key, updated) IN (SELECT key, updated FROM oldest))
		SELECT count(*) FROM tasks`, store.FinishedStates, bytes)
	telemetry.Evictions.Add(float64(evicted))
	return err
}
