// Package embed runs the tests in testdata as a module of their own, which can reach only the public API.
package embed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	_ "github.com/a2a-sidecar/a2a-sidecar/proxy" // So that go test reuses no result after a change to it.
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestAnotherModuleEmbedsTheServer(t *testing.T) {
	const project = "github.com/a2a-sidecar/a2a-sidecar"
	module := t.TempDir()
	if err := os.CopyFS(module, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	// With the project's own requirements and sums, nothing needs to be fetched.
	for _, name := range []string{"go.mod", "go.sum"} {
		copyFile(t, harness.Root(name), filepath.Join(module, name))
	}
	runGo(t, module, "mod", "edit", "-module=example.com/host", "-require="+project+"@v0.0.0", "-replace="+project+"="+harness.Root())
	runGo(t, module, "test", ".")
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	if err == nil {
		err = os.WriteFile(to, content, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func runGo(t *testing.T, module string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = module
	command.Env = append(command.Environ(), "GOPROXY=off", "GOWORK=off")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, output)
	}
}
