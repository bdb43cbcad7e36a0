package storetest

import (
	"bytes"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// Reports keeps what a store logs and counts.
type Reports struct {
	telemetry.Telemetry

	mu  sync.Mutex
	log bytes.Buffer
}

// NewReports returns reports that are empty.
func NewReports() *Reports {
	r := &Reports{Telemetry: telemetry.Discard()}
	r.Log = slog.New(slog.NewTextHandler(r, nil))
	return r
}

// Options have a store report here.
func (r *Reports) Options(maxBytes int64) store.Options {
	return store.Options{MaxBytes: maxBytes, Telemetry: r.Telemetry}
}

func (r *Reports) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

// Logged returns the log so far, as text.
func (r *Reports) Logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// Value reads a counter.
func Value(counter prometheus.Counter) int {
	registry := prometheus.NewRegistry()
	registry.MustRegister(counter)
	families, _ := registry.Gather() // One counter cannot be inconsistent.
	return int(families[0].GetMetric()[0].GetCounter().GetValue())
}
