//go:build servers

package postgres

import (
	"os"
	"os/exec"
	"regexp"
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

func TestTheSecondFormatIsWhatTheMigrationsMake(t *testing.T) {
	t.Parallel()
	kept, migrated := harness.StartPostgres(t), startFirstFormat(t)
	execute(t, kept, string(must(os.ReadFile("testdata/format-2.sql"))))
	open(t, migrated.URL, 1<<20)
	schema := func(server *harness.Postgres) string {
		dump := must(exec.CommandContext(t.Context(), harness.Tool(t, "pg_dump"), "--schema-only", server.URL).Output())
		return regexp.MustCompile(`(?m)^\\.*`).ReplaceAllString(string(dump), "") // Its commands for psql have a random key.
	}
	same(t, "the schema", schema(migrated), schema(kept))
}
