//go:build servers

package postgres

import (
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/postgres"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/storetest"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/replicas"
)

// The publication has the server refuse any update or deletion that it could not replicate.
func TestTheContractHoldsThroughPgBouncerBesideAPublication(t *testing.T) {
	t.Parallel()
	server := harness.StartPostgres(t)
	execute(t, server, "CREATE PUBLICATION everything FOR ALL TABLES")
	pooler := startPgBouncer(t, server)
	storetest.Run(t, func(t *testing.T, options store.Options) store.Store {
		return must(postgres.Open(pooler.URL, t.Name(), options))
	})
}

func TestReplicasMigrateAndWorkThroughPgBouncer(t *testing.T) {
	t.Parallel()
	c, all := replicas.Start(t, 2, settings(startPgBouncer(t, startFirstFormat(t))))
	replicas.RetryEverywhere(t, c)
	replicas.FollowFromAnother(t, all[0], all[1])
	for _, replica := range all {
		same(t, "the errors that name a statement", strings.Count(replica.Output(), "SQLSTATE"), 0)
	}
}
