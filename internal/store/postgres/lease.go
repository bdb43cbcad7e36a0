package postgres

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"
)

const (
	leaseTerm     = 15 * time.Second
	renewInterval = 2 * time.Second
	// After the database was away, every lease has lapsed. A process therefore judges
	// others only once it has itself been back for long enough for them to renew.
	settleTime = 4 * renewInterval
)

func (s *Store) keepLease(ctx context.Context) {
	defer close(s.stopped)
	for {
		interval := renewInterval
		if s.reachableSince.Load() == nil {
			interval /= 8
		}
		select {
		case <-time.After(interval):
			_ = s.renew(ctx) // It logs each change.
		case <-ctx.Done():
			return
		}
	}
}

// renew migrates on first contact, and extends this process's lease by the database's clock.
func (s *Store) renew(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	migrated := s.migrated.Load()
	if !migrated {
		err = s.migrate(ctx)
	}
	if err == nil {
		_, err = s.pool.Exec(ctx, `INSERT INTO a2a_leases VALUES ($1, now() + $2) ON CONFLICT (runner) DO UPDATE SET expires = excluded.expires`, s.runner, leaseTerm)
	}

	switch wasReachable := s.reachableSince.Load() != nil; {
	case err == nil && !wasReachable:
		s.migrated.Store(true)
		s.reachableSince.Store(new(time.Now()))
		slog.Info("the database is ready")
	case err != nil && (wasReachable || !s.warned) && !errors.Is(err, context.Canceled):
		s.reachableSince.Store(nil)
		s.warned = true
		slog.Error("the database is away; new work is refused until it returns", "error", err)
	}
	return err
}

func (s *Store) Unattended(ctx context.Context) (map[a2a.TaskID]int64, error) {
	since := s.reachableSince.Load()
	settled := since != nil && time.Since(*since) > settleTime
	rows, err := s.query(ctx, `
		SELECT id, version FROM a2a_tasks t WHERE scope = $1 AND runner IS NOT NULL
		AND (runner = $2 OR $3 AND NOT EXISTS (SELECT FROM a2a_leases l WHERE l.runner = t.runner AND expires > now()))`, s.runner, settled)
	if err != nil {
		return nil, err
	}
	var (
		id       a2a.TaskID
		version  int64
		versions = map[a2a.TaskID]int64{}
	)
	_, err = pgx.ForEachRow(rows, []any{&id, &version}, func() error { versions[id] = version; return nil })
	return versions, err
}

// Close gives up the lease, so that others need not wait for what this process leaves.
func (s *Store) Close() error {
	s.stop()
	<-s.stopped
	if s.reachableSince.Load() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = s.pool.Exec(ctx, `DELETE FROM a2a_leases WHERE runner = $1 OR expires < now() - interval '1 day'`, s.runner) // Or it lapses.
	}
	s.pool.Close()
	return nil
}
