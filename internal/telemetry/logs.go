package telemetry

import (
	"log/slog"
	"os"

	"golang.org/x/term"
)

// NewLogger writes to standard error. The format "auto" is text on a terminal and JSON elsewhere.
func NewLogger(level slog.Level, format string) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewJSONHandler(os.Stderr, options)
	if format == "text" || format == "auto" && term.IsTerminal(int(os.Stderr.Fd())) {
		handler = slog.NewTextHandler(os.Stderr, options)
	}
	return slog.New(handler)
}
