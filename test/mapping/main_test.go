// Package mapping_test drives mapping files, and the check command, through the built binary.
package mapping_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func save(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mapping.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	t.Helper()
	url, _ := harness.Serve(t, "127.0.0.1:0", handler)
	return url
}

// streaming is an agent that answers every call with the same events.
func streaming(t testing.TB, events ...string) string {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
	})
}

// command runs a2a-sidecar to its end, which must have the exit code.
func command(t *testing.T, code int, args ...string) string {
	t.Helper()
	process := harness.Run(t, exec.CommandContext(t.Context(), harness.Binary(t, "cmd/a2a-sidecar"), args...), nil)
	if got := process.Wait(); got != code {
		t.Fatalf("the exit code is %d, want %d", got, code)
	}
	return process.Output()
}

// startTravel runs the tutorial's agent.
func startTravel(t *testing.T) (agent *harness.Process, url, mapping string) {
	t.Helper()
	address := harness.FreeAddress(t)
	agent = harness.Run(t, exec.Command(harness.Binary(t, "examples/mappings/travel"), "-listen", address), nil)
	harness.Eventually(t, "the agent listens", func() bool {
		response, err := harness.HTTP.Head("http://" + address)
		return err == nil && response.Body.Close() == nil
	})
	return agent, "http://" + address, harness.Root("examples/mappings/travel/mapping.yaml")
}
