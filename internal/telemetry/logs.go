package telemetry

import (
	"log/slog"
	"os"

	"golang.org/x/term"
)

// SetUpLogs sends the default logger to standard error. The format "auto" is text on
// a terminal and JSON elsewhere.
func SetUpLogs(level slog.Level, format string) {
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewJSONHandler(os.Stderr, options)
	if format == "text" || format == "auto" && term.IsTerminal(int(os.Stderr.Fd())) {
		handler = slog.NewTextHandler(os.Stderr, options)
	}
	slog.SetDefault(slog.New(handler))
}
