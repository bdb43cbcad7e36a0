//go:build servers

package postgres

import (
	"os"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/stored"
)

// The dump is of a killed sidecar's database, with its lease dated back. Never make it again.
func TestADatabaseOfTheSecondFormatOpensWhole(t *testing.T) {
	t.Parallel()
	server := harness.StartPostgres(t)
	execute(t, server, string(must(os.ReadFile("testdata/format-2.sql"))))
	stored.ExpectWhole(t, settings(server))
}
