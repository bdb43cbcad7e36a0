package postgres

import (
	"context"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const sweepBatch = 1000

// Sweep skips rows that another replica is deleting, and also keeps the scope within its cap.
func (s *Store) Sweep(ctx context.Context, cutoffs store.Cutoffs) error {
	s.evictions.Flush()
	for _, expired := range []struct {
		table, key, condition string
		args                  []any
	}{
		{"a2a_tasks", "id", "updated < $3 AND state = ANY($4)", []any{sweepBatch, cutoffs.Finished, store.FinishedStates}},
		{"a2a_notes", "key", "updated < $3", []any{sweepBatch, cutoffs.Notes}},
		{"a2a_messages", "key", "orphaned < $3", []any{sweepBatch, cutoffs.Receipts}},
	} {
		rows := expired.table + ` WHERE scope = $1 AND `
		for deleted := sweepBatch; deleted == sweepBatch; {
			err := s.queryRow(ctx, []any{&deleted}, `
				WITH deleted AS (DELETE FROM `+rows+expired.key+` = ANY(ARRAY(
					SELECT `+expired.key+` FROM `+rows+expired.condition+` LIMIT $2 FOR UPDATE SKIP LOCKED)) RETURNING 1)
				SELECT count(*) FROM deleted`, expired.args...)
			if err != nil {
				return err
			}
		}
	}
	if !s.estimate.isDue(s.options.MaxBytes) {
		return nil
	}
	if _, err := s.pool.Load().Exec(ctx, `DELETE FROM a2a_leases WHERE renewed < now() - $1::interval`, 10*leaseTerm); err != nil {
		return err
	}
	return s.keepWithinCap(ctx)
}
