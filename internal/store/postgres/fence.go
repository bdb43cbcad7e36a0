package postgres

import (
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// A task's version fences a replica that stalled: whoever gives it up fails its tasks. The
// fences here are for the writes that no task's version covers. Each is part of the commit,
// since a process may stall between a check and a write.

var errLapsed = errors.New("this replica's lease has lapsed, and is not renewed yet")

const (
	// liveLease takes the runner and leaseTerm as $1 and $2.
	liveLease = `SELECT FROM a2a_leases WHERE runner = $1 AND renewed > now() - $2::interval`
	// unbrokenSince takes firstLease as $3, and is followed by a time.
	unbrokenSince = liveLease + ` AND since <= greatest($3, `
)

// queueFence refuses a whole change.
func (s *Store) queueFence(batch *pgx.Batch, change store.Change) {
	switch {
	case change.NewWork:
		// The task would look abandoned, and its conversation would be taken from a living replica.
		batch.Queue(orUndo(liveLease), s.runner, leaseTerm).QueryRow(func(row pgx.Row) error {
			err := row.Scan(nil)
			if hasCode(err, divisionByZero) {
				return errLapsed
			}
			return err
		})
	case change.Task == nil && len(change.Notes) > 0 && change.Notes[0].Version > 0:
		// This is the memory of a turn whose task has ended without it. A process that wakes
		// stops such turns in its next round of maintenance, long before a term is over.
		batch.Queue(orUndo(unbrokenSince+`now() - $2::interval)`), s.runner, leaseTerm, s.firstLease)
	}
}

// queueFencedNote must come before its task's update. It leaves the note as it is if both the
// lease broke and another turn wrote the note since the task was last stored. The rest of the
// change stands: nobody has failed the task, and after an outage every lease has lapsed.
func (s *Store) queueFencedNote(batch *pgx.Batch, note store.Note, task *store.Task) {
	batch.Queue(`
		WITH overtaken AS (
			SELECT FROM a2a_tasks task JOIN a2a_notes note USING (scope)
			WHERE scope = $4 AND id = $5 AND key = $6 AND note.updated > task.updated AND NOT EXISTS (`+unbrokenSince+`task.updated))
		), changed AS (
			UPDATE a2a_notes SET updated = $7, value = $8, owner = $9, version = $10
			WHERE scope = $4 AND key = $6 AND version = $10::bigint - 1 AND NOT EXISTS (TABLE overtaken) RETURNING 1)
		`+orUndo(`SELECT FROM changed UNION ALL TABLE overtaken`),
		s.runner, leaseTerm, s.firstLease, s.scope, task.ID, note.Key, note.Updated, notNull(note.Value), []byte(note.Principal), note.Version)
}
