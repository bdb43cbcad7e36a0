//go:build servers

package postgres

import (
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/replicas"
)

// recoveryLimit is under the term of a lease.
const recoveryLimit = 14 * time.Second

func TestAFailoverLosesNothing(t *testing.T) {
	t.Parallel()
	stop := func(_ *testing.T, server *harness.Postgres) { server.Stop() }
	forbidWrites := func(t *testing.T, server *harness.Postgres) {
		reconfigure(t, server, "default_transaction_read_only = on")
		harness.Eventually(t, "the old primary is read-only", func() bool {
			return number(t, server, "SELECT current_setting('transaction_read_only')::bool::int") == 1
		})
	}
	for name, c := range map[string]struct {
		retire    func(*testing.T, *harness.Postgres)
		listsBoth bool
	}{
		"the primary stops, and its name moves":           {stop, false},
		"the primary turns read-only, and its name moves": {forbidWrites, false},
		"the primary hangs, and its name moves":           {freeze, false},
		"the primary hangs, and the URL has both":         {freeze, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary := harness.StartPostgres(t)
			standby, name := startStandby(t, primary), startAlias(t, primary)
			database := at(name.address)
			if c.listsBoth {
				database = at(addressOf(primary), addressOf(standby))
			}
			agent, sidecar := harness.Pair(t, settings(database))
			paused, running := sidecar.Send("ask"), sidecar.Stream("hold on").UntilMilestone("workflow.started")
			harness.Eventually(t, "every connection is open and has been used", func() bool {
				fillPool(sidecar)
				return number(t, primary, countConnections+" AND state = 'idle' AND query LIKE '%a2a_%'") == 5
			})

			c.retire(t, primary)
			execute(t, standby, "SELECT pg_promote()")
			name.target.Store(standby)
			agent.Release("on")
			expectRecovery(t, sidecar)

			same(t, "the running turn's answer", running.Rest().Text, "echo: hold on")
			harness.Expect(t, sidecar.Send("42", harness.To(paused)), a2a.TaskStateCompleted, "echo: 42")
			same(t, "the new primary's unfinished tasks", number(t, standby, "SELECT count(*) FROM a2a_tasks WHERE id IN ('"+
				string(paused.ID)+"', '"+string(running.Task.ID)+"') AND state <> 'TASK_STATE_COMPLETED'"), 0)
		})
	}
}

func TestAStandbyIsNotTakenForThePrimary(t *testing.T) {
	t.Parallel()
	primary := harness.StartPostgres(t)
	standby, name := startStandby(t, primary), startAlias(t, primary)
	_, sidecar := harness.Pair(t, settings(at(name.address)))
	task := sidecar.Send("hi")

	name.target.Store(standby)
	execute(t, primary, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'a2a-sidecar'")
	sidecar.AwaitLog("the database cannot be used")
	_, err := sidecar.TryGet(task.ID)
	replicas.ExpectRetryable(t, err)

	name.target.Store(primary)
	expectRecovery(t, sidecar)
}

// fillPool makes enough calls at once to use every connection.
func fillPool(sidecar *harness.Sidecar) {
	var calling sync.WaitGroup
	for range 16 {
		calling.Go(func() { _ = sidecar.Call("ListTasks", &a2a.ListTasksRequest{ContextID: "any"}, nil) })
	}
	calling.Wait()
}

func expectRecovery(t *testing.T, sidecar *harness.Sidecar) {
	t.Helper()
	began := time.Now()
	harness.Eventually(t, "new work is taken", func() bool {
		fillPool(sidecar)
		_, err := sidecar.TrySend(harness.Message("hi"), nil)
		return err == nil
	})
	took := time.Since(began)
	t.Logf("recovered in %v", took)
	if took > recoveryLimit {
		t.Errorf("that is more than %v", recoveryLimit)
	}
}
