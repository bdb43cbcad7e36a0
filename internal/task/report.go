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

const maxLoggedBody = 4 << 10

// report tells operators how a turn ended: one log line, its metrics and its span.
func (t *turn) report(outcome *record, cause error) {
	elapsed, state := time.Since(t.arrived), outcome.state()
	if outcome.running() {
		state = a2a.TaskStateFailed // The outcome could not be stored, and recovery will say so.
	}
	t.observeTimes(elapsed, cause == nil)
	telemetry.Turns.WithLabelValues(stateName(state)).Inc()

	level, fields := slog.LevelInfo, append(taskFields(outcome, state),
		slog.Int64("duration_ms", elapsed.Milliseconds()),
		slog.Int64("agent_ms", t.inAgent.Milliseconds()), slog.Int64("queue_ms", t.queued.Milliseconds()))
	if trace := t.span.SpanContext(); trace.HasTraceID() {
		fields = append(fields, slog.String("trace_id", trace.TraceID().String()))
	}
	if cause != nil && state != a2a.TaskStateCanceled {
		kind := errorKind(cause)
		level, fields = slog.LevelWarn, append(fields, failureFields(outcome.Task.ID, kind, cause)...)
		telemetry.Failures.WithLabelValues(kind).Inc()
		t.span.SetStatus(codes.Error, kind)
		t.span.SetAttributes(attribute.String("error.type", kind))
	}
	slog.LogAttrs(context.Background(), level, "turn ended", fields...)

	t.span.SetAttributes(
		attribute.String("a2a.task.id", string(outcome.Task.ID)), attribute.String("a2a.context.id", outcome.Task.ContextID),
		attribute.String("a2a.task.state", stateName(state)), attribute.String("a2a.agent.id", t.Agent),
		attribute.Int64("a2a.turn.queue_ms", t.queued.Milliseconds()),
	)
	t.span.End()
}

func (t *turn) observeTimes(elapsed time.Duration, answered bool) {
	telemetry.QueueSeconds.Observe(t.queued.Seconds())
	telemetry.SidecarSeconds.Observe((elapsed - t.queued - t.inAgent).Seconds())
	if t.launched { // A turn that was canceled in the queue says nothing of the agent's speed.
		telemetry.AgentSeconds.Observe(t.inAgent.Seconds())
	}
	if answered && !t.heard {
		telemetry.FirstEvent.Observe(elapsed.Seconds())
	}
}

// reportInterrupted is report for a turn whose times and trace died with its process.
func reportInterrupted(failed *record) {
	telemetry.Turns.WithLabelValues(stateName(failed.state())).Inc()
	reportFailure("turn ended", failed, "restart")
}

func reportUnanswered(failed *record) { reportFailure("a paused task expired", failed, "unanswered") }

func reportFailure(message string, failed *record, kind string) {
	telemetry.Failures.WithLabelValues(kind).Inc()
	slog.LogAttrs(context.Background(), slog.LevelWarn, message, append(taskFields(failed, failed.state()), slog.String("error_kind", kind))...)
}

// countFinished sees every commit, because a paused task can finish without a turn.
func countFinished(before, after *record) {
	if before != nil && !before.state().Terminal() && after.state().Terminal() {
		telemetry.Tasks.WithLabelValues(stateName(after.state())).Inc()
	}
}

func taskFields(r *record, state a2a.TaskState) []slog.Attr {
	fields := []slog.Attr{slog.String("task", string(r.Task.ID)), slog.String("context", r.Task.ContextID), slog.String("outcome", stateName(state))}
	if r.owner != "" {
		fields = append(fields, slog.String("principal", r.owner))
	}
	return fields
}

func failureFields(id a2a.TaskID, kind string, cause error) []slog.Attr {
	fields := []slog.Attr{slog.String("error_kind", kind), slog.String("error", cause.Error())}
	native, ok := errors.AsType[*adapter.Error](cause)
	if !ok {
		return fields
	}
	if native.Status != 0 {
		fields = append(fields, slog.Int("native_status", native.Status))
	}
	if native.RequestID != "" {
		fields = append(fields, slog.String("native_request_id", native.RequestID))
	}
	if native.Body != "" {
		slog.Debug("the agent's error", "task", id, "body", native.Body[:min(len(native.Body), maxLoggedBody)])
	}
	return fields
}

func errorKind(cause error) string {
	native, isNative := errors.AsType[*adapter.Error](cause)
	switch {
	case errors.Is(cause, errStoreAway):
		return "store"
	case errors.Is(cause, errTimedOut):
		return "timeout"
	case errors.Is(cause, errShutdown):
		return "shutdown"
	case errors.Is(cause, errAnswerLimit):
		return adapter.TooLarge
	case isNative:
		return native.Kind
	default:
		return "internal"
	}
}
