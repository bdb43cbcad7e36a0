package task

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// report tells operators how a turn ended: one log line, its metrics and its span.
func (t *turn) report(outcome *record, cause error) {
	elapsed, state := time.Since(t.arrived), stateName(outcome.state())
	telemetry.Turns.WithLabelValues(state).Inc()
	telemetry.QueueSeconds.Observe(t.queued.Seconds())
	telemetry.AgentSeconds.Observe(t.inAgent.Seconds())
	telemetry.SidecarSeconds.Observe((elapsed - t.queued - t.inAgent).Seconds())
	if !t.heard && cause == nil {
		telemetry.FirstEvent.Observe(elapsed.Seconds())
	}

	task := &outcome.Task
	level, fields := slog.LevelInfo, []slog.Attr{
		slog.String("task", string(task.ID)), slog.String("context", task.ContextID),
		slog.String("outcome", state), slog.Int64("duration_ms", elapsed.Milliseconds()),
	}
	if t.owner != "" {
		fields = append(fields, slog.String("principal", t.owner))
	}
	if trace := t.span.SpanContext(); trace.HasTraceID() {
		fields = append(fields, slog.String("trace_id", trace.TraceID().String()))
	}
	if cause != nil && outcome.state() != a2a.TaskStateCanceled {
		level, fields = slog.LevelWarn, append(fields, failureFields(task.ID, cause)...)
		t.span.SetStatus(codes.Error, errorKind(cause))
	}
	slog.LogAttrs(context.Background(), level, "turn ended", fields...)

	t.span.SetAttributes(
		attribute.String("a2a.task.id", string(task.ID)), attribute.String("a2a.context.id", task.ContextID),
		attribute.String("a2a.task.state", state), attribute.String("a2a.agent.id", t.Agent),
	)
	t.span.End()
}

func failureFields(id a2a.TaskID, cause error) []slog.Attr {
	fields := []slog.Attr{slog.String("error_kind", errorKind(cause)), slog.String("error", cause.Error())}
	if native, ok := errors.AsType[*adapter.Error](cause); ok {
		fields = append(fields, slog.Int("native_status", native.Status), slog.String("native_request_id", native.RequestID))
		if native.Body != "" {
			slog.Debug("the agent's error", "task", id, "body", native.Body)
		}
	}
	return fields
}

func errorKind(cause error) string {
	native, isNative := errors.AsType[*adapter.Error](cause)
	switch {
	case errors.Is(cause, errTimedOut):
		return "timeout"
	case errors.Is(cause, errShutdown):
		return "shutdown"
	case errors.Is(cause, errAnswerLimit):
		return "too_large"
	case isNative:
		return native.Kind
	default:
		return "internal"
	}
}
