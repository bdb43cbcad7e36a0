package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/native"
	"github.com/a2a-sidecar/a2a-sidecar/internal/meter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/tap"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// StatusMilestone names the milestone that shows a remote task's status.
const StatusMilestone = "a2a.backend.status"

// tracker puts a remote task together from its events, and reports what is new.
type tracker struct {
	name string
	emit func(adapter.Event)
	// named closes once the task's id is known.
	named chan struct{}

	id        a2a.TaskID
	contextID string
	status    a2a.TaskStatus
	artifacts artifacts
	// kept is charged for the artifacts, which outlive the events that bring them.
	kept meter.Peak
	// spoken is the agent's last message, which is the answer if nothing else is.
	spoken *a2a.Message
	// heard is true once the agent has shown that it took the message.
	heard bool
	// asking is true while a continued task still shows the question that is being answered.
	asking  bool
	failure error
}

func newTracker(name, contextID string, emit func(adapter.Event)) *tracker {
	return &tracker{name: name, contextID: contextID, emit: emit, named: make(chan struct{})}
}

func (t *tracker) resume(paused *a2a.Task) {
	t.identify(paused.TaskInfo())
	t.status, t.asking = paused.Status, true
	t.artifacts.replace(paused.Artifacts)
}

func (t *tracker) identify(info a2a.TaskInfo) {
	if t.id == "" && info.TaskID != "" {
		t.id = info.TaskID
		close(t.named)
	}
	t.contextID = cmp.Or(info.ContextID, t.contextID)
}

func (t *tracker) settled() bool {
	return t.failure != nil || t.status.State.Terminal() || isPaused(t.status.State) && !t.asking
}

// read applies events until the task has settled.
func (t *tracker) read(ctx context.Context, events iter.Seq2[a2a.Event, error]) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		if tap.Open(ctx) {
			tap.From(ctx).Received("", string(unmasked(a2a.StreamResponse{Event: event})))
		}
		t.apply(event)
		if t.failure == nil {
			t.failure = t.kept.Reach(ctx, t.artifacts.size)
		}
		if t.settled() {
			break
		}
	}
	return nil
}

func (t *tracker) apply(event a2a.Event) {
	switch event := event.(type) {
	case *a2a.Message:
		t.contextID, t.heard = cmp.Or(event.ContextID, t.contextID), true
		t.status = a2a.TaskStatus{State: a2a.TaskStateCompleted}
		t.artifacts.take(event)
		return
	case *a2a.Task:
		t.identify(event.TaskInfo())
		t.applySnapshot(event)
	case *a2a.TaskStatusUpdateEvent:
		t.identify(event.TaskInfo())
		t.move(event.Status, event.Metadata)
	case *a2a.TaskArtifactUpdateEvent:
		t.identify(event.TaskInfo())
		if event.Artifact != nil {
			t.emit(t.artifacts.update(event.Artifact, event.Append))
		}
	default:
		return
	}
	t.heard = true
	if t.id == "" {
		t.failure = &adapter.Error{Kind: "reply", Err: errors.New("the task has no id")}
	} else if t.artifacts.size > native.MaxReplyBytes {
		t.failure = errTooLarge
	}
}

func (t *tracker) applySnapshot(task *a2a.Task) {
	if !sameStatus(task.Status, t.status) {
		t.move(task.Status, nil)
	}
	before := t.artifacts.text()
	if t.artifacts.replace(task.Artifacts); t.artifacts.text() != before && !t.settled() {
		t.emit(t.artifacts.snapshot())
	}
	if last := len(task.History) - 1; last >= 0 && task.History[last] != nil && task.History[last].Role == a2a.MessageRoleAgent {
		t.spoken = task.History[last]
	}
}

// sameStatus allows for agents that move a question into the history once its answer arrives.
func sameStatus(next, last a2a.TaskStatus) bool {
	sameTime := next.Timestamp == last.Timestamp || next.Timestamp != nil && last.Timestamp != nil && next.Timestamp.Equal(*last.Timestamp)
	return next.State == last.State && sameTime && (next.Message == nil || last.Message != nil && next.Message.ID == last.Message.ID)
}

func (t *tracker) move(status a2a.TaskStatus, metadata map[string]any) {
	t.status, t.asking = status, false
	report := struct {
		Delegate  string          `json:"delegate,omitempty"`
		TaskID    a2a.TaskID      `json:"task_id"`
		ContextID string          `json:"context_id"`
		State     string          `json:"state"`
		Text      string          `json:"text,omitempty"`
		Event     string          `json:"framework_event,omitempty"`
		Payload   json.RawMessage `json:"framework_payload,omitempty"`
	}{Delegate: t.name, TaskID: t.id, ContextID: t.contextID, State: StateName(status.State)}
	if !t.settled() && status.Message != nil { // The text of a failure is not for callers.
		report.Text, t.spoken = textOf(status.Message), status.Message
	}
	report.Event, _ = metadata["framework_event"].(string)
	if payload := metadata["framework_payload"]; payload != nil {
		report.Payload = unmasked(payload)
	}
	payload, _ := wire.Marshal(report)
	t.emit(adapter.Milestone{Name: StatusMilestone, Payload: payload})
}

func (t *tracker) outcome() Outcome {
	outcome := Outcome{Thread: Thread{ContextID: t.contextID}, TaskID: t.id, State: t.status.State, Status: textOf(t.status.Message)}
	if isPaused(t.status.State) {
		outcome.Thread.Paused = t.id
	}
	said := t.status.Message
	if said == nil && t.status.State == a2a.TaskStateCompleted {
		said = t.spoken
	}
	if said != nil && len(t.artifacts.all) == 0 {
		t.artifacts.take(said)
	}
	outcome.Text, outcome.Parts = cmp.Or(t.artifacts.text(), outcome.Status), t.artifacts.parts()
	return outcome
}

func textOf(message *a2a.Message) string {
	if message == nil {
		return ""
	}
	var texts []string
	for _, part := range message.Parts {
		if part != nil && part.Text() != "" {
			texts = append(texts, part.Text())
		}
	}
	return strings.Join(texts, "\n")
}

func isPaused(state a2a.TaskState) bool {
	return state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired
}

// StateName is a state as native agents spell it, such as input-required.
func StateName(state a2a.TaskState) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(state.String(), "TASK_STATE_")), "_", "-")
}
