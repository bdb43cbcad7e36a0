package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// migrations[i] takes the database from format i to format i+1. Only ever add to it.
var migrations = []string{`
CREATE TABLE a2a_tasks (
	scope   text        NOT NULL,
	id      text        COLLATE "C" NOT NULL,
	owner   bytea       NOT NULL,
	context bytea       NOT NULL,
	state   text        NOT NULL,
	updated timestamptz NOT NULL,
	version bigint      NOT NULL,
	runner  text,
	body    bytea       NOT NULL,
	PRIMARY KEY (scope, id)
);
COMMENT ON COLUMN a2a_tasks.runner IS 'The process that has work to do on the task, if any.';
CREATE INDEX ON a2a_tasks (scope, sha256(owner), updated, id);
CREATE INDEX ON a2a_tasks (scope, sha256(owner), sha256(context), updated, id);
CREATE INDEX ON a2a_tasks (scope, state, updated);
CREATE INDEX ON a2a_tasks (scope) WHERE runner IS NOT NULL;

CREATE TABLE a2a_messages (
	scope text NOT NULL,
	key   text NOT NULL,
	task  text COLLATE "C" NOT NULL,
	PRIMARY KEY (scope, key),
	FOREIGN KEY (scope, task) REFERENCES a2a_tasks ON DELETE CASCADE
);
CREATE INDEX ON a2a_messages (scope, task);

CREATE TABLE a2a_notes (
	scope   text        NOT NULL,
	key     text        NOT NULL,
	updated timestamptz NOT NULL,
	value   bytea       NOT NULL,
	PRIMARY KEY (scope, key)
);
CREATE INDEX ON a2a_notes (scope, updated);

CREATE TABLE a2a_leases (
	runner  text        PRIMARY KEY,
	since   timestamptz NOT NULL,
	renewed timestamptz NOT NULL
);
COMMENT ON COLUMN a2a_leases.since IS 'From when the process has renewed without a gap.';`}

// migrationLock is an arbitrary number that names our advisory lock.
const migrationLock = 0x613261_73696465

var errNewerFormat = errors.New("run a newer release")

// migrate holds a lock, so replicas that start together take turns.
func (s *Store) migrate(ctx context.Context) error {
	return pgx.BeginTxFunc(ctx, s.leasePool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		var exists bool
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
			return err
		}
		// Looking first lets a role that may not create tables use an existing schema.
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'a2a_format' AND schemaname = current_schema())`).Scan(&exists)
		if err == nil && !exists {
			_, err = tx.Exec(ctx, `CREATE TABLE a2a_format (version integer NOT NULL); INSERT INTO a2a_format VALUES (0)`)
		}
		var format int
		if err == nil {
			err = tx.QueryRow(ctx, `SELECT version FROM a2a_format`).Scan(&format)
		}
		if format > len(migrations) {
			return fmt.Errorf("the database has format %d and this release reads format %d; %w", format, len(migrations), errNewerFormat)
		}
		for ; err == nil && format < len(migrations); format++ {
			_, err = tx.Exec(ctx, migrations[format]+`UPDATE a2a_format SET version = version + 1`)
		}
		return err
	})
}
