package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

var (
	taskSize = fmt.Sprint(`octet_length(body) + `, taskOverhead)
	noteSize = fmt.Sprint(`octet_length(value) + `, noteOverhead)
)

// ledger implements [store.Ledger] for one sweep or one commit.
type ledger struct {
	ctx     context.Context
	store   *Store
	usage   store.Usage
	largest []store.Holding
	// spent are the principals in whose rows nothing was found to evict, whatever the sums say.
	spent [][]byte
}

func (l *ledger) read() (err error) {
	if l.usage, err = l.store.addUp(l.ctx); err != nil {
		return err
	}
	rows, err := l.store.query(l.ctx, `SELECT owner, bytes, evictable FROM a2a_holdings
		WHERE scope = $1 AND evictable > 0 AND owner <> ALL($2) ORDER BY bytes DESC LIMIT 2`, notNull(l.spent))
	if err != nil {
		return err
	}
	l.largest, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (holding store.Holding, err error) {
		var principal []byte
		err = row.Scan(&principal, &holding.Bytes, &holding.Evictable)
		holding.Principal = string(principal)
		return holding, err
	})
	return err
}

func (l *ledger) Usage() store.Usage { return l.usage }

func (l *ledger) Largest() []store.Holding { return slices.Clone(l.largest) }

func (l *ledger) Holding(principal string) (store.Holding, error) {
	holding := store.Holding{Principal: principal}
	err := l.store.queryRow(l.ctx, []any{&holding.Bytes, &holding.Evictable}, `
		SELECT bytes, evictable * (owner <> ALL($3))::int FROM a2a_holdings WHERE scope = $1 AND hash = sha256($2)`, []byte(principal), notNull(l.spent))
	if errors.Is(err, store.ErrNotFound) {
		return holding, nil
	}
	return holding, err
}

func (l *ledger) Evict(principal string, bytes int64) error {
	var (
		eviction = store.Eviction{Principal: principal}
		found    bool
	)
	// No row is smaller than a note's overhead, so no more than these are needed.
	limit := min(bytes/noteOverhead+1, sweepBatch)
	err := l.store.queryRow(l.ctx, []any{&eviction.Tasks, &eviction.Notes, &found}, `
		WITH batch AS (
			(SELECT id, NULL AS key, updated, `+taskSize+` AS size FROM a2a_tasks
				WHERE scope = $1 AND sha256(owner) = sha256($2) AND state IN (`+finishedStates+`) ORDER BY updated, id LIMIT $4)
			UNION ALL (SELECT NULL, key, updated, `+noteSize+` FROM a2a_notes
				WHERE scope = $1 AND sha256(owner) = sha256($2) ORDER BY updated LIMIT $4)
			ORDER BY updated LIMIT $4
		), oldest AS (SELECT * FROM (SELECT *, sum(size) OVER (ORDER BY updated, id, key) - size AS before FROM batch) aged WHERE before < $3
		), tasks AS (DELETE FROM a2a_tasks WHERE scope = $1 AND id = ANY(ARRAY(SELECT id FROM oldest)) RETURNING 1
		), notes AS (DELETE FROM a2a_notes WHERE scope = $1 AND key = ANY(ARRAY(SELECT key FROM oldest)) AND updated <= (SELECT max(updated) FROM oldest) RETURNING 1)
		SELECT (SELECT count(*) FROM tasks), (SELECT count(*) FROM notes), EXISTS (TABLE oldest)`, []byte(principal), bytes, limit)
	if err != nil {
		return err
	}
	l.store.evictions.Add(eviction)
	if !found {
		l.spent = append(l.spent, []byte(principal))
	}
	return l.read()
}
