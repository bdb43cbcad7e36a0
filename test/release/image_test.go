//go:build servers

package release

import (
	"debug/elf"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

var buildImage = flag.Bool("image", false, "build the Dockerfile with buildah, which needs root")

// standIn takes the place of the golang image: a shell, the CA roots, and this machine's Go.
const standIn = `FROM scratch
COPY root/ /
ENV PATH=/host/GOROOT/bin:/bin GOMODCACHE=/host/GOMODCACHE GOCACHE=/host/GOCACHE GOPROXY=off HOME=/root
WORKDIR /tmp
`

func buildStandIn(t *testing.T, buildah []string) (volumes []string) {
	t.Helper()
	dir := t.TempDir()
	files := append(regexp.MustCompile(`/\S+`).FindAllString(run(t, dir, "ldd", "/bin/sh"), -1), "/bin/sh", "/etc/ssl/certs/ca-certificates.crt")
	for _, file := range files {
		run(t, dir, "install", "-D", file, filepath.Join("root", file))
	}
	if err := os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(standIn), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, dir, append(buildah, "build", "--isolation=chroot", "--pull=never", "-t", "builder", ".")...)
	for _, name := range []string{"GOROOT", "GOMODCACHE", "GOCACHE"} {
		volumes = append(volumes, "--volume", strings.TrimSpace(run(t, harness.Root(), "go", "env", name))+":/host/"+name)
	}
	return volumes
}

func TestImage(t *testing.T) {
	if !*buildImage {
		t.Skip("make test-image runs this")
	}
	storage := t.TempDir()
	buildah := slices.Clip([]string{harness.Tool(t, "buildah"), "--storage-driver=vfs", "--root", storage + "/root", "--runroot", storage + "/run"})
	run(t, harness.Root(), slices.Concat(buildah, []string{"build", "--isolation=chroot", "--pull=never", "--format=docker", "-t", "sidecar",
		"--build-arg", "BUILDER=localhost/builder", "--build-arg", "VERSION=" + version}, buildStandIn(t, buildah), []string{"."})...)
	run(t, storage, append(buildah, "from", "--pull=never", "--name", "sidecar", "localhost/sidecar")...)

	var inspected struct {
		Docker struct {
			Config struct {
				User        string
				Entrypoint  []string
				Volumes     map[string]struct{}
				Healthcheck struct{ Test []string }
			}
		}
	}
	if err := json.Unmarshal([]byte(run(t, storage, append(buildah, "inspect", "--type=image", "localhost/sidecar")...)), &inspected); err != nil {
		t.Fatal(err)
	}
	config, root := inspected.Docker.Config, strings.TrimSpace(run(t, storage, append(buildah, "mount", "sidecar")...))
	if _, onVolume := config.Volumes["/var/lib/a2a-sidecar"]; !onVolume || config.User != "65532:65532" {
		t.Errorf("the image's configuration is %+v", config)
	}
	harness.ExpectWords(t, run(t, root, "head", "-n", "20", "etc/ssl/certs/ca-certificates.crt"), "BEGIN CERTIFICATE")
	binary, err := elf.Open(filepath.Join(root, config.Entrypoint[0]))
	if err != nil || binary.Section(".interp") != nil {
		t.Fatalf("the binary is not static (%v)", err)
	}
	defer binary.Close()

	inside := func(env harness.Env, words ...string) *harness.Process {
		args := append(slices.Clone(buildah[1:]), "run", "--isolation=chroot")
		for name, value := range env {
			args = append(args, "--env", fmt.Sprint(name, "=", value))
		}
		return harness.Run(t, exec.Command(buildah[0], slices.Concat(args, []string{"sidecar", "--"}, words)...), nil)
	}
	expectExit := func(process *harness.Process, succeeds bool, words ...string) {
		t.Helper()
		if code := process.Wait(); (code == 0) != succeeds {
			t.Errorf("the exit code is %d", code)
		}
		harness.ExpectWords(t, process.Output(), words...)
	}
	expectExit(inside(nil, "a2a-injector", "version"), true, version)
	env := settings(t)
	expectExit(inside(harness.Env{"A2A_AGENT_URL": env["A2A_AGENT_URL"]}, config.Entrypoint...), false, "A2A_AUTH_MODE must be set", "A2A_AUTH_API_KEYS")

	health := config.Healthcheck.Test[1:]
	expectExit(inside(env, health...), false, "no sidecar answers")
	sidecar := inside(env, config.Entrypoint...)
	harness.Eventually(t, "the sidecar is ready", func() bool { return strings.Contains(sidecar.Output(), "the agent is ready") })
	harness.Expect(t, harness.Client{T: t, URL: "http://" + env["A2A_LISTEN"]}.Send("hello"), a2a.TaskStateCompleted, "echo: hello")
	harness.ExpectWords(t, sidecar.Output(), `"store":"/var/lib/a2a-sidecar/`)
	expectExit(inside(env, health...), true, "ok")
	if written := run(t, root, "find", ".", "-type", "f", "-user", "65532", "-not", "-path", "./var/lib/a2a-sidecar/*"); written != "" {
		t.Errorf("a read-only root would have refused:\n%s", written)
	}
}
