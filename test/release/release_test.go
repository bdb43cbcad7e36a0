//go:build servers

// Package release tests each way in which the project reaches its users.
package release

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

const version = "1.2.3-test"

func TestMain(m *testing.M) { harness.Main(m) }

// run returns what a command prints in a folder.
func run(t *testing.T, dir string, words ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), words[0], words[1:]...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", words, err, output)
	}
	return string(output)
}

// settings put a sidecar on free ports, in front of a new agent.
func settings(t *testing.T) harness.Env {
	t.Helper()
	return harness.Env{"A2A_AGENT_URL": harness.StartAgent(t, &scripted.Agent{}).URL, "A2A_LISTEN": harness.FreeAddress(t), "A2A_ADMIN_LISTEN": harness.FreeAddress(t)}
}

// expectMainJob runs both commands of a folder, away from the checkout and with an empty home.
func expectMainJob(t *testing.T, bin string) {
	t.Helper()
	home, env := t.TempDir(), settings(t)
	sidecar := exec.Command(filepath.Join(bin, "a2a-sidecar"))
	sidecar.Dir, sidecar.Env = home, []string{"HOME=" + home}
	process := harness.Run(t, sidecar, env)
	harness.Eventually(t, "the sidecar is ready", func() bool { return strings.Contains(process.Output(), "the agent is ready") })
	client := harness.Client{T: t, URL: "http://" + env["A2A_LISTEN"]}
	harness.Expect(t, client.Send("hello"), a2a.TaskStateCompleted, "echo: hello")

	injected := run(t, home, filepath.Join(bin, "a2a-injector"), "inject", "-f", harness.Root("examples/kubernetes/orders.yaml"), "--image", "sidecar:1")
	harness.ExpectWords(t, injected, "image: sidecar:1")
}

func TestArchive(t *testing.T) {
	helm, out := harness.Tool(t, "helm"), t.TempDir()
	run(t, out, "env", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, harness.Root("scripts/release.sh"), "v"+version, out)

	name := fmt.Sprintf("a2a-sidecar_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	sums := run(t, out, "cat", "SHA256SUMS")
	for _, file := range []string{name + ".tar.gz", "a2a-injector-" + version + ".tgz", "a2a-sidecar-" + version + ".tgz"} {
		content, err := os.ReadFile(filepath.Join(out, file))
		if err != nil {
			t.Fatal(err)
		}
		harness.ExpectWords(t, sums, fmt.Sprintf("%x  %s\n", sha256.Sum256(content), file))
	}
	rendered := run(t, out, helm, "template", "a2a-injector-"+version+".tgz", "--set", "image.repository=sidecar,authMode=none")
	harness.ExpectWords(t, rendered, "--image=sidecar:"+version)

	run(t, out, "tar", "-xzf", name+".tar.gz")
	for _, command := range []string{"a2a-sidecar", "a2a-injector"} {
		harness.ExpectWords(t, run(t, out, filepath.Join(out, name, command), "version"), command+" "+version+"\n")
	}
	harness.ExpectWords(t, run(t, out, "go", "version", "-m", filepath.Join(name, "a2a-sidecar")), "-tags=grpcnotrace", "CGO_ENABLED=0")
	expectMainJob(t, filepath.Join(out, name))
}

func TestInstallFromAFreshClone(t *testing.T) {
	if _, err := os.Stat(harness.Root(".git")); err != nil {
		t.Skip("this is not a git checkout")
	}
	clone, bin := filepath.Join(t.TempDir(), "clone"), t.TempDir()
	run(t, bin, "git", "clone", "--quiet", harness.Root(), clone)
	// With the release's settings, the two tests compile the project once between them.
	run(t, clone, "env", "GOBIN="+bin, "CGO_ENABLED=0", "go", "install", "-trimpath", "-tags", "grpcnotrace", "./cmd/...")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	expectMainJob(t, bin)
}
