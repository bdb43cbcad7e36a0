package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/btree"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// What a row counts toward the cap. A receipt counts only once its task is gone.
const taskOverhead, noteOverhead, orphanOverhead = 400, 100, 150

var (
	taskSize = fmt.Sprint(`octet_length(body) + `, taskOverhead)
	noteSize = fmt.Sprint(`octet_length(value) + `, noteOverhead)

	// sizedRows takes the finished states as $2.
	sizedRows = fmt.Sprintf(`(
		SELECT owner, %s AS size, state = ANY($2) AS evictable FROM a2a_tasks WHERE scope = $1
		UNION ALL SELECT owner, %s, true FROM a2a_notes WHERE scope = $1
		UNION ALL SELECT owner, %d, false FROM a2a_messages WHERE scope = $1 AND orphaned IS NOT NULL) sized`, taskSize, noteSize, orphanOverhead)
)

const sums = `coalesce(sum(size), 0), coalesce(sum(size) FILTER (WHERE evictable), 0)`

// ledger implements [store.Ledger] for one sweep or one commit.
type ledger struct {
	ctx      context.Context
	store    *Store
	usage    store.Usage
	holdings map[string]store.Holding
	// ranks has the holdings with something to evict, the largest first.
	ranks *btree.BTreeG[store.Holding]
}

func (s *Store) newLedger(ctx context.Context) *ledger {
	before := func(a, b store.Holding) bool {
		return cmp.Or(store.LargerFirst(a, b), cmp.Compare(a.Principal, b.Principal)) < 0
	}
	return &ledger{ctx: ctx, store: s, holdings: map[string]store.Holding{}, ranks: btree.NewBTreeG(before)}
}

func (l *ledger) set(holding store.Holding) {
	if old, ok := l.holdings[holding.Principal]; ok {
		l.ranks.Delete(old)
	}
	l.holdings[holding.Principal] = holding
	if holding.Evictable > 0 {
		l.ranks.Set(holding)
	}
}

// measure reads every principal's holding.
func (l *ledger) measure() error {
	rows, err := l.store.query(l.ctx, `SELECT owner, `+sums+` FROM `+sizedRows+` GROUP BY owner`, store.FinishedStates)
	if err != nil {
		return err
	}
	var (
		principal []byte
		holding   store.Holding
	)
	_, err = pgx.ForEachRow(rows, []any{&principal, &holding.Bytes, &holding.Evictable}, func() error {
		holding.Principal = string(principal)
		l.set(holding)
		l.usage.Bytes += holding.Bytes
		l.usage.Principals++
		return nil
	})
	return err
}

func (l *ledger) Usage() store.Usage { return l.usage }

func (l *ledger) Largest() (largest []store.Holding) {
	l.ranks.Scan(func(holding store.Holding) bool {
		largest = append(largest, holding)
		return len(largest) < 2
	})
	return largest
}

func (l *ledger) Holding(principal string) (store.Holding, error) {
	if holding, ok := l.holdings[principal]; ok {
		return holding, nil
	}
	holding := store.Holding{Principal: principal}
	err := l.store.queryRow(l.ctx, []any{&holding.Bytes, &holding.Evictable},
		`SELECT `+sums+` FROM `+sizedRows+` WHERE sha256(owner) = sha256($3)`, store.FinishedStates, []byte(principal))
	l.set(holding)
	return holding, err
}

// Evict counts as freed what another replica deletes at the same time.
func (l *ledger) Evict(principal string, bytes int64) error {
	var (
		eviction       = store.Eviction{Principal: principal}
		freed, orphans int64
	)
	// No row is smaller than a note's overhead, so no more than these are needed.
	limit := min(bytes/noteOverhead+1, sweepBatch)
	err := l.store.queryRow(l.ctx, []any{&eviction.Tasks, &eviction.Notes, &freed, &orphans}, `
		WITH batch AS (
			(SELECT id, NULL AS key, updated, `+taskSize+` AS size FROM a2a_tasks
				WHERE scope = $1 AND sha256(owner) = sha256($3) AND state = ANY($2) ORDER BY updated, id LIMIT $5)
			UNION ALL (SELECT NULL, key, updated, `+noteSize+` FROM a2a_notes
				WHERE scope = $1 AND sha256(owner) = sha256($3) ORDER BY updated LIMIT $5)
			ORDER BY updated LIMIT $5
		), oldest AS (SELECT * FROM (SELECT *, sum(size) OVER (ORDER BY updated, id, key) - size AS before FROM batch) aged WHERE before < $4
		), tasks AS (DELETE FROM a2a_tasks WHERE scope = $1 AND id = ANY(ARRAY(SELECT id FROM oldest)) RETURNING 1
		), notes AS (DELETE FROM a2a_notes WHERE scope = $1 AND key = ANY(ARRAY(SELECT key FROM oldest)) AND updated <= (SELECT max(updated) FROM oldest) RETURNING 1)
		SELECT (SELECT count(*) FROM tasks), (SELECT count(*) FROM notes), coalesce(sum(size), 0),
			(SELECT count(*) FROM a2a_messages WHERE scope = $1 AND task = ANY(ARRAY(SELECT id FROM oldest)))
		FROM oldest`, store.FinishedStates, []byte(principal), bytes, limit)
	if err != nil {
		return err
	}
	l.store.evictions.Add(eviction)

	holding := l.holdings[principal]
	if freed == 0 {
		freed = holding.Evictable
	}
	shrunk := freed - orphans*orphanOverhead
	holding.Evictable -= freed
	holding.Bytes -= shrunk
	l.usage.Bytes -= shrunk
	l.set(holding)
	return nil
}
