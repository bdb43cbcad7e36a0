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
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func settings(server *harness.Postgres) harness.Env {
	return harness.Env{"A2A_STORE": server.URL, "A2A_STORE_SCOPE": "orders"}
}

// number runs a statement that gives one number.
func number(t *testing.T, server *harness.Postgres, sql string) (result int) {
	t.Helper()
	connection, err := pgx.Connect(t.Context(), server.URL)
	if err == nil {
		err = errors.Join(connection.QueryRow(t.Context(), sql).Scan(&result), connection.Close(t.Context()))
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// The cases share one database and use the same ids, so they also show that scopes are apart.
func TestContract(t *testing.T) {
	t.Parallel()
	server := harness.StartPostgres(t)
	storetest.Run(t, func(t *testing.T, maxBytes int64) store.Store {
		opened, err := postgres.Open(server.URL, t.Name(), maxBytes)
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
			opened, err := postgres.Open(server.URL, "orders", 1<<20)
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

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	server := harness.StartPostgres(t)
	_, sidecar := harness.Pair(t, settings(server))
	sidecar.Send("hi")
	sidecar.Stop()
	number(t, server, "UPDATE a2a_format SET version = 99 RETURNING version")

	harness.ExpectWords(t, harness.Refused(t, settings(server)), "A2A_STORE", "format 99", "newer release")
	if format, tasks := number(t, server, "SELECT version FROM a2a_format"), number(t, server, "SELECT count(*) FROM a2a_tasks"); format != 99 || tasks != 1 {
		t.Errorf("the database now has format %d and %d tasks", format, tasks)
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
	if used := number(t, server, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'a2a-sidecar'"); used < 1 || used > 4 {
		t.Errorf("the sidecar has %d connections", used)
	}
}
