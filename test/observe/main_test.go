// Package observe tests what operators see: logs, metrics, traces, the dashboard and the alerts.
package observe

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// private is in every message, and must be in no log, metric or trace.
const private = "card-4111-1111"

func TestMain(m *testing.M) { harness.Main(m) }

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(harness.Root(path...))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func writeFile(t *testing.T, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
