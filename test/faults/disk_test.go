//go:build servers && linux

package faults

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sys/unix"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

const inNamespace = "FAULTS_IN_MOUNT_NAMESPACE"

// onSmallDisk runs the test again in a private mount namespace, with a disk of 16 MiB.
func onSmallDisk(t *testing.T, test func(disk string)) {
	if os.Getenv(inNamespace) == "" {
		child := exec.CommandContext(t.Context(), harness.Tool(t, "unshare"), "--map-root-user", "--mount", os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inNamespace+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
		return
	}
	disk := t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=16m"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(disk, unix.MNT_DETACH) }) // Or it ends with the namespace.
	test(disk)
}

// crowdOut takes what is left of a disk, as another program might.
func crowdOut(t *testing.T, disk string) (path string) {
	path = filepath.Join(disk, "ballast")
	if err := os.WriteFile(path, make([]byte, 17<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk gave the error %v", err)
	}
	return path
}

// sendsUntilRefused returns how many large tasks completed before a retryable refusal.
func sendsUntilRefused(t *testing.T, s *harness.Sidecar) (completed int) {
	t.Helper()
	for text := strings.Repeat("x", 30_000); ; completed++ {
		task, err := s.TrySend(harness.Message(text), nil)
		if refusal, ok := errors.AsType[*harness.Error](err); ok && refusal.Status == http.StatusServiceUnavailable {
			return completed
		} else if err != nil || task.Status.State != a2a.TaskStateCompleted {
			t.Fatalf("send %d did not complete, and gave the error %v", completed, err)
		}
	}
}

func awaitService(t *testing.T, s *harness.Sidecar) {
	t.Helper()
	harness.Eventually(t, "a task completes", func() bool {
		task, err := s.TrySend(harness.Message("hi"), nil)
		return err == nil && task.Status.State == a2a.TaskStateCompleted
	})
}

func TestAFullDiskRecoversAsTasksExpire(t *testing.T) {
	onSmallDisk(t, func(disk string) {
		env := harness.Env{"A2A_STORE": filepath.Join(disk, "tasks.db")}
		agent, s := harness.Pair(t, env)
		completed := sendsUntilRefused(t, s)
		if turns := len(agent.Calls()); completed < 50 || turns != completed {
			t.Errorf("%d tasks completed, in %d turns", completed, turns)
		}
		s.Kill()
		crowdOut(t, disk)

		s = harness.Start(t, agent.URL, harness.With(env, harness.Env{"A2A_RETENTION_SECONDS": "1", "A2A_DEDUPE_SECONDS": "1"}))
		awaitService(t, s)
	})
}

func TestASidecarStartsOnAFullDiskAndServesOnceThereIsRoom(t *testing.T) {
	onSmallDisk(t, func(disk string) {
		ballast := crowdOut(t, disk)
		agent := harness.StartAgent(t, &scripted.Agent{})
		s := harness.Launch(t, harness.Env{"A2A_AGENT_URL": agent.URL, "A2A_STORE": filepath.Join(disk, "tasks.db")})
		if completed := sendsUntilRefused(t, s); completed > 0 || len(agent.Calls()) > 0 {
			t.Errorf("%d tasks completed, in %d turns", completed, len(agent.Calls()))
		}
		harness.ExpectWords(t, s.Output(), "no space left on device")
		if err := os.Remove(ballast); err != nil {
			t.Fatal(err)
		}
		awaitService(t, s)
	})
}
