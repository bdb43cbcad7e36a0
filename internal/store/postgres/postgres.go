// Package postgres is the store that all replicas of an agent share.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const (
	defaultConnections = 4
	connectLimit       = 3 * time.Second
)

var errNotReady = errors.New("the database has not been reached or migrated yet")

// Store implements [store.Store] for one scope of a database.
type Store struct {
	pool *pgxpool.Pool
	// leasePool has one connection, so that no queue of calls makes a living process look dead.
	leasePool *pgxpool.Pool
	scope     string
	runner    string
	options   store.Options
	evictions store.EvictionLog
	estimate  estimate

	// unready is why no call can be made yet. It is nil from the first lease on.
	unready  atomic.Pointer[error]
	stop     context.CancelFunc
	renewing sync.WaitGroup
}

// Open fails only for a bad URL. It goes on trying a database that is away or has a newer
// format, since the sidecar must not keep its agent's pod from starting.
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
	s := &Store{
		pool: pool, leasePool: leasePool, scope: scope, runner: uuid.NewString(),
		options: options, evictions: store.EvictionLog{Telemetry: options.Telemetry}, stop: stop,
	}
	s.unready.Store(&errNotReady)
	tried := make(chan struct{})
	s.renewing.Go(func() { s.keepLease(ctx, sync.OnceFunc(func() { close(tried) })) })
	select {
	case <-tried:
	case <-time.After(connectLimit): // A long migration goes on in the background.
	}
	return s, nil
}

func (s *Store) ready() error {
	if reason := s.unready.Load(); reason != nil {
		return *reason
	}
	return nil
}

// query and queryRow pass the scope as $1.
func (s *Store) query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := s.ready(); err != nil {
		return nil, err
	}
	return s.pool.Query(ctx, sql, append([]any{s.scope}, args...)...)
}

func (s *Store) queryRow(ctx context.Context, into []any, sql string, args ...any) error {
	if err := s.ready(); err != nil {
		return err
	}
	err := s.pool.QueryRow(ctx, sql, append([]any{s.scope}, args...)...).Scan(into...)
	if errors.Is(err, pgx.ErrNoRows) {
		return store.ErrNotFound
	}
	return err
}
