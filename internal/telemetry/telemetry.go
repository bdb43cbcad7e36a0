// Package telemetry is how one server reports: its log, its metrics and its traces.
package telemetry

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Telemetry is given to each part of a server, so that two servers in a process share nothing.
type Telemetry struct {
	Log     *slog.Logger
	Metrics *Metrics
	// Tracer, with traces off, makes spans that only carry the caller's trace along.
	Tracer trace.Tracer
}

// Discard returns telemetry that goes nowhere, for tests.
func Discard() Telemetry {
	metrics, _ := NewMetrics(prometheus.NewRegistry()) // An empty registry has no name to clash with.
	return Telemetry{Log: slog.New(slog.DiscardHandler), Metrics: metrics, Tracer: noop.Tracer{}}
}
