//go:build servers

// Package postgres tests the PostgreSQL store against a real server.
package postgres

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/postgres"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/storetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func settings(server *harness.Postgres) harness.Env {
	return harness.Env{"A2A_STORE": server.URL, "A2A_STORE_SCOPE": "orders"}
}

func capped(maxBytes int64) store.Options {
	return store.Options{MaxBytes: maxBytes, Telemetry: telemetry.Discard()}
}

// open returns a store that has reached its database, and closes it when the test ends.
func open(t *testing.T, url string, maxBytes int64) *postgres.Store {
	t.Helper()
	opened := must(postgres.Open(url, "orders", capped(maxBytes)))
	t.Cleanup(func() { check(opened.Close()) })
	harness.Eventually(t, "the store is ready", func() bool {
		_, err := opened.Receipt(t.Context(), "none")
		return errors.Is(err, store.ErrNotFound)
	})
	return opened
}

const countConnections = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'a2a-sidecar'"

// execute runs a statement, and scans its first row into the targets.
func execute(t *testing.T, server *harness.Postgres, sql string, targets ...any) {
	t.Helper()
	connection, err := pgx.Connect(t.Context(), server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close(t.Context())
	if len(targets) == 0 {
		_, err = connection.Exec(t.Context(), sql)
	} else {
		err = connection.QueryRow(t.Context(), sql).Scan(targets...)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func number(t *testing.T, server *harness.Postgres, sql string) (result int) {
	t.Helper()
	execute(t, server, sql, &result)
	return result
}

// The cases share one database and use the same ids, so they also show that scopes are apart.
func TestContract(t *testing.T) {
	t.Parallel()
	server := harness.StartPostgres(t)
	storetest.Run(t, func(t *testing.T, options store.Options) store.Store {
		opened, err := postgres.Open(server.URL, t.Name(), options)
		if err != nil {
			t.Fatal(err)
		}
		return opened
	})
}

func TestManyReplicasMigrateAtOnce(t *testing.T) {
	t.Parallel()
	server := harness.StartPostgres(t)
	var opening sync.WaitGroup
	for range 12 {
		opening.Go(func() {
			opened, err := postgres.Open(server.URL, "orders", capped(1<<20))
			if err == nil {
				task := &store.Task{ID: a2a.TaskID(node.NewID(node.New())), State: a2a.TaskStateCompleted, Updated: time.Now(), Version: 1, Body: []byte("{}")}
				err = errors.Join(opened.Commit(t.Context(), store.Change{Task: task}), opened.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	if formats, tasks := number(t, server, "SELECT count(*) FROM a2a_format"), number(t, server, "SELECT count(*) FROM a2a_tasks"); formats != 1 || tasks != 12 {
		t.Errorf("the database has %d format rows and %d tasks", formats, tasks)
	}
}

func TestScopesKeepAgentsApart(t *testing.T) {
	t.Parallel()
	server := harness.StartPostgres(t)
	agent, orders := harness.Pair(t, settings(server))
	billing := harness.Start(t, agent.URL, harness.With(settings(server), harness.Env{"A2A_STORE_SCOPE": "billing"}))
	message := harness.Message("hi")
	first, err := orders.TrySend(message, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, err = billing.TryGet(first.ID)
	harness.ExpectError(t, err, -32001)
	if second, err := billing.TrySend(message, nil); err != nil || second.ID == first.ID {
		t.Errorf("another agent's message passed for a retry: %v, %v", second, err)
	}
}

func TestABusyReplicaUsesFewConnections(t *testing.T) {
	t.Parallel()
	server := harness.StartPostgres(t)
	_, sidecar := harness.Pair(t, settings(server))
	var sending sync.WaitGroup
	for range 100 {
		sending.Go(func() {
			if task, err := sidecar.TrySend(harness.Message("hi"), nil); err != nil || harness.Text(task) != "echo: hi" {
				t.Errorf("got %v and the error %v", task, err)
			}
		})
	}
	sending.Wait()
	if used := number(t, server, countConnections); used < 1 || used > 5 {
		t.Errorf("the sidecar has %d connections", used)
	}
}

// Otherwise load alone would have the other replicas fail this one's running tasks.
func TestALeaseIsRenewedWhileCallsHoldEveryConnection(t *testing.T) {
	t.Parallel()
	server := harness.StartPostgres(t)
	opened, err := postgres.Open(server.URL, "orders", capped(1<<20))
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	blocker, err := pgx.Connect(t.Context(), server.URL)
	if err == nil {
		_, err = blocker.Exec(t.Context(), "BEGIN; LOCK a2a_tasks")
	}
	if err != nil {
		t.Fatal(err)
	}
	defer blocker.Close(t.Context())
	for range 8 {
		go func() { _, _ = opened.Task(t.Context(), "any", 0) }()
	}
	harness.Eventually(t, "the calls wait", func() bool { return number(t, server, "SELECT count(*) FROM pg_locks WHERE NOT granted") == 4 })
	execute(t, server, "DELETE FROM a2a_leases")
	harness.Eventually(t, "the lease is renewed", func() bool { return number(t, server, "SELECT count(*) FROM a2a_leases") == 1 })
}
