package host

import (
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
)

// globals are what a library is tempted to change.
func globals() map[string]any {
	return map[string]any{
		"logger":          slog.Default(),
		"tracer provider": otel.GetTracerProvider(),
		"propagator":      otel.GetTextMapPropagator(),
		"memory limit":    debug.SetMemoryLimit(-1),
	}
}

// TestMain checks the globals around all of the tests, since the first server to run would be the one to change them.
func TestMain(m *testing.M) {
	var defaultLog strings.Builder
	slog.SetDefault(slog.New(slog.NewTextHandler(&defaultLog, &slog.HandlerOptions{Level: slog.LevelDebug})))
	before := globals()
	m.Run()

	var faults []string
	for name, value := range globals() {
		if value != before[name] {
			faults = append(faults, "the process's "+name+" changed")
		}
	}
	for _, family := range must(prometheus.DefaultGatherer.Gather()) {
		if strings.HasPrefix(family.GetName(), "a2a_") {
			faults = append(faults, "the default registry has "+family.GetName())
		}
	}
	if defaultLog.Len() > 0 {
		faults = append(faults, "the default logger got:\n"+defaultLog.String())
	}
	if len(faults) > 0 {
		fmt.Println(strings.Join(faults, "\n"))
		os.Exit(1)
	}
}
