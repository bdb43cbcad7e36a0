// Package postgres is the store that all replicas of an agent share.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const (
	defaultConnections = 4
	connectLimit       = 3 * time.Second

	uniqueViolation = "23505"
	divisionByZero  = "22012"
)

var errNotReady = errors.New("the database has not been reached yet")

// Store implements [store.Store] for one scope of a database.
type Store struct {
	pool *pgxpool.Pool
	// leasePool has one connection, so that no queue of calls makes a living process look dead.
	leasePool *pgxpool.Pool
	scope     string
	runner    string
	maxBytes  int64

	migrated atomic.Bool
	stop     context.CancelFunc
	renewing sync.WaitGroup

	size     atomic.Int64
	full     atomic.Bool
	measured time.Time
}

// Open fails only for a bad URL or a newer format. It goes on looking for a database
// that is away, since the sidecar must not keep its agent's pod from starting.
func Open(url, scope string, options store.Options) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the PostgreSQL URL is not valid; it must be like postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	config.ConnConfig.ConnectTimeout = connectLimit
	parameters := config.ConnConfig.RuntimeParams
	parameters["application_name"] = cmp.Or(parameters["application_name"], "a2a-sidecar")
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	config = config.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = 1, 0, 0
	leasePool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		pool.Close()
		return nil, err
	}

	ctx, stop := context.WithCancel(context.Background())
	s := &Store{pool: pool, leasePool: leasePool, scope: scope, runner: uuid.NewString(), maxBytes: options.MaxBytes, stop: stop}
	if err = s.renew(ctx); errors.Is(err, errNewerFormat) {
		return nil, errors.Join(err, s.Close())
	}
	s.renewing.Go(func() { s.keepLease(ctx, err) })
	return s, nil
}

// query and queryRow pass the scope as $1.
func (s *Store) query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if !s.migrated.Load() {
		return nil, errNotReady
	}
	return s.pool.Query(ctx, sql, append([]any{s.scope}, args...)...)
}

func (s *Store) queryRow(ctx context.Context, into []any, sql string, args ...any) error {
	if !s.migrated.Load() {
		return errNotReady
	}
	return s.pool.QueryRow(ctx, sql, append([]any{s.scope}, args...)...).Scan(into...)
}

// Commit takes one round trip: a batch is a transaction of its own.
func (s *Store) Commit(ctx context.Context, change store.Change) error {
	if !s.migrated.Load() {
		return errNotReady
	}
	if s.full.Load() && s.size.Load() > change.Ceiling(s.maxBytes) {
		return store.ErrFull
	}
	batch := &pgx.Batch{}
	if task := change.Task; task != nil {
		s.queueTask(batch, task)
		s.size.Add(int64(len(task.Body)))
	}
	for _, note := range change.Notes {
		batch.Queue(`INSERT INTO a2a_notes VALUES ($1, $2, $3, $4) ON CONFLICT (scope, key) DO UPDATE SET updated = $3, value = $4`,
			s.scope, note.Key, note.Updated, append([]byte{}, note.Value...))
	}
	err := s.pool.SendBatch(ctx, batch).Close()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && (refusal.Code == uniqueViolation || refusal.Code == divisionByZero) {
		return store.ErrConflict
	}
	return err
}

