package postgres

import (
	"context"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const (
	sweepBatch = 1000
	// measureInterval spaces out the one query that reads all of a scope's rows.
	measureInterval = 30 * time.Second
)

// What a row counts toward the cap.
const (
	taskSize = `octet_length(body) + 400`
	noteSize = `octet_length(value) + 100`
)

// Sweep skips rows that another replica is deleting, and also keeps the scope within its cap.
func (s *Store) Sweep(ctx context.Context, cutoffs store.Cutoffs) error {
	for deleted := sweepBatch; deleted >= sweepBatch; {
		err := s.queryRow(ctx, []any{&deleted}, `
			WITH tasks AS (DELETE FROM a2a_tasks WHERE scope = $1 AND id IN (
				SELECT id FROM a2a_tasks WHERE scope = $1 AND state = ANY($2) AND updated < $3 LIMIT $5 FOR UPDATE SKIP LOCKED) RETURNING 1
			), notes AS (DELETE FROM a2a_notes WHERE scope = $1 AND key IN (
				SELECT key FROM a2a_notes WHERE scope = $1 AND updated < $4 LIMIT $5 FOR UPDATE SKIP LOCKED) RETURNING 1)
			SELECT (SELECT count(*) FROM tasks) + (SELECT count(*) FROM notes)`, store.FinishedStates, cutoffs.Finished, cutoffs.Notes, sweepBatch)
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
	return s.keepWithinCap(ctx)
}

// keepWithinCap evicts in batches, so that what it has done stays done if its time runs out.
func (s *Store) keepWithinCap(ctx context.Context) error {
	var size int64
	err := s.queryRow(ctx, []any{&size}, `SELECT (SELECT coalesce(sum(`+taskSize+`), 0) FROM a2a_tasks WHERE scope = $1)
		+ (SELECT coalesce(sum(`+noteSize+`), 0) FROM a2a_notes WHERE scope = $1)`)
	if err != nil {
		return err
	}
	s.size.Store(size)
	goal := s.maxBytes - s.maxBytes/20 // The extra makes room for a while.
	for more := size > s.maxBytes; more; {
		freed, err := s.evict(ctx, size-goal)
		if err != nil {
			return err
		}
		size = s.size.Add(-freed)
		more = freed > 0 && size > goal
	}
	s.full.Store(size > s.maxBytes)
	return nil
}

// evict deletes a batch of the oldest finished tasks and notes, up to the given number of bytes.
func (s *Store) evict(ctx context.Context, bytes int64) (freed int64, err error) {
	var evicted int
	err = s.queryRow(ctx, []any{&evicted, &freed}, `
		WITH batch AS (
			SELECT id, NULL AS key, updated, size FROM unnest($2::text[]) finished, LATERAL (
				SELECT id, updated, `+taskSize+` AS size FROM a2a_tasks WHERE scope = $1 AND state = finished ORDER BY updated LIMIT $4) first
			UNION ALL (SELECT NULL, key, updated, `+noteSize+` FROM a2a_notes WHERE scope = $1 ORDER BY updated LIMIT $4)
			ORDER BY updated LIMIT $4
		), oldest AS (SELECT * FROM (SELECT *, sum(size) OVER (ORDER BY updated, id, key) - size AS before FROM batch) aged WHERE before < $3
		), tasks AS (DELETE FROM a2a_tasks WHERE scope = $1 AND id = ANY(ARRAY(SELECT id FROM oldest)) RETURNING 1
		), notes AS (DELETE FROM a2a_notes WHERE scope = $1 AND key = ANY(ARRAY(SELECT key FROM oldest)) AND updated <= (SELECT max(updated) FROM oldest))
		SELECT (SELECT count(*) FROM tasks), coalesce(sum(size), 0) FROM oldest`, store.FinishedStates, bytes, sweepBatch)
	return freed, err
}
