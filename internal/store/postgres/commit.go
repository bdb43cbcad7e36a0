package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const (
	uniqueViolation = "23505"
	divisionByZero  = "22012"
)

// Commit takes one round trip unless the store is full: a batch is a transaction of its own.
func (s *Store) Commit(ctx context.Context, change store.Change) error {
	if err := s.ready(); err != nil {
		return err
	}
	if err := s.admit(ctx, change); err != nil {
		return err
	}
	batch := &pgx.Batch{}
	s.queueFence(batch, change)
	var unfenced []store.Note
	for _, note := range change.Notes {
		if change.Task != nil && note.Version > 1 {
			s.queueFencedNote(batch, note, change.Task)
		} else {
			unfenced = append(unfenced, note)
		}
	}
	if change.Task != nil {
		s.queueTask(batch, change.Task)
	}
	for _, note := range unfenced {
		s.queueNote(batch, note)
	}
	err := s.pool.Load().SendBatch(ctx, batch).Close()
	if hasCode(err, uniqueViolation) || hasCode(err, divisionByZero) {
		return store.ErrConflict
	}
	return err
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}

// orUndo divides by the number of a query's rows, which undoes the batch when there is none.
func orUndo(query string) string { return `SELECT 1 / count(*) FROM (` + query + `) found` }

// orConflict undoes the batch unless a statement changes a row.
func orConflict(statement string) string {
	return `WITH changed AS (` + statement + ` RETURNING 1) ` + orUndo(`TABLE changed`)
}

func (s *Store) queueTask(batch *pgx.Batch, task *store.Task) {
	var runner *string
	if task.Busy {
		runner = &s.runner
	}
	receipts := notNull(task.Receipts)
	if task.Version == 1 {
		batch.Queue(`INSERT INTO a2a_tasks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			s.scope, task.ID, []byte(task.Principal), []byte(task.ContextID), string(task.State), task.Updated, task.Version, runner, notNull(task.Body))
	} else {
		batch.Queue(orConflict(`UPDATE a2a_tasks SET state = $3, updated = $4, version = $5, runner = $6, body = $7
			WHERE scope = $1 AND id = $2 AND version = $5::bigint - 1`), s.scope, task.ID, string(task.State), task.Updated, task.Version, runner, notNull(task.Body))
		batch.Queue(`DELETE FROM a2a_messages WHERE scope = $1 AND task = $2 AND key <> ALL($3)`, s.scope, task.ID, receipts)
	}
	batch.Queue(`INSERT INTO a2a_messages SELECT DISTINCT $1::text, key, $2::text FROM unnest($3::text[]) key
		WHERE key NOT IN (SELECT key FROM a2a_messages WHERE scope = $1 AND task = $2)`, s.scope, task.ID, receipts)
}

func (s *Store) queueNote(batch *pgx.Batch, note store.Note) {
	const (
		assignments = `updated = $3, value = $4, owner = $5, version = note.version + 1`
		insert      = `INSERT INTO a2a_notes AS note VALUES ($1, $2, $3, $4, $5, 1)`
	)
	args := []any{s.scope, note.Key, note.Updated, notNull(note.Value), []byte(note.Principal)}
	switch note.Version {
	case 0:
		batch.Queue(insert+` ON CONFLICT (scope, key) DO UPDATE SET `+assignments, args...)
	case 1:
		batch.Queue(insert, args...)
	default:
		batch.Queue(orConflict(`UPDATE a2a_notes note SET `+assignments+` WHERE scope = $1 AND key = $2 AND version = $6`), append(args, note.Version-1)...)
	}
}

// notNull is for pgx, which sends a nil slice as NULL.
func notNull[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
