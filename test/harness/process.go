package harness

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Env is environment variables.
type Env map[string]string

// Process is a program that a test has started.
type Process struct {
	command *exec.Cmd
	exited  chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// Run starts a command, whose environment gains env. When the test ends, it stops the
// process, fails on a data race or a panic, and shows the output of a failed test.
func Run(t testing.TB, command *exec.Cmd, env Env) *Process {
	t.Helper()
	p := &Process{command: command, exited: make(chan struct{})}
	command.Env = append(command.Environ(), "GORACE=atexit_sleep_ms=0")
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Stdout, command.Stderr, command.WaitDelay = p, p, time.Second
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Signal(syscall.SIGCONT)
		p.Stop()
		output := p.Output()
		for _, fault := range []string{"DATA RACE", "panic: ", "panic serving", "fatal error: "} {
			if at := strings.Index(output, fault); at >= 0 {
				t.Errorf("%s printed:\n%.6000s", command.Path, output[at:])
			}
		}
		if t.Failed() {
			t.Logf("the last output of %s:\n%s", command.Path, output[max(len(output)-3000, 0):])
		}
	})
	return p
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output returns all that the process has printed.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// PID returns the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal does nothing if the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit code. It kills a process that outlasts [Patience].
func (p *Process) Wait() int {
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.Kill()
	}
	return p.command.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}
