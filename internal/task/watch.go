package task

import (
	"context"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	// maxBacklogBytes is how far a subscriber may fall behind before it is dropped.
	maxBacklogBytes = 16 << 20
	eventOverhead   = 512

	responseID   = "response"
	responseName = "Framework response"
)

// update is an event on its way to watchers.
type update struct {
	event a2a.Event
	// outcome is set on the event that pauses or finishes the task.
	outcome *record
}

// watcher is one caller's backlog of updates. Adding to it never waits.
type watcher struct {
	task *live
	// streams is false for a blocking caller, who needs only the outcome.
	streams bool
	wake    chan struct{}

	mu      sync.Mutex
	backlog []update
	bytes   int
	dropped error
}

// watch must be called with the task locked, and be followed by unwatch.
func (e *Engine) watch(t *live, streams bool) (*watcher, error) {
	if streams && len(t.watchers) >= e.MaxSubscribers {
		return nil, overloaded("subscribers", "the task has %d subscribers already (A2A_MAX_SUBSCRIBERS)", e.MaxSubscribers)
	}
	w := &watcher{task: e.acquire(t.id), streams: streams, wake: make(chan struct{}, 1)}
	if t.watchers == nil {
		t.watchers = map[*watcher]struct{}{}
	}
	t.watchers[w] = struct{}{}
	return w, nil
}

func (e *Engine) unwatch(w *watcher) {
	w.task.mu.Lock()
	delete(w.task.watchers, w)
	w.task.mu.Unlock()
	e.release(w.task)
}

// follow passes the watcher's updates to receive until that returns false.
func (e *Engine) follow(ctx context.Context, w *watcher, receive func(update) bool) error {
	for closed := false; ; {
		w.mu.Lock()
		backlog, dropped := w.backlog, w.dropped
		w.backlog, w.bytes = nil, 0
		w.mu.Unlock()
		for _, next := range backlog {
			if !receive(next) {
				return nil
			}
		}
		if dropped != nil {
			return dropped
		}
		if closed {
			return call.Errorf(call.ErrUnavailable, "this replica is shutting down; subscribe again")
		}
		select {
		case <-w.wake:
		case <-e.alive.Done():
			closed = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *watcher) add(next update, size int) (kept bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bytes > maxBacklogBytes {
		return false
	}
	w.backlog, w.bytes = append(w.backlog, next), w.bytes+size+eventOverhead
	w.signal()
	return true
}

func (w *watcher) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (t *live) drop(w *watcher, reason string) {
	delete(t.watchers, w)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog, w.dropped = nil, call.Errorf(call.ErrUnavailable, "%s; subscribe again", reason)
	w.signal()
}

func (t *live) publish(next update, size int) {
	for w := range t.watchers {
		if (w.streams || next.outcome != nil) && !w.add(next, size) {
			telemetry.DroppedSubscribers.Inc()
			t.drop(w, "the stream was read too slowly")
		}
	}
}

// announce publishes the record's answer, less the text already streamed, and its status.
func (t *live) announce(streamed string) {
	task := &t.record.Task
	for _, artifact := range task.Artifacts {
		parts, appends := artifact.Parts, false
		if rest, ok := strings.CutPrefix(parts[0].Text(), streamed); ok && streamed != "" {
			parts, appends = append(a2a.ContentParts{a2a.NewTextPart(rest)}, parts[1:]...), true
		}
		t.publishChunk(parts, appends, true)
	}
	next := update{event: statusEvent(task)}
	if !t.record.running() {
		next.outcome = t.record
	}
	t.publish(next, 0)
}

func statusEvent(task *a2a.Task) *a2a.TaskStatusUpdateEvent {
	return &a2a.TaskStatusUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Status: task.Status}
}

func (t *live) publishChunk(parts a2a.ContentParts, appends, last bool) {
	event := &a2a.TaskArtifactUpdateEvent{TaskID: t.id, ContextID: t.record.Task.ContextID, Artifact: response(parts), Append: appends, LastChunk: last}
	size := len(parts[0].Text())
	if last {
		size = 0 // The record holds it anyway, and a large answer must not cost a reader its outcome.
	}
	t.publish(update{event: event}, size)
}

func response(parts a2a.ContentParts) *a2a.Artifact {
	return &a2a.Artifact{ID: responseID, Name: responseName, Parts: parts}
}

// snapshot is the task as a caller sees it: the record, and how far its turn has come.
func (t *live) snapshot(historyLength *int) *a2a.Task {
	task := withHistory(t.record.Task, historyLength)
	if t.turn != nil && t.turn.text.Len() > 0 {
		task.Artifacts = []*a2a.Artifact{response(a2a.ContentParts{a2a.NewTextPart(t.turn.text.String())})}
	}
	if t.turn != nil && t.turn.milestone != "" {
		task.Metadata = map[string]any{milestoneKey: t.turn.milestone}
	}
	return task
}
