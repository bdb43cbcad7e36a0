// Package proxy serves an adapter as a complete A2A agent.
//
// [Run] is all of the a2a-sidecar command but the choice of adapter, for a program that
// does nothing else. [Server] is the same for a program that embeds it.
package proxy

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
	"github.com/a2a-sidecar/a2a-sidecar/internal/version"
)

// Config holds the settings of docs/configuration.md. Get one from [LoadConfig] or [DefaultConfig].
type Config = config.Config

// Pair is one name=value of a setting such as Auth.APIKeys.
type Pair = config.Pair

// LoadConfig reads the settings from flags, such as os.Args[1:], and from the environment.
func LoadConfig(args []string) (*Config, error) {
	return config.Load(pflag.NewFlagSet("a2a-sidecar", pflag.ContinueOnError), args, os.Getenv)
}

// DefaultConfig returns the default settings, whatever the environment says.
func DefaultConfig() *Config {
	defaults, _ := config.Parse(nil) // The defaults are valid.
	return defaults
}

// Run serves the agent until the context ends, and then shuts down gracefully.
// It sets the process's default logger and tracer, as the settings say.
func Run(ctx context.Context, c *Config, agent adapter.Adapter) error {
	slog.SetDefault(telemetry.NewLogger(c.LogLevel.Level, c.LogFormat))
	if names := config.Unknown(os.Environ()); len(names) > 0 {
		slog.Warn("these variables are not settings; see a2a-sidecar --help", "variables", names)
	}
	flushTraces, err := telemetry.SetUpTraces(ctx, version.String())
	if err != nil {
		return err
	}
	defer flushTraces()
	server := &Server{Config: c, Adapter: agent, Logger: slog.Default(), TracerProvider: otel.GetTracerProvider()}
	return server.Serve(ctx)
}