func (s *Store) queueTask(batch *pgx.Batch, task *store.Task) {
	var runner *string
	if task.Busy {
		runner = &s.runner
	}
	messages := append([]string{}, task.Receipts...)
	if task.Version == 1 {
		batch.Queue(`INSERT INTO a2a_tasks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			s.scope, task.ID, []byte(task.Principal), []byte(task.ContextID), string(task.State), task.Updated, task.Version, runner, task.Body)
	} else {
		// Dividing by the number of changed rows undoes the batch when the version has moved on.
		batch.Queue(`WITH changed AS (
			UPDATE a2a_tasks SET state = $3, updated = $4, version = $5, runner = $6, body = $7 WHERE scope = $1 AND id = $2 AND version = $5::bigint - 1 RETURNING 1)
			SELECT 1 / count(*) FROM changed`, s.scope, task.ID, string(task.State), task.Updated, task.Version, runner, task.Body)
		batch.Queue(`DELETE FROM a2a_messages WHERE scope = $1 AND task = $2 AND key <> ALL($3)`, s.scope, task.ID, messages)
	}
	batch.Queue(`INSERT INTO a2a_messages SELECT $1, key, $2 FROM unnest($3::text[]) key
		WHERE key NOT IN (SELECT key FROM a2a_messages WHERE scope = $1 AND task = $2)`, s.scope, task.ID, messages)
}

const selectTasks = `SELECT id, owner, context, state, updated, version, runner IS NOT NULL, body,
	(SELECT array_agg(key ORDER BY key) FROM a2a_messages m WHERE m.scope = t.scope AND task = t.id) FROM a2a_tasks t WHERE scope = $1 AND `

func (s *Store) tasks(ctx context.Context, condition string, args ...any) ([]store.Task, error) {
	rows, err := s.query(ctx, selectTasks+condition, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (task store.Task, err error) {
		var owner, contextID []byte
		err = row.Scan(&task.ID, &owner, &contextID, (*string)(&task.State), &task.Updated, &task.Version, &task.Busy, &task.Body, &task.Receipts)
		task.Principal, task.ContextID, task.Updated = string(owner), string(contextID), task.Updated.UTC()
		task.Size = len(task.Body)
		return task, err
	})
}

func first[T any](found []T, err error) (none T, _ error) {
	if err != nil {
		return none, err
	} else if len(found) == 0 {
		return none, store.ErrNotFound
	}
	return found[0], nil
}

func (s *Store) Task(ctx context.Context, id a2a.TaskID, _ int) (store.Task, error) {
	return first(s.tasks(ctx, `id = $2`, id))
}

func (s *Store) Receipt(ctx context.Context, key string) (a2a.TaskID, error) {
	task, err := first(s.tasks(ctx, `id = (SELECT task FROM a2a_messages WHERE scope = $1 AND key = $2)`, key))
	return task.ID, err
}

func (s *Store) Note(ctx context.Context, key string, _ int) (store.Note, error) {
	rows, err := s.query(ctx, `SELECT key, '', updated, 0, value, octet_length(value) FROM a2a_notes WHERE scope = $1 AND key = $2`, key)
	if err != nil {
		return store.Note{}, err
	}
	note, err := first(pgx.CollectRows(rows, pgx.RowToStructByPos[store.Note]))
	note.Updated = note.Updated.UTC()
	return note, err
}

func (s *Store) List(ctx context.Context, query store.Query) (page store.Page, err error) {
	var args []any
	arg := func(value any) string {
		args = append(args, value)
		return fmt.Sprintf("$%d", len(args)+1)
	}
	where := `sha256(owner) = sha256(` + arg([]byte(query.Principal)) + `) AND updated >= ` + arg(query.Since)
	if query.ContextID != "" {
		where += ` AND sha256(context) = sha256(` + arg([]byte(query.ContextID)) + `)`
	}
	if query.State != a2a.TaskStateUnspecified {
		where += ` AND state = ` + arg(string(query.State))
	}
	if err := s.queryRow(ctx, []any{&page.Total}, `SELECT count(*) FROM a2a_tasks WHERE scope = $1 AND `+where, args...); err != nil {
		return page, err
	}

	if query.After.ID != "" {
		where += ` AND (updated, id) < (` + arg(query.After.Updated) + `, ` + arg(query.After.ID) + `)`
	}
	// The rows end with the first that the page has no room for, which shows that there are more.
	const order = ` ORDER BY updated DESC, id DESC`
	where = `id IN (SELECT id FROM (
		SELECT id, sum(size) OVER (` + order + ` ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING) AS used FROM (
			SELECT id, updated, octet_length(body) AS size FROM a2a_tasks WHERE scope = $1 AND ` + where + order + ` LIMIT ` + arg(query.Limit+1) + `) newest
		) sized WHERE coalesce(used, 0) < ` + arg(store.PageBytes) + `)` + order
	found, err := s.tasks(ctx, where, args...)
	for _, task := range found {
		if page.More = page.Full(query.Limit); page.More {
			break
		}
		page.Tasks = append(page.Tasks, task)
	}
	return page, err
}

func (s *Store) PausedBefore(ctx context.Context, cutoff time.Time) ([]a2a.TaskID, error) {
	rows, err := s.query(ctx, `SELECT id FROM a2a_tasks WHERE scope = $1 AND state = ANY($2) AND updated < $3 LIMIT $4`, store.PausedStates, cutoff, sweepBatch)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[a2a.TaskID])
}
