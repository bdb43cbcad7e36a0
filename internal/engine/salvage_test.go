package engine_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
)

// onFile starts an engine on a store's file, and returns a client and what stops both.
func onFile(t *testing.T, path string, agent adapter.Adapter) (enginetest.Client, func()) {
	options := enginetest.Options(agent)
	file, err := local.Open(path, store.Options{MaxBytes: 1 << 30, Telemetry: options.Telemetry})
	expectError(t, err, nil)
	options.Store = file
	e := engine.New(options)
	return enginetest.Client{T: t, Service: e, Budget: options.Budget}, func() {
		enginetest.Stop(e)
		expectError(t, file.Close(), nil)
	}
}

func TestATurnWhoseDispatchIsLostToDamageMayHaveRun(t *testing.T) {
	began, finish := make(chan struct{}), make(chan struct{})
	path := filepath.Join(t.TempDir(), "tasks.db")
	client, stop := onFile(t, path, enginetest.Agent(func(ctx context.Context, _ *adapter.Turn, _ func(adapter.Event)) (adapter.Answer, error) {
		began <- struct{}{}
		select {
		case <-finish:
		case <-ctx.Done():
		}
		return adapter.Answer{}, nil
	}))
	client.Start(messageIn("chat", "first"))
	<-began
	id := client.Start(messageIn("chat", "pay")).ID
	finish <- struct{}{}
	<-began
	atCrash, err := os.ReadFile(path)
	expectError(t, err, nil)
	stop()

	pageSize, salvaged := os.Getpagesize(), 0
	for start := 0; start < len(bytes.TrimRight(atCrash, "\x00")); start += pageSize {
		damaged, path := bytes.Clone(atCrash), filepath.Join(t.TempDir(), "tasks.db")
		clear(damaged[start : start+pageSize])
		expectError(t, os.WriteFile(path, damaged, 0o600), nil)
		client, stop := onFile(t, path, enginetest.Echo)
		if got, err := client.TryGet(id); err == nil {
			salvaged++
			if says := viewOf(t, got).verdict; says != mayHaveRun {
				t.Errorf("with page %d zeroed, the task says %q", start/pageSize, says)
			}
		}
		stop()
	}
	if salvaged == 0 {
		t.Error("the task was never salvaged")
	}
}
